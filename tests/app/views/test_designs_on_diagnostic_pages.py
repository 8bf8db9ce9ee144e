import base64
import json

import numpy as np
import pandas as pd
import pytest

from tests.app.pages import get_page_text, open_page, open_tab, set_control
from tests.designs.truth import DESIGNS, simulate_design
from yatsurv_core import Cohort, make_outcome

TABS = {
    "calibration": ("Risk thirds", "Subgroups"),
    "explain": ("Importance", "Profiles", "Pairs", "SurvSHAP(t)", "Performance", "Residuals"),
    "shift": ("Probes", "Push the cohort"),
    "sweeps": ("Number of prototypes", "Training"),
    "trial": ("",),
}
FAST_PARAMETERS = {"view.sizes": "4", "view.seedings": "kmeans"}
FAST_PARAMETERS |= {f"view.{page}-rivals": "cox" for page in ("trial", "calibration", "machines")}


@pytest.fixture(scope="module")
def all_designs_cohort():
    return simulate_design(*DESIGNS, patients=700)[0]


@pytest.mark.parametrize("page", TABS)
def test_every_tab_draws_under_all_five_designs_and_never_speaks_of_survival(page, all_designs_cohort):
    app = open_page(page, uploaded_cohort=all_designs_cohort, **FAST_PARAMETERS)
    for tab in TABS[page]:
        text = get_page_text(open_tab(app, f"view.{page}", tab))
        chart_specs = "".join(chart.proto.spec for chart in app.get("plotly_chart"))
        assert chart_specs, (tab, text)
        assert not app.warning, (tab, text)
        assert not app.error, (tab, text)
        assert not any(
            word in text + chart_specs for word in ("Kaplan-Meier", "Survival prob", "observed survival")
        )
        if tab in ("Risk thirds", "Subgroups", "Profiles"):
            assert "Time since entry" in chart_specs
            assert "Cumulative incidence" in chart_specs
    if page in ("trial", "calibration", "explain"):
        assert "Coxnet and Forest cannot handle delayed entry or case weights or strata." in text


def test_calibration_draws_the_true_incidence_and_not_its_complement():
    cohort, incidence = simulate_design("competing", patients=3000)
    app = open_page("calibration", uploaded_cohort=cohort, **FAST_PARAMETERS)
    traces = json.loads(app.get("plotly_chart")[0].proto.spec)["data"]
    circles = [trace for trace in traces if trace.get("name", "").endswith(", predicted")]
    times, predicted = (
        np.array([np.frombuffer(base64.b64decode(trace[axis]["bdata"])) for trace in circles])
        for axis in "xy"
    )
    assert predicted.mean(axis=0) == pytest.approx(incidence(times[0]).mean(axis=0), abs=0.03)


def test_random_machines_says_why_it_is_left_out(all_designs_cohort):
    app = open_page("machines", uploaded_cohort=all_designs_cohort)
    assert "cannot handle delayed entry" in get_page_text(app)
    assert not app.warning
    assert not app.button


def test_a_model_that_cannot_take_so_many_variables_is_left_out():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 5001))).add_prefix("gene ")
    app = open_page(
        "machines", uploaded_cohort=Cohort("wide", X, make_outcome(np.arange(1, 31), np.ones(30)))
    )
    assert "cannot take more than 5,000 variables" in get_page_text(app)
    assert not app.warning


def test_each_cause_has_its_own_row_on_the_scoreboard():
    app = open_page("trial", uploaded_cohort=simulate_design("competing", patients=150)[0], **FAST_PARAMETERS)
    assert "Yours: designed (cause 2)" in set_control(app, "cause", 2).dataframe[0].value.index


def test_on_a_wide_table_importance_is_measured_for_the_leading_variables():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(200, 120))).add_prefix("gene ")
    y = make_outcome(generator.exponential(np.exp(-2 * X["gene 77"])), np.ones(200))
    text = get_page_text(open_page("explain", uploaded_cohort=Cohort("wide", X, y)))
    assert "relies most on gene 77" in text
    assert "Of 120 variables" in text
