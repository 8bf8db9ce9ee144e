import os
import stat
from pathlib import Path

import pytest

from yatsurv_app.cli import main
from yatsurv_core import InputError, load_model, make_model
from yatsurv_core.runtime.cache import ResultCache, open_cache
from yatsurv_core.runtime.files import MODEL_FILE, REPORT, make_html_kind, write_file

MODEL = b'{"format":"yatsurv-model","version":1}'
UNTAGGED_REPORT = b"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<meta name="viewport" content="width=740">
<title>Validation of the Cox model on mine</title>
"""
FIT = ["fit", "veterans", "--model", "cox", "-o"]
VALIDATE = ["validate", "model", "veterans", "--horizon", "90", "--resamples", "20", "--report"]


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch):
    """Use an empty home directory, which is also the working directory, and the usual umask."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("source, output", [("~/b.csv", "b.csv"), ("b.csv", "~/b.csv"), ("b.csv", "link")])
def test_fit_never_overwrites_its_input(source, output, capsys):
    Path("b.csv").write_text("t,e\n1,1\n")
    Path("link").symlink_to("b.csv")
    assert main(["fit", source, "--time", "t", "--event", "e", "-o", output]) == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert Path("b.csv").read_text() == "t,e\n1,1\n"


@pytest.mark.parametrize(
    "command, content",
    [
        (FIT, b"t,e\n1,1\n"),
        (FIT, b"format,n\nyatsurv-model,1\n"),
        (FIT, UNTAGGED_REPORT),
        (VALIDATE, b"<!DOCTYPE html>\n<title>Validation of the thesis, with yatsurv</title>"),
        (VALIDATE, b'<!DOCTYPE html>\n<meta name="generator" content="yatsurv calculator">'),
        (VALIDATE, MODEL),
    ],
    ids=["table", "table naming the format", "report", "other page", "other yatsurv page", "model"],
)
def test_a_command_leaves_a_file_of_another_kind_alone(command, content, capsys):
    Path("other").write_bytes(content)
    assert main([*command, "other"]) == 2
    assert "left alone" in capsys.readouterr().err
    assert Path("other").read_bytes() == content


def test_commands_replace_their_own_files_through_links_and_keep_the_permissions():
    Path("model").write_bytes(MODEL)
    Path("report").write_bytes(UNTAGGED_REPORT)
    for command, name in ((FIT, "model"), (VALIDATE, "report")):
        Path(name).chmod(0o640)
        Path(f"latest {name}").symlink_to(name)
        assert main([*command, f"~/latest {name}"]) == 0
        assert Path(f"latest {name}").is_symlink()
        assert Path(name).stat().st_size > 1000
        assert get_mode(name) == 0o640
    write_file("report", UNTAGGED_REPORT, REPORT)
    assert Path("report").read_bytes() == UNTAGGED_REPORT


def test_save_follows_the_same_rules(yat):
    Path("data.csv").write_text("t,e\n")
    with pytest.raises(InputError, match="left alone"):
        yat.save("data.csv")
    yat.save("~/model")
    assert load_model("model").training_ == yat.training_
    assert get_mode("model") == 0o644


def test_a_model_that_holds_patient_rows_is_private(train):
    make_model("machines", n_machines=4).fit(train.X[:60], train.y[:60]).save("m", include_patient_rows=True)
    assert get_mode("m") == 0o600


@pytest.mark.parametrize("before, after", [(0o644, 0o600), (0o640, 0o640), (0o600, 0o600)])
def test_patient_rows_never_inherit_a_file_that_everyone_can_read(before, after):
    write_file("model", MODEL, MODEL_FILE)
    Path("model").chmod(before)
    write_file("model", MODEL, MODEL_FILE, private=True)
    assert get_mode("model") == after


def test_a_cache_is_private_and_replaces_a_corrupt_entry(whas500):
    open_cache(whas500, "~/fits").put(("key",), 1)
    [entry] = Path("fits").iterdir()
    assert (get_mode("fits"), get_mode(entry)) == (0o700, 0o600)
    entry.write_bytes(b"corrupt")
    ResultCache("~/fits").put(("key",), 2)
    assert ResultCache("fits").get(("key",)) == 2


def test_a_new_kind_of_page_needs_only_its_name():
    calculator = make_html_kind("calculator")
    page = b'<meta name="generator" content="yatsurv calculator">'
    Path("page").touch()
    for content in (page, page + b"again"):
        write_file("page", content, calculator)
    assert Path("page").read_bytes() == page + b"again"
    with pytest.raises(ValueError, match="not be recognised"):
        write_file("page", b"<html>", calculator)


def test_what_is_not_a_plain_file_is_left_alone():
    os.mkfifo("pipe")
    Path("loop").symlink_to("loop")
    for name in ("pipe", "loop"):
        with pytest.raises(InputError, match="left alone"):
            write_file(name, MODEL, MODEL_FILE)
