import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import brier_score, concordance_index_ipcw, cumulative_dynamic_auc

from tests.support import get_shared_path, load_reference, simulate
from yatsurv_core import Cohort, CoxSurvival, InputError, SurvivalForest, make_outcome, read_cohort, validate
from yatsurv_core.models.time_unit import find_time_unit_evidence
from yatsurv_core.validation.checks import choose_default_horizon
from yatsurv_core.validation.comparators import REFITTED_COX
from yatsurv_core.validation.result import REPORTED_METRICS
from yatsurv_core.validation.summary import describe_validation

STRATOS = {
    "harrell_c": 0.6524,
    "uno_c": 0.6354,
    "auc": 0.6775,
    "brier": 0.2248,
    "scaled_brier": 0.1006,
    "observed_expected": 1.0174,
    "calibration_slope": 1.0562,
    "ici": 0.0302,
    "e50": 0.0263,
    "e90": 0.0747,
    "net_benefit": 0.3615,
}


def make_simulated_cohort(patients=600, seed=1, **details):
    return Cohort("simulated", *simulate(patients, seed=seed)[:2], **details)


def replace_times(cohort, time, event=None):
    return replace(cohort, y=make_outcome(time, cohort.event if event is None else event))


def get_values(result):
    return {name: estimate.value for name, estimate in result.metrics.items()}


@pytest.fixture(scope="module")
def development():
    return make_simulated_cohort(3000, seed=0)


@pytest.fixture(scope="module")
def cox(development):
    return CoxSurvival().fit(development.X, development.y)


def test_the_stratos_table_is_reproduced():
    tables = map(load_reference, ["rotterdam_development", "gbsg_validation"])
    first, second = (
        Cohort("", table.drop(columns=["time", "event"]), make_outcome(table.time, table.event))
        for table in tables
    )
    result = validate(CoxSurvival().fit(first.X, first.y), second, horizon=5, threshold=0.23, n_bootstrap=200)
    assert get_values(result) == pytest.approx(STRATOS, abs=2e-4)
    assert all(estimate.low < estimate.value < estimate.high for estimate in result.metrics.values())
    assert not result.apparent


def test_weighted_metrics_agree_with_scikit_survival_when_follow_up_outlasts_the_horizon(cox):
    cohort = make_simulated_cohort()
    actual = get_values(validate(cox, cohort, 1, n_bootstrap=0))
    risk = cox.predict(cohort.X)
    assert actual["uno_c"] == pytest.approx(concordance_index_ipcw(cohort.y, cohort.y, risk, tau=1)[0])
    assert actual["auc"] == pytest.approx(cumulative_dynamic_auc(cohort.y, cohort.y, risk, [1])[0][0])
    survival = cox.predict_survival(cohort.X, [1])
    assert actual["brier"] == pytest.approx(brier_score(cohort.y, cohort.y, survival, [1])[1][0])


def test_follow_up_may_end_at_the_horizon_or_outlast_the_training_follow_up(development):
    cohort = make_simulated_cohort()

    def censor_at_horizon(patients):
        return replace_times(patients, np.minimum(patients.time, 1), patients.event & (patients.time <= 1))

    model = CoxSurvival().fit(development.X, censor_at_horizon(development).y)
    longer, ending = (
        get_values(validate(model, variant, 1, n_bootstrap=0))
        for variant in (cohort, censor_at_horizon(cohort))
    )
    assert np.isfinite(list(longer.values())).all()
    assert ending == pytest.approx(longer, abs=2e-3)


def test_follow_up_that_rounding_left_just_short_of_the_horizon_reaches_it(cox):
    cohort = make_simulated_cohort()
    event = cohort.event & (cohort.time < 0.99)
    exact, short = (replace_times(cohort, np.minimum(cohort.time, end), event) for end in (1, 365 / 365.25))
    assert validate(cox, short, 1, n_bootstrap=20).metrics == validate(cox, exact, 1, n_bootstrap=20).metrics


