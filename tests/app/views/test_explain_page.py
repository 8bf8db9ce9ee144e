import re

import numpy as np
import pytest

from tests.app.pages import get_page_text, open_page, open_tab, set_control, wait_for_jobs
from tests.support import simulate
from yatsurv_core import Cohort, load_cohort

TABS = ("Importance", "Profiles", "Pairs", "SurvSHAP(t)", "Performance", "Residuals")
PATIENT_VIEWS = {"SurvSHAP(t)": 2, "Ceteris paribus": 2, "SurvLIME": 2, "Prototype by variable": 1}


def get_charts(app):
    return app.get("plotly_chart")


def open_explain_tab(app, tab):
    open_tab(app, "view.explain", tab)
    assert not app.warning, get_page_text(app)
    assert not app.error, get_page_text(app)
    return app


def make_edge_case_cohorts():
    X, y, _ = simulate(120)
    words = X[["stage"]].assign(**{"**b** [x](y)": np.where(X["age"] > 60, "<old>", None)})
    return {
        "categories": Cohort("words", words.astype("category"), y),
        "one variable": Cohort("one", X[["age"]], y),
        "tiny": Cohort("tiny", X[:30], y[:30]),
    }


def test_the_page_names_the_leading_variable_and_every_tab_compares_two_models():
    app = open_page("explain", cohort="veterans")
    assert re.search("The Yat model relies most on (Karnofsky|Cell type)", get_page_text(app))
    assert len(get_charts(app)) == 2
    app.selectbox("view.explain-rival").select("cox")
    for tab in TABS:
        chart_specs = "".join(chart.proto.spec for chart in get_charts(open_explain_tab(app, tab)))
        markdown_texts = [element.value for element in app.markdown]
        assert chart_specs
        assert all(
            f'"name":"{model}"' in chart_specs or f"**{model}**" in markdown_texts for model in ("Yat", "Cox")
        )
    assert "differs from the Cohort page" in get_page_text(app)


def test_risks_in_different_units_do_not_share_an_axis():
    choices = {"view.explain": "Profiles", "view.profile-output": "risk", "view.explain-model": "cox"}
    app = open_page("explain", cohort="veterans", **choices, **{"view.explain-rival": "forest"})
    assert len(get_charts(app)) == 2
    assert "different units" in get_page_text(app)
    assert len(get_charts(set_control(app, "view.explain-rival", "yat"))) == 1


@pytest.mark.parametrize(
    ("tab", "choices", "count"),
    [
        ("Importance", {"loss": "concordance"}, 1),
        ("Importance", {"loss": "auc"}, 2),
        ("Profiles", {"profile-method": "ice", "profile-output": "cumulative_hazard"}, 2),
        ("Profiles", {"profile-method": "ale", "profile-output": "risk"}, 1),
        ("Pairs", {"pair-method": "ale_pair", "pair-output": "risk"}, 1),
        ("SurvSHAP(t)", {"shap-output": "risk"}, 3),
    ],
)
def test_non_default_options_render_their_charts(tab, choices, count):
    app = open_explain_tab(open_page("explain", cohort="veterans"), tab)
    for key, value in choices.items():
        app.selectbox(f"view.{key}").select(value)
    assert len(get_charts(open_explain_tab(app, tab))) == count


def test_variables_shuffled_together_become_one_row():
    app = open_page("explain", cohort="veterans")
    app.multiselect[0].set_value(
        [name for name in load_cohort("veterans").X if name.lower().startswith(("age", "karn"))]
    )
    spec = get_charts(wait_for_jobs(app))[0].proto.spec
    assert "Chosen group" in spec
    assert "Karnofsky" not in spec


def test_the_yat_model_follows_the_edit():
    intact, edited = (open_page("explain", cohort="veterans", **url) for url in ({}, {"edits": "d:0,d:1"}))
    assert "Prototypes 0 and 1 are deleted" in get_page_text(edited)
    assert get_charts(intact)[0].proto.spec != get_charts(edited)[0].proto.spec


@pytest.mark.parametrize("name", make_edge_case_cohorts())
def test_edge_case_cohorts_get_every_view(name):
    app = open_page("explain", uploaded_cohort=make_edge_case_cohorts()[name])
    for tab in TABS:
        assert get_charts(open_explain_tab(app, tab)) or (name, tab) == ("one variable", "Pairs")
    app = open_page("patient", uploaded_cohort=make_edge_case_cohorts()[name])
    before = len(get_charts(app))
    for view, count in PATIENT_VIEWS.items():
        app.segmented_control("view.patient-view").set_value(view)
        assert len(get_charts(wait_for_jobs(app))) == before + count, get_page_text(app)


def test_test_patients_with_no_events_get_a_sentence():
    X, y, _ = simulate(60)
    y["event"] = np.arange(60) == 0
    app = open_page("explain", uploaded_cohort=Cohort("rare", X, y))
    assert "too few to explain" in get_page_text(app)
    assert not app.error


def test_a_patient_is_explained_on_request_for_any_model():
    app = open_page("patient", cohort="veterans")
    assert "background patients" not in get_page_text(app)
    app.selectbox("view.patient-model").select("cox")
    expected = {
        "SurvSHAP(t)": "Exact values",
        "SurvLIME": "explains 100%",
        "Prototype by variable": "Only a Yat model",
    }
    for view, words in expected.items():
        app.segmented_control("view.patient-view").set_value(view)
        assert words in get_page_text(wait_for_jobs(app))
