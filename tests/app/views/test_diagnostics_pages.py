import json
import re

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from tests.app.pages import get_page_text, open_page, open_tab, set_control, wait_for_jobs
from tests.support import get_shared_path, simulate
from yatsurv_core.cohorts import sampling
from yatsurv_core.cohorts.cohort import Cohort
from yatsurv_core.trial.parameter_sweep import run_sweep, size_grid
from yatsurv_core.validation.calibration import assess_calibration

TABS = {
    "calibration": ("Risk thirds", "D-calibration", "Subgroups"),
    "sweeps": ("Number of prototypes", "Training"),
    "shift": ("Probes", "Push the cohort"),
}
EXPECTED_MESSAGES = {
    ("calibration", 12): "Calibration needs at least 30",
    ("Number of prototypes", 12): "A sweep needs 5",
    ("shift", 12): "The shift probes need 5",
    ("Push the cohort", 120): "needs a continuous variable",
}


def get_traces(app, chart=0):
    return json.loads(app.get("plotly_chart")[chart].proto.spec)["data"]


def simulate_cohort(patient_count, columns=None):
    X, y, _ = simulate(patient_count)
    return Cohort("mine", X if columns is None else X[columns].astype(str).add_prefix("**[a](b) "), y)


def test_calibration_shows_every_model_and_follows_the_edit(yat, train, held_out):
    app = open_page("calibration", edits="d:0,d:1")
    edited = assess_calibration(yat.without([0, 1], recalibrate_on=(train.X, train.y)), held_out)
    summary = app.dataframe[0].value.set_index("model")
    assert list(summary.index) == ["Yat (edited)", "Cox", "Coxnet", "Forest", "DeepSurv"]
    assert summary["gap"]["Yat (edited)"] == pytest.approx(edited.thirds.gap)
    assert edited.verdict("Yat (edited)") in get_page_text(app)
    subgroup_errors = open_tab(app, "view.calibration", "Subgroups").dataframe[0].value
    assert (subgroup_errors.groupby("model")["patients"].sum() == len(held_out)).all()


def test_the_sweep_follows_the_grid_and_draws_the_frontier_and_training():
    app = open_page("sweeps", uploaded_cohort=simulate_cohort(90))
    assert not app.dataframe[0].value.duplicated(["Seeding", "Asked for"]).any()
    assert set_control(app, "view.sizes", "4, 6").dataframe[0].value["Asked for"].tolist() == [
        "4",
        "6",
        "4",
        "6",
    ]
    assert "the best is K = " in get_page_text(app)
    assert "From locality 0 to 1" in get_page_text(open_tab(app, "view.sweeps", "Locality"))
    assert [trace["name"] for trace in get_traces(app)][-1] == "Yat, published recipe"
    training = open_tab(app, "view.sweeps", "Training").get("plotly_chart")
    assert len(training) == 1
    assert "variance unexplained" in training[0].proto.spec
    for name in ("yat-published", "deepsurv"):
        loss, rates = set_control(app, "view.training", name).get("plotly_chart")
        assert "Loss per event" in loss.proto.spec
        assert "Selected: rate" in rates.proto.spec


def test_the_real_pair_of_cohorts_is_probed_by_default():
    get_shared_path("data")
    app = open_page("shift", cohort="gbsg-rotterdam")
    assert "7 of 7 variables match by name" in get_page_text(app)
    assert len(get_traces(app)) == 4 * 5


@pytest.mark.parametrize("page", TABS)
@pytest.mark.parametrize(
    "cohort", [simulate_cohort(12), simulate_cohort(120, ["stage", "treated"])], ids=["tiny", "categorical"]
)
def test_edge_case_cohorts_get_a_chart_or_a_message(page, cohort):
    app = open_page(page, uploaded_cohort=cohort)
    for tab in TABS[page]:
        open_tab(app, f"view.{page}", tab)
        assert not app.error
        assert "could not be computed" not in get_page_text(app)
        message = EXPECTED_MESSAGES.get((page, len(cohort))) or EXPECTED_MESSAGES.get((tab, len(cohort)))
        assert message in get_page_text(app) if message else app.get("plotly_chart"), (
            tab,
            get_page_text(app),
        )


