"""Under delayed entry, curves and predictions cover only the range in which enough patients are at risk."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from yatsurv_core import (
    Cohort,
    CoxSurvival,
    Explainer,
    InputError,
    YatSurvival,
    load_model,
    make_outcome,
    median_survival,
    refit,
    restricted_mean,
    updated,
    validate,
)
from yatsurv_core.cohorts.summary import describe_cohort, estimate_group_curves, follow_up
from yatsurv_core.plots.curves import plot_kaplan_meier
from yatsurv_core.prototypes.prognosis import estimate_observed_survival
from yatsurv_core.survival import Outcome, kaplan_meier
from yatsurv_core.survival.support import find_supported_range

HAZARD = 0.05


def simulate_ages(entry, *, seed=0, competing=False, centre=None):
    """Return a cohort that enters at these ages, with a constant hazard and up to 10 years of follow-up."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame({"x": generator.normal(size=len(entry))})
    duration = generator.exponential(1 / (HAZARD * np.exp(0.5 * X["x"])))
    has_event = duration < 10
    is_competing = has_event & competing & (generator.random(len(entry)) < 0.4)
    design = {"competing": is_competing} if competing else {}
    if centre is not None:
        X["centre"] = pd.Categorical(centre)
        design["strata"] = X["centre"]
    y = make_outcome(entry + np.minimum(duration, 10), has_event & ~is_competing, entry=entry, **design)
    return Cohort("ages", X, y)


@pytest.fixture(scope="module")
def lone_entrant():
    table = pd.read_csv(Path(__file__).parents[1] / "cohorts" / "files" / "lone_early_entrant.csv")
    y = make_outcome(table["age_out"], table["died"], entry=table["age_in"])
    return Cohort("lone", table[["marker"]], y)


def test_one_early_death_does_not_end_the_curve(lone_entrant):
    curve = kaplan_meier(lone_entrant.y)
    assert curve.start == 70.8
    assert curve.median == pytest.approx(74.6)
    assert np.isnan(curve.at(65))


def test_the_curve_equals_lifelines_conditional_on_its_start(lone_entrant):
    later = lone_entrant.outcome[lone_entrant.time > 70.8]
    times = [71, 73, 76]
    # lifelines counts a patient as at risk at the time of entry itself.
    expected = KaplanMeierFitter().fit(later.time, later.event, entry=np.maximum(later.entry, 70.8) + 1e-6)
    assert_allclose(kaplan_meier(lone_entrant.y).at(times), expected.predict(times))


def test_the_summary_and_the_figure_say_where_the_curve_starts(lone_entrant):
    summary = follow_up(lone_entrant)
    assert "given survival to 70.8, is 74.6" in describe_cohort(lone_entrant, summary)
    assert "earlier follow-up of 10 of the 120 patients" in describe_cohort(lone_entrant, summary)
    assert plot_kaplan_meier({"All": summary.survival}).data[-1].x[0] == 70.8
    assert summary.survival.at_risk_at(70.8) == 10


def test_an_explicit_start_conditions_any_curve():
    outcome = simulate_ages(np.zeros(200)).outcome.to_time_since_entry()
    unconditional = kaplan_meier(outcome)
    assert kaplan_meier(outcome, start=3).at(8) == pytest.approx(unconditional.at(8) / unconditional.at(3))
    with pytest.raises(InputError, match="start=11"):
        kaplan_meier(outcome, start=11)


def test_groups_start_together_unless_one_has_ended():
    cohort = simulate_ages(np.linspace(40, 80, 800))
    entry = cohort.outcome.entry
    overlapping = estimate_group_curves(cohort, {"all": entry > 0, "older": entry > 50})
    assert overlapping["all"].start == overlapping["older"].start > 50
    disjoint = estimate_group_curves(cohort, {"younger": entry < 45, "older": entry > 70})
    assert disjoint["younger"].start < 45


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 12)), min_size=1, max_size=120))
def test_the_range_starts_with_enough_at_risk_and_is_never_empty(rows):
    entry, duration = np.array(rows, dtype=float).T
    outcome = Outcome.of(entry + duration, duration > 3).with_design(entry=entry)
    start, end = find_supported_range(outcome)
    at_risk = np.array([((entry < time) & (time <= outcome.time)).sum() for time in np.arange(53) + 0.5])
    assert at_risk[int(start)] >= min(10, at_risk.max() / 2)
    assert at_risk[int(start) : int(end)].min() > 0


@pytest.mark.parametrize("competing", [False, True])
def test_an_entry_before_the_start_has_no_prediction(competing, tmp_path):
    cohort = simulate_ages(np.linspace(60, 80, 1500), competing=competing)
    CoxSurvival().fit(cohort.X, cohort.y).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    start = model.baseline_.start
    assert start == cohort.outcome.entry[9]
    patients = pd.DataFrame({"x": np.zeros(3)})
    entry = np.array([50, start, 65])
    expected = [True, False, False]
    assert_array_equal(np.isnan(model.predict_survival(patients, [70], given=entry)[:, 0]), expected)
    assert_array_equal(np.isnan(model.predict_incidence(patients, [70], given=entry)[:, 0]), expected)
    assert_array_equal(~model.forecast(patients, [5], entry).complete_curve_mask, expected)
    assert_array_equal(np.isnan(restricted_mean(model, patients, 5, entry=entry)), expected)
    assert_array_equal(np.isnan(median_survival(model, patients, entry=entry)), expected)
    assert model.predict_survival(patients, [70], given=65)[0, 0] == pytest.approx(
        np.exp(-5 * HAZARD), abs=0.04
    )
    assert model.predict_survival(patients, [50], given=65)[0, 0] == 1