@pytest.mark.parametrize("end", [1, 0.9993])
@pytest.mark.parametrize("late", [1, 3, 40])
def test_a_few_patients_seen_just_after_a_study_ends_change_nothing(cox, end, late):
    cohort = make_simulated_cohort()
    time = np.minimum(cohort.time, end)
    event = cohort.event & (cohort.time < end)
    later = time.copy()
    later[np.flatnonzero(time == end)[:late]] = 1.0006
    before, after = (
        validate(cox, replace_times(cohort, times, event), 1, n_bootstrap=20) for times in (time, later)
    )
    assert after.metrics == before.metrics
    assert [group.metrics for group in after.subgroups] == [group.metrics for group in before.subgroups]
    assert not any("followed to the horizon" in note for note in after.notes)


@pytest.mark.parametrize("controls", [1, 15])
def test_a_few_heavily_weighted_controls_is_noted(cox, controls):
    cohort = make_simulated_cohort()
    time = np.minimum(cohort.time, 0.95)
    event = cohort.event & (cohort.time < 0.95)
    time[np.flatnonzero(time == 0.95)[:controls]] = 1.1
    result = validate(cox, replace_times(cohort, time, event), 1, n_bootstrap=0)
    weight = len(cohort) * (1 - result.observed) / controls
    assert any(f"event: {controls}. Each stands for about {weight:.0f} " in note for note in result.notes)


@pytest.mark.parametrize("age", [-1e5, 999, 1e5])
def test_one_outlier_changes_no_rank_metric_by_much(cox, age):
    cohort = make_simulated_cohort()
    with_outlier = replace(cohort, X=cohort.X.assign(age=cohort.X["age"].mask(cohort.X.index == 0, age)))
    before, after = (validate(cox, variant, 1, n_bootstrap=64).metrics for variant in (cohort, with_outlier))
    assert after["uno_c"].value == pytest.approx(before["uno_c"].value, abs=0.01)
    assert all(np.isfinite(estimate.value) or estimate.reason for estimate in after.values())


def test_intervals_cover_the_true_values_about_95_times_in_100():
    X, y, risk = simulate(40_000, seed=2)
    population = Cohort("", pd.DataFrame({"risk": risk}), y)
    model = CoxSurvival().fit(population.X, population.y)
    truth = get_values(validate(model, population, 1, n_bootstrap=0, subgroups=()))
    results = [
        validate(model, population.subset(rows), 1, n_bootstrap=200, subgroups=())
        for rows in np.arange(24_000).reshape(80, -1)
    ]
    for name in REPORTED_METRICS:
        covered = np.mean(
            [result.metrics[name].low <= truth[name] <= result.metrics[name].high for result in results]
        )
        assert covered >= 0.86, name


def test_a_sicker_cohort_is_told_that_its_risks_are_too_low(cox):
    cohort = make_simulated_cohort(1500)
    sicker = validate(cox, replace_times(cohort, cohort.time / 2), 0.5, n_bootstrap=100)
    assert sicker.metrics["observed_expected"].low > 1.2
    assert (sicker.calibration.smooth.value > sicker.calibration.smooth.x).all()
    assert "too low on average" in describe_validation(sicker)


def test_the_training_rows_are_recognised_in_any_order(cox, development):
    shuffled = development.subset(np.random.default_rng(0).permutation(len(development)))
    result = validate(cox, replace(shuffled, X=shuffled.X.iloc[:, ::-1]), 1, n_bootstrap=0)
    assert result.apparent
    assert "apparent performance" in result.notes[0]
    assert describe_validation(result).startswith("Apparent")


def test_a_cohort_that_includes_the_training_rows_is_recognised(yat, whas500, held_out):
    model = yat.with_provenance(whas500)
    assert validate(model, whas500, 365, n_bootstrap=0).overlap == "part"
    assert validate(model, held_out, 365, n_bootstrap=0).overlap == "none"