def run_component(script, **state):
    app = AppTest.from_function(script, default_timeout=60)
    for name, value in state.items():
        app.session_state[name] = value
    return wait_for_jobs(app)


def render_ood_script():
    import streamlit as st

    from yatsurv_app.components.ood_warning import render_ood_warning
    from yatsurv_app.state.session import begin_run
    from yatsurv_app.state.workspace import build_workspace

    begin_run()
    render_ood_warning(build_workspace(), st.session_state.patient, "Typed in.")


def render_plausibility_script():
    from yatsurv_app.components.plausibility import render_plausibility
    from yatsurv_app.state.session import begin_run
    from yatsurv_app.state.workspace import build_workspace

    begin_run()
    render_plausibility(build_workspace())


def test_a_typed_in_patient_is_flagged_with_the_variables_responsible(yat, held_out):
    patient = held_out.X.iloc[[yat.shift_score(held_out.X).argmin()]]
    ordinary = run_component(render_ood_script, patient=patient)
    assert not ordinary.warning
    assert "Not unusual" in get_page_text(ordinary)
    text = get_page_text(
        run_component(render_ood_script, patient=patient.assign(bmi=500.0, sex="*other*", age=np.nan))
    )
    assert "500 is outside the training range" in text
    assert "*other* was never seen" in text
    assert text.count("\n- ") == 2


def test_plausibility_compares_the_two_recipes():
    possible = (
        run_component(render_plausibility_script).dataframe[0].value.groupby("model")["possible"].mean()
    )
    assert possible.to_dict() == {"Yat": 1, "Yat, published recipe": 0}


def draw_smaller_sample(cohort, max_count, sample=sampling.sample_cohort):
    return sample(cohort, 90 if max_count == 30_000 else max_count)


@pytest.mark.parametrize(("page", "caption"), [("sweeps", "90 of the 400"), ("calibration", "90 of the 120")])
def test_a_very_large_cohort_is_sampled_and_the_page_says_so(page, caption, monkeypatch):
    monkeypatch.setattr("yatsurv_core.cohorts.sample_cohort", draw_smaller_sample)
    app = open_page(page, uploaded_cohort=simulate_cohort(400))
    assert f"a random {caption}" in get_page_text(app)
    assert get_traces(app)
    if page == "calibration":
        subgroup_errors = open_tab(app, f"view.{page}", "Subgroups").dataframe[0].value
        assert (subgroup_errors.groupby("model")["patients"].sum() == 90).all()


def test_sweeps_fit_and_name_the_selected_twin():
    cohort = simulate_cohort(120)
    expected = run_sweep(cohort, size_grid(cohort, [3], ["kmeans"]), teacher="cox").verdict()
    app = open_page("sweeps", uploaded_cohort=cohort, **{"view.sizes": "3", "view.seedings": "kmeans"})
    assert expected not in get_page_text(app)
    assert f"Yat (twin of Cox): {expected}" in get_page_text(open_tab(app, "twin", "cox"))


def test_calibration_names_the_levels_that_it_pools():
    X, y, _ = simulate(600)
    centres = pd.Categorical([*"aabbccddeeffgh"] * 43)[:600]
    link = {"view.calibration": "Subgroups", "view.calibration-rivals": ""}
    app = open_page("calibration", uploaded_cohort=Cohort("mine", X.assign(centre=centres), y), **link)
    text = get_page_text(open_tab(app, "cohort.subgroup", "centre"))
    assert re.search(r"2 least frequent levels are pooled into one panel of \d+ patients.*: 'g', 'h'\.", text)
