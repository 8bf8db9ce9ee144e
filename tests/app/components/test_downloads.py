"""Every CSV download names the model and the choices behind it."""

import io

import pandas as pd
import pytest

from tests.app.pages import open_page
from yatsurv_app.components import widgets

PROTOTYPE_PANELS = {f"view.{name}": "1" for name in ("relevance", "heat-map", "plausibility", "alternatives")}
EXPLAIN_TABS = ("Importance", "Profiles", "Pairs", "SurvSHAP(t)", "Performance", "Residuals", "Cox table")
VIEWS = [
    ("prototypes", PROTOTYPE_PANELS),
    ("prototypes", {"view.prototype": "How they fared"}),
    ("prototypes", {"view.prototype": "Nearest patients"}),
    ("patient", {"view.patient-view": "SurvLIME", "view.pick-by": "Chart"}),
    *(("calibration", {"view.calibration": tab}) for tab in ("Risk thirds", "Subgroups")),
    *(("explain", {"view.explain": tab, "view.explain-rival": "cox"}) for tab in EXPLAIN_TABS),
    ("shift", {}),
    ("machines", {"view.kernels": "1", "view.machines-rivals": "cox"}),
    ("validate", {}),
]


@pytest.fixture
def read_downloads(monkeypatch):
    """Return a function that opens a page of the veterans cohort, and gives its downloads by file name."""
    contents = {}
    monkeypatch.setattr(
        widgets, "render_download_button", lambda _, content, name, *a, **k: contents.update({name: content})
    )

    def read(page, link):
        open_page(page, cohort="veterans", split="1", **{"view.calibration-rivals": "cox"}, **link)
        csv_names = [name for name in contents if name.endswith(".csv")]
        assert csv_names
        return {name: pd.read_csv(io.StringIO(contents[name]())) for name in csv_names}

    return read


@pytest.mark.parametrize(("page", "link"), VIEWS)
def test_each_download_names_its_cohort_split_model_and_edits(read_downloads, page, link):
    for name, table in read_downloads(page, {"edits": "d:0:a%20duplicate", **link}).items():
        assert "model.1" not in table, name
        labels = table["model" if "model" in table else "Model"]
        assert set(table["cohort name"]) == {"veterans"}, name
        assert set(table["split"]) == {1}, name
        assert labels.notna().all(), name
        if labels.str.contains("edited").any():
            assert set(table["Yat edits"]) == {"Deleted prototype 0: a duplicate."}, name


def test_a_patients_downloads_name_the_what_if_values(read_downloads):
    link = {"patient": "17", "patient.age": "41.5", "view.patient-view": "Ceteris paribus"}
    for name, table in read_downloads("patient", link).items():
        assert set(table["patient id"]) == {17}, name
        assert set(table["what-if values"]) == {"Age (years) = 41.5"}, name


def test_a_trial_download_does_not_claim_the_selected_split(read_downloads):
    table = read_downloads("trial", {"view.trial-rivals": "cox"})["differences.csv"]
    assert set(table["cohort name"]) == {"veterans"}
    assert "split" not in table