def test_named_time_units_that_differ_are_rejected(cox):
    model = cox.with_provenance(make_simulated_cohort(time_unit="years"))
    with pytest.raises(InputError, match="trained in years.*in months"):
        validate(model, make_simulated_cohort(time_unit="months"), 1, same_time_unit=True)
    assert validate(model, make_simulated_cohort(time_unit="Year"), 1, n_bootstrap=0).horizon_text == "1 year"


@pytest.mark.parametrize("factor", [365.25, 30.4, 12, 7, 1 / 7, 1 / 12, 1 / 30.4, 1 / 365.25])
def test_an_unnamed_change_of_time_unit_is_detected(yat, held_out, factor):
    with pytest.raises(InputError, match="time unit looks different"):
        validate(yat, replace_times(held_out, held_out.time * factor), 5)


@pytest.mark.parametrize("factor", [12, 7, 1 / 7, 1 / 12])
def test_a_change_of_unit_is_detected_where_events_come_early_and_the_curve_levels_off(factor):
    X, y, _ = simulate(2000)
    cured = np.arange(2000) % 5 > 0
    time = np.where(cured, np.linspace(5, 100, 2000), y["time"])
    cohort = Cohort("", X, make_outcome(time, y["event"] & ~cured))
    first, second = (cohort.subset(np.arange(half, 2000, 2)) for half in (0, 1))
    model = CoxSurvival().fit(first.X, first.y)
    assert not find_time_unit_evidence(model, second)
    assert find_time_unit_evidence(model, replace_times(second, second.time * factor))


@pytest.mark.parametrize("factor", [365.25, 1 / 365.25])
def test_a_gross_change_of_unit_is_detected_with_a_few_patients(cox, factor):
    cohort = make_simulated_cohort(6)
    assert find_time_unit_evidence(cox, replace_times(cohort, cohort.time * factor))


def test_in_halves_of_public_cohorts_wrong_units_are_detected_and_shorter_studies_are_not():
    for path in sorted(get_shared_path("cohorts").glob("*.csv")):
        cohort = read_cohort(path, time="time", event="event")
        rows = np.random.default_rng(0).permutation(len(cohort))
        first = cohort.subset(rows[::2])
        second = cohort.subset(rows[1::2])
        model = CoxSurvival().fit(first.X, first.y)
        for factor in (12, 7, 1 / 7, 1 / 12):
            assert find_time_unit_evidence(model, replace_times(second, second.time * factor)), path.name
        for end in cohort.time.max() / np.array([1, 4, 7, 12]):
            short = replace_times(second, np.minimum(second.time, end), second.event & (second.time <= end))
            assert not find_time_unit_evidence(model, short), path.name


def test_a_unit_that_only_looks_different_can_be_confirmed_and_is_still_noted(cox):
    cohort = make_simulated_cohort()
    result = validate(cox, replace_times(cohort, cohort.time * 12), 1, n_bootstrap=0, same_time_unit=True)
    assert any("Check the time unit" in note for note in result.notes)


def test_a_much_shorter_study_is_not_mistaken_for_another_unit(cox):
    cohort = make_simulated_cohort(2000)
    short = replace_times(cohort, np.minimum(cohort.time, 0.05), cohort.event & (cohort.time <= 0.05))
    assert not any("time unit" in note for note in validate(cox, short, 0.05, n_bootstrap=0).notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 1e4}, "past the end"),
        ({"horizon": 1e-9}, "No patient has an event"),
        ({"horizon": np.nan}, "above 0"),
        ({"horizon": "1"}, "above 0"),
        ({"horizon": 1, "threshold": 23}, "between 0 and 1"),
        ({"horizon": 1, "subgroups": ["height"]}, "no covariate 'height'"),
        ({"horizon": 1, "n_bootstrap": -1}, "n_bootstrap"),
    ],
)
def test_invalid_arguments_are_rejected(cox, options, message):
    with pytest.raises(InputError, match=message):
        validate(cox, make_simulated_cohort(), **options)