@pytest.mark.parametrize("competing", [False, True])
def test_without_an_entry_a_curve_is_conditional_on_the_start(competing):
    cohort = simulate_ages(np.linspace(60, 80, 300), competing=competing)
    model = CoxSurvival().fit(cohort.X, cohort.y)
    for predict in (model.predict_survival, model.predict_incidence):
        assert np.isnan(predict(cohort.X, [55])).all()
        assert_allclose(predict(cohort.X, [70]), predict(cohort.X, [70], given=model.baseline_.start))


def test_each_stratum_has_its_own_start():
    entry = np.append(np.linspace(40, 70, 400), np.linspace(60, 70, 200))
    cohort = simulate_ages(entry, competing=True, centre=np.repeat(["young", "old"], [400, 200]))
    model = CoxSurvival().fit(cohort.X, cohort.y)
    patients = pd.DataFrame({"x": 0.0, "centre": ["young", "old"]})
    for cause in (1, 2):
        incidence = model.predict_incidence(patients, [65], cause=cause, given=50)[:, 0]
        assert_array_equal(np.isnan(incidence), [False, True])


@pytest.mark.parametrize(("younger_count", "older_count", "supported"), [(300, 60, 42), (60, 300, 72)])
@pytest.mark.parametrize("bridged", [False, True])
def test_no_curve_crosses_a_sparse_risk_set(younger_count, older_count, supported, bridged):
    cohort = simulate_ages(np.append(np.linspace(40, 45, younger_count), np.linspace(70, 75, older_count)))
    if bridged:
        # One patient is at risk throughout the interval between the two groups.
        y = cohort.y.copy()
        y["time"][0] = 71
        cohort = replace(cohort, y=y)
    model = CoxSurvival().fit(cohort.X, cohort.y)
    entry = np.array([42.0, 60.0, 72.0])
    assert_array_equal(model.forecast(cohort.X[:3], [5], entry).complete_curve_mask, entry == supported)
    assert_array_equal(np.isfinite(kaplan_meier(cohort.y).at(entry)), entry == supported)


def test_a_lone_late_entrant_does_not_extend_the_follow_up():
    cohort = simulate_ages(np.append(np.linspace(40, 45, 200), 90))
    model = CoxSurvival().fit(cohort.X, cohort.y)
    assert np.isnan(model.predict_survival(cohort.X[:1], [80], given=60)).all()
    assert "later follow-up of 1 of the 201 patients" in describe_cohort(cohort, follow_up(cohort))


def test_edits_and_updates_set_the_start_from_their_own_rows():
    cohort = simulate_ages(np.linspace(60, 80, 300))
    model = YatSurvival(4).fit(cohort.X, cohort.y)
    edited = model.without([0], recalibrate_on=(cohort.X, cohort.y))
    assert edited.baseline_.start == cohort.outcome.entry[9]
    younger = simulate_ages(np.linspace(55, 75, 300), seed=1)
    assert updated(model, younger).baseline_.start == younger.outcome.entry[9]


def test_the_prognosis_of_an_early_entrant_names_the_earliest_supported_entry(lone_entrant):
    with pytest.raises(InputError, match=r"earliest supported entry is 70\.8"):
        estimate_observed_survival(lone_entrant, lone_entrant.subset(slice(1)))


def test_an_explanation_leaves_out_early_entrants(lone_entrant):
    explainer = Explainer(CoxSurvival().fit(lone_entrant.X, lone_entrant.y), lone_entrant.X, lone_entrant.y)
    assert explainer.X["entry"].min() == 70.8
    assert np.isfinite(explainer.residuals().martingale).all()


def test_a_pipeline_supports_the_same_entries_as_its_model(lone_entrant):
    pipeline = make_pipeline(FunctionTransformer(), CoxSurvival()).fit(lone_entrant.X, lone_entrant.y)
    wrapped = validate(pipeline, lone_entrant, 2, n_bootstrap=0)
    assert wrapped.expected == pytest.approx(validate(pipeline[-1], lone_entrant, 2, n_bootstrap=0).expected)


def test_an_early_entrant_has_no_band(lone_entrant):
    refits = refit(CoxSurvival(), lone_entrant, 20)
    low, _ = refits.incidence_interval(lone_entrant.X[:2], [2], entry=[70.79, 73])
    assert_array_equal(np.isnan(low[:, 0]), [True, False])


def test_early_entrants_do_not_remove_the_refitted_cox_comparator(lone_entrant):
    model = CoxSurvival(ridge=5).fit(lone_entrant.X, lone_entrant.y)
    assert validate(model, lone_entrant, 1, refit_cox=True, n_bootstrap=0).rivals
