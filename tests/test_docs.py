import doctest
import importlib
import re
import shlex

import pandas as pd
import pytest

import yatsurv_core
from tests.support import ROOT
from yatsurv_app import launch
from yatsurv_app.cli import main
from yatsurv_app.state import model_registry
from yatsurv_core import load_cohort

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture(autouse=True)
def use_empty_directory_without_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(model_registry, "startup_config", None)
    for name in ("start_server", "wait_until_interrupted"):
        monkeypatch.setattr(launch, name, lambda *arguments, **options: "")
    monkeypatch.setattr("yatsurv_app.cli.commands.open.serve_dashboard", lambda arguments: None)


def test_the_tutorial_runs(tmp_path, capsys):
    tutorial = ROOT / "docs" / "tutorial.md"
    exec("\n".join(extract_code_blocks(tutorial, "python")), {})
    assert [model.label for model in model_registry.startup_config.models] == ["XGBoost"]
    commands = "".join(extract_code_blocks(tutorial, "sh")).splitlines()
    assert [main(shlex.split(command)[1:]) for command in commands] == [0] * 5
    assert {path.name for path in tmp_path.iterdir()} == {
        "mine.csv",
        "mine.yatsurv",
        "everyone.yatsurv",
        "report.html",
    }
    assert "apparent" in "".join(capsys.readouterr()).lower()


GUIDES = [page for page in PAGES if page.stem != "tutorial" and extract_code_blocks(page, "(?:python|sh)")]
MODULES_WITH_EXAMPLES = [
    path for path in sorted((ROOT / "yatsurv_core").rglob("*.py")) if ">>> " in path.read_text("utf-8")
]


def write_user_files(coded):
    """Write the files that the guides name. ``coded`` gives the event as a status of 1 or 2."""
    table = load_cohort("gbsg2").to_frame()[:200].rename(columns={"time": "days", "event": "died"})
    surgery = pd.Timestamp("2001-03-15")
    dates = table.assign(surgery=surgery, last_seen=surgery + pd.to_timedelta(table["days"], "D"))
    dates.drop(columns="days").to_excel("mine.xlsx")
    if coded:
        table["status"] = 1 + table.pop("died")
    for name in ("mine", "other", "new"):
        table.to_csv(f"{name}.csv")


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_every_example_runs(page):
    python = "\n".join(extract_code_blocks(page, "python"))
    commands = "".join(extract_code_blocks(page, "sh")).splitlines()
    write_user_files(coded='event="status"' in python)
    namespace = {}
    exec(python, namespace)
    for command in commands:
        # Hundreds of refits would show no more than 20 do.
        refit_flags = ["--refits", "20"] if "--report" in command else []
        assert main([*shlex.split(command)[1:], *refit_flags]) == 0
    if page.stem == "yat-model":
        assert len(namespace["odd"])
        assert namespace["change"].low > 0


@pytest.mark.parametrize("path", MODULES_WITH_EXAMPLES, ids=lambda path: path.stem)
def test_docstring_examples_give_what_they_show(path):
    result = doctest.testmod(importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)))
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_loads_and_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [
        name for name in yatsurv_core.__all__ if f"`{getattr(yatsurv_core, name).__name__}`" not in reference
    ] == []