def test_absent_recoded_and_unseen_covariates_are_named(cox):
    cohort = make_simulated_cohort()
    with pytest.raises(InputError, match="needs 'age'.*Keep that column"):
        validate(cox, replace(cohort, X=cohort.X.drop(columns="age"), excluded={"age": "A leak."}), 1)
    with pytest.raises(InputError, match="No value of 'stage'.*I, II, III"):
        validate(cox, replace(cohort, X=cohort.X.assign(stage=cohort.X["stage"].str.len())), 1)
    result = validate(cox, replace(cohort, X=cohort.X.replace({"stage": {"III": "IV"}})), 1, n_bootstrap=0)
    assert any("never seen" in note and "stage" in note for note in result.notes)


def test_a_subgroup_scores_as_it_would_alone(cox):
    cohort = make_simulated_cohort()
    groups = validate(cox, cohort, 1, subgroups=["stage"], n_bootstrap=50).subgroups
    subset_result = validate(cox, cohort.subset((cohort.X["stage"] == "II").to_numpy()), 1, n_bootstrap=50)
    assert [group.group for group in groups] == ["I", "II", "III"]
    assert (groups[1].patients, groups[1].events) == (subset_result.patients, subset_result.events)
    assert groups[1].metrics == {name: subset_result.metrics[name] for name in groups[1].metrics}


def test_spellings_of_one_level_make_one_subgroup(cox):
    cohort = make_simulated_cohort()
    stage = cohort.X["stage"].mask(cohort.X.index % 2 == 0, cohort.X["stage"].str.lower()).astype("category")
    consistent, mixed = (
        validate(cox, variant, 1, subgroups=["stage"], n_bootstrap=10).subgroups
        for variant in (cohort, replace(cohort, X=cohort.X.assign(stage=stage)))
    )
    assert mixed == consistent


def test_comparators_are_paired_and_the_refitted_cox_never_sees_the_patients_it_scores(cox):
    cohort = make_simulated_cohort(300)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 40))).rename(columns=str)
    same = validate(cox, cohort, 1, rivals={"twin": cox}, n_bootstrap=50).rivals["twin"]
    assert {
        (difference.value, difference.low, difference.high) for difference in same.differences.values()
    } == {(0, 0, 0)}
    overfitted = validate(
        CoxSurvival().fit(noise, cohort.y), replace(cohort, X=noise), 1, refit_cox=True, n_bootstrap=50
    )
    assert overfitted.rivals[REFITTED_COX].metrics["harrell_c"].value < 0.56
    assert overfitted.rivals[REFITTED_COX].differences["harrell_c"].low > 0


def test_a_forest_is_scored_by_its_own_curves(development):
    forest = SurvivalForest(n_trees=10).fit(development.X[:400], development.y[:400])
    cohort = make_simulated_cohort()
    result = validate(forest, cohort, 0.1, n_bootstrap=0)
    assert result.expected == pytest.approx(1 - forest.predict_survival(cohort.X, [0.1]).mean(), abs=1e-4)
    assert np.isfinite(list(get_values(result).values())).all()


@pytest.mark.parametrize("patients", [2, 3, 8, 25])
@pytest.mark.parametrize("columns", [["treated"], ["age", "stage"]])
def test_tiny_cohorts_give_numbers_or_reasons_and_valid_json(development, patients, columns):
    model = CoxSurvival().fit(development.X[columns], development.y)
    cohort = make_simulated_cohort(patients, seed=3)
    cohort = replace_times(cohort, cohort.time, cohort.event | (cohort.time == cohort.time.min()))
    result = validate(
        model, cohort, choose_default_horizon(model, cohort), threshold=0.3, refit_cox=True, n_bootstrap=64
    )
    assert all(np.isfinite(estimate.value) or estimate.reason for estimate in result.metrics.values())
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["patients"] == patients
    assert describe_validation(pickle.loads(pickle.dumps(result))) == describe_validation(result)
