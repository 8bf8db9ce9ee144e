"""Results that must not change, or must be rejected, where a design meets another feature."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sksurv.linear_model import CoxPHSurvivalAnalysis

from yatsurv_core import (
    Cohort,
    CoxSurvival,
    Edit,
    EditBench,
    Explainer,
    InputError,
    YatSurvival,
    assess_calibration,
    make_outcome,
    predict_patients,
    read_cohort,
    refit,
    run_trial,
    sample_size,
    updated,
    validate,
    validation_report,
)
from yatsurv_core.models.predictors.fitting import FIXED_MODEL_WARNING
from yatsurv_core.survival import kaplan_meier
from yatsurv_core.validation.resampling import make_development_refits

PATIENTS = 200
FOLDS = {"internal": "folds", "n_refits": 10, "n_bootstrap": 0}


def simulate_two_causes(*designs, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.normal(size=(PATIENTS, 2)), columns=["a", "b"])
    times = generator.exponential(np.column_stack([np.full(PATIENTS, 3), np.exp(-X)]))
    time = times.min(axis=1)
    cause = times.argmin(axis=1)
    columns = {
        "competing": cause == 2,
        "entry": time * generator.uniform(0, 0.5, PATIENTS),
        "weight": generator.integers(1, 9, PATIENTS),
    }
    return Cohort("drawn", X, make_outcome(time, cause == 1, **{name: columns[name] for name in designs}))


def fit_cox_model(cohort):
    return CoxSurvival().fit(cohort.X, cohort.y)


def test_rows_of_weight_0_are_in_no_count_group_or_follow_up():
    plain = simulate_two_causes()
    keep_mask = plain.time < 0.5
    y = make_outcome(plain.time, plain.event, weight=keep_mask)
    cohort = replace(plain, y=y)
    subset = plain.subset(keep_mask)
    model = fit_cox_model(plain)
    actual, expected = (validate(model, patients, 0.3, n_bootstrap=0) for patients in (cohort, subset))
    assert cohort.dropped_rows == {"Weight 0": (~keep_mask).sum()}
    assert (actual.patients, actual.lost) == (expected.patients, expected.lost)
    pd.testing.assert_frame_equal(actual.to_subgroup_frame(), expected.to_subgroup_frame(), rtol=1e-4)
    assert sample_size(cohort).needed == sample_size(subset).needed
    assert kaplan_meier(y).times[-1] == subset.time.max()
    assert_allclose(Explainer(model, plain.X, y).times, Explainer(model, subset.X, subset.y).times)


def test_an_edit_or_update_that_changes_nothing_keeps_a_weighted_baseline():
    cohort = simulate_two_causes("weight")
    model = YatSurvival(4).fit(cohort.X, cohort.y)
    edited = model.edited(Edit.scale(0, 1), recalibrate_on=(cohort.X, cohort.y))
    for same in (edited, updated(model, cohort)):
        assert_allclose(same.baseline_.values, model.baseline_.values)


def test_one_cause_s_edit_never_takes_its_baseline_from_another_s_events():
    cohort = simulate_two_causes("competing")
    model = YatSurvival(4).fit(cohort.X, cohort.y).for_cause(2)
    second = cohort.for_cause(2)
    with pytest.raises(InputError, match="use cohort.for_cause"):
        model.without([0], recalibrate_on=(cohort.X, cohort.y))
    assert EditBench(model, cohort, cohort).model.baseline_ is model.cause_models_[2].baseline_
    same = model.edited(Edit.scale(0, 1), recalibrate_on=(second.X, second.y))
    assert_allclose(same.baseline_.values, model.baseline_.values)


def test_an_edit_never_loses_the_weights_that_the_fit_was_given():
    plain = simulate_two_causes()
    model = YatSurvival(4).fit(plain.X, plain.y, sample_weight=np.where(plain.event, 1, 3))
    with pytest.raises(InputError, match="fitted with case weights"):
        model.without([0], recalibrate_on=(plain.X, plain.y))


def test_an_edit_that_replaces_an_update_s_baseline_is_recorded_after_it():
    development = simulate_two_causes()
    external = simulate_two_causes(seed=1)
    model = updated(YatSurvival(4).fit(development.X, development.y), external)
    same_cohort, other_cohort = (
        model.without([0], recalibrate_on=(patients.X, patients.y)).provenance_
        for patients in (external, development)
    )
    assert [update.events for update in same_cohort.updates] == [external.event.sum()]
    assert [update.events for update in other_cohort.updates] == [
        external.event.sum(),
        development.event.sum(),
    ]


def test_a_table_of_predictions_is_not_scored_against_a_competing_cause():
    cohort = simulate_two_causes("competing")
    table = predict_patients(fit_cox_model(cohort), cohort.X, [0.5]).table
    other = cohort.for_cause(2)
    for call in (
        lambda: validate(table, other, 0.5),
        lambda: assess_calibration(table, other),
        lambda: run_trial(other, {"given": table}, n_jobs=1),
    ):
        with pytest.raises(InputError, match="that is a competing one"):
            call()


def test_a_table_of_survival_alone_is_not_taken_to_allow_for_a_competing_event():
    table = predict_patients(fit_cox_model(simulate_two_causes()), simulate_two_causes().X, [0.5]).table
    notes = validate(table, simulate_two_causes("competing"), 0.5, n_bootstrap=0).notes
    assert any("will overstate it" in note for note in notes)


@pytest.mark.parametrize("design", ["competing", "entry", "weight"])
def test_refits_never_stand_for_a_model_of_another_design(design):
    for trained, validated in (
        (simulate_two_causes(), simulate_two_causes(design)),
        (simulate_two_causes(design), simulate_two_causes()),
    ):
        with pytest.raises(InputError, match="refits would be of another model"):
            validate(fit_cox_model(trained), validated, 0.3, **FOLDS)
    assert make_development_refits(
        fit_cox_model(simulate_two_causes()), simulate_two_causes(design), [0.3], "auto", 10
    ) == (None, None)


def test_refits_never_stand_for_a_model_updated_elsewhere_or_that_ignores_a_competing_event():
    cohort = simulate_two_causes()
    with pytest.raises(InputError, match="updated on other patients"):
        validate(updated(fit_cox_model(cohort), simulate_two_causes(seed=1)), cohort, 0.3, **FOLDS)
    with pytest.raises(InputError, match="ignores the competing event"):
        validate(
            CoxPHSurvivalAnalysis().fit(cohort.X, cohort.y), simulate_two_causes("competing"), 0.3, **FOLDS
        )


def test_refits_correct_only_their_own_model_and_cause():
    cohort = simulate_two_causes("competing")
    model = fit_cox_model(cohort)
    second = cohort.for_cause(2)
    refits = refit(model, cohort, 10, method="folds")
    for other, patients in (
        (model.for_cause(2), second),
        (fit_cox_model(replace(cohort, X=cohort.X[["b"]])), cohort),
    ):
        with pytest.raises(InputError, match="another model or cohort"):
            validate(other, patients, 0.3, internal=refits)
    assert validate(model.for_cause(2), second, 0.3, internal=refits.for_cause(2), n_bootstrap=0).internal


def test_an_external_model_s_band_of_one_incidence_is_not_given_as_survival_or_another_cause():
    cohort = simulate_two_causes("competing")
    refits = refit(CoxPHSurvivalAnalysis(), cohort.subset(slice(60)), 20, n_jobs=1)
    for call in (lambda: refits.survival_interval(cohort.X[:2], [0.3]), lambda: refits.for_cause(2)):
        with pytest.raises(InputError, match="only for the event of interest"):
            call()


def test_patients_whom_every_refit_saw_stay_in_the_apparent_figures_and_are_not_called_past_follow_up():
    cohort = simulate_two_causes()
    model = fit_cox_model(cohort)
    result = validate(model, cohort, 0.3, internal="bootstrap", n_refits=4, n_bootstrap=0)
    assert result.beyond_reach
    assert not any("follow-up" in note for note in result.notes)
    for name, estimate in validate(model, cohort, 0.3, n_bootstrap=0).metrics.items():
        assert result.internal.apparent[name].value == pytest.approx(estimate.value)


def test_refits_say_that_they_keep_a_frozen_teacher_and_drop_a_comparator_s_edits():
    cohort = simulate_two_causes()
    twin = YatSurvival(4, teacher=FrozenEstimator(fit_cox_model(cohort))).fit(cohort.X, cohort.y)
    edited = twin.edited(Edit.delete(0), recalibrate_on=(cohort.X, cohort.y))
    notes = " ".join(validate(fit_cox_model(cohort), cohort, 0.3, rivals={"edited": edited}, **FOLDS).notes)
    assert "edited: Refits keep the teacher" in notes
    assert "edited: Refits repeat the training but" in notes
    assert FIXED_MODEL_WARNING in twin.notes_[-1]


def test_an_update_under_delayed_entry_makes_predictions_count_from_entry():
    late = simulate_two_causes("entry", seed=1)
    model = updated(fit_cox_model(simulate_two_causes()), late)
    with pytest.raises(InputError, match="count from each patient's entry"):
        predict_patients(model, late.X, [0.3])


@pytest.mark.parametrize("method", ["folds", "bootstrap"])
def test_a_model_ties_with_itself_as_a_comparator_however_it_is_corrected(method):
    cohort = simulate_two_causes()
    model = fit_cox_model(cohort)
    refits = refit(model, cohort, 10, method=method, random_state=5)
    result = validate(model, cohort, 0.3, internal=refits, rivals={"itself": model}, n_bootstrap=0)
    assert all(difference.value == 0 for difference in result.rivals["itself"].differences.values())


def test_a_table_of_incidences_ranks_patients_by_them_and_not_by_one_cause_s_hazard():
    cohort = simulate_two_causes("competing")
    model = fit_cox_model(cohort)
    table = predict_patients(model, cohort.X, [2]).table
    trial = run_trial(cohort, {"table": table, "incidence": table["incidence_at_2"]}, seeds=1, n_jobs=1)
    assert trial.difference("table", "incidence").value == 0


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_stratified_lifelines_model_predicts_for_patients_of_one_stratum():
    cohort = simulate_two_causes()
    X = cohort.X.assign(centre=pd.Categorical(["north", "south"] * (PATIENTS // 2)))
    fitter = CoxPHFitter().fit(X.assign(T=cohort.time, E=cohort.event), "T", "E", strata="centre")
    explainer = Explainer(fitter, X, cohort.y)
    assert_allclose(explainer.predict(X[1:2]), explainer.predict()[1:2])


def test_an_explained_patient_gets_their_own_entry_and_never_that_of_a_namesake():
    cohort = simulate_two_causes("entry")
    model = fit_cox_model(cohort)
    X = cohort.X.set_axis(np.arange(PATIENTS) // 2)
    explainer = Explainer(model, X, cohort.y, times=[0.1])
    entry = cohort.outcome.entry[1]
    expected = model.predict_survival(X[1:2], [entry + 0.1], given=entry)
    assert_allclose(explainer.predict(X[1:2]), expected)
    for unknown_patient in (simulate_two_causes(seed=1).X[:1], X.to_numpy()[7:8]):
        with pytest.raises(InputError, match="Give it in a column 'entry'"):
            explainer.predict(unknown_patient)


def test_where_nobody_is_censored_death_competes_with_discharge():
    cohort = simulate_two_causes()
    table = cohort.X.assign(days=cohort.time, status=np.where(cohort.event, "discharged", "died"))
    roles = {"time": "days", "event": "status", "event_value": "discharged"}
    assert kaplan_meier(read_cohort(table, competing_value="died", **roles).y).survival[-1] == pytest.approx(
        1 - cohort.event.mean()
    )
    assert read_cohort(table, censored_value="died", **roles).ignores_competing_event


def test_a_measurement_named_x_is_no_repeated_id():
    cohort = simulate_two_causes()
    table = pd.DataFrame({"x": cohort.X["a"].round(2), "time": cohort.time, "event": cohort.event})
    assert list(read_cohort(table, time="time", event="event").X) == ["x"]


def test_a_covariate_that_an_update_made_a_stratum_is_not_explained_by_half():
    plain = simulate_two_causes()
    X = plain.X.assign(centre=["north", "south"] * (PATIENTS // 2))
    cohort = Cohort("centres", X, make_outcome(plain.time, plain.event, strata=X["centre"]))
    with pytest.raises(InputError, match="strata of its own covariate"):
        Explainer(updated(CoxSurvival().fit(X, plain.y), cohort), X, cohort.y)


def test_a_lifelines_model_with_delayed_entry_understates_risk_and_says_so():
    cohort = simulate_two_causes("entry")
    table = cohort.X.assign(T=cohort.time, E=cohort.event, L=cohort.outcome.entry)
    result = validate(CoxPHFitter().fit(table, "T", "E", entry_col="L"), cohort, 0.3, n_bootstrap=0)
    assert result.expected < validate(fit_cox_model(cohort), cohort, 0.3, n_bootstrap=0).expected
    assert any("ignores delayed entry" in note for note in result.notes)


def test_a_report_sizes_the_cohort_for_the_covariates_that_the_model_uses():
    cohort = simulate_two_causes()
    model = CoxSurvival().fit(cohort.X[["a"]], cohort.y)
    assert "events for 1 terms" in validation_report(
        validate(model, cohort, 0.3, n_bootstrap=0), model, cohort
    )


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_twin_is_fitted_where_a_competing_cause_has_no_event_in_a_stratum(dtype):
    cohort = simulate_two_causes("competing")
    cause = cohort.outcome.cause
    site = pd.Series(["north", "south"] * (PATIENTS // 2), name="site", dtype=dtype)
    X = cohort.X.assign(site=site)
    y = make_outcome(cohort.time, cause == 1, competing=(cause == 2) & (site == "north"), strata=site)
    twin, teacher = (model.fit(X, y).for_cause(2) for model in (YatSurvival(teacher="cox"), CoxSurvival()))
    assert np.ptp(twin.teacher_.predict_log_risk(X) - teacher.predict(X)) < 0.05
    assert np.corrcoef(twin.predict(X), teacher.predict(X))[0, 1] > 0.95
