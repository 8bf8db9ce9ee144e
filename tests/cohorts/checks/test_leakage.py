import numpy as np
import pandas as pd
import pytest

from tests.support import get_shared_path, simulate
from yatsurv_core import read_cohort
from yatsurv_core.cohorts.checks.leakage.detector import LeakageDetector
from yatsurv_core.cohorts.datasets.codebooks import CODEBOOKS
from yatsurv_core.cohorts.messages import Question

X, Y, RISK = simulate(400)
TIME = Y["time"]
EVENT = Y["event"]
NOISE = np.random.default_rng(1).random(400)
EARLY = EVENT & (np.quantile(TIME[EVENT], 0.3) >= TIME)

LEAKS = {
    "copy of the time": TIME,
    "rounded time in another unit": np.round(TIME * 12, 1),
    "log of the time": np.log(TIME),
    "falling with time": np.exp(-TIME),
    "followed past a landmark": (TIME > 0.7).astype(int),
    "bands of time": pd.cut(TIME, [0, 0.2, 1, np.inf], labels=["short", "middle", "long"]),
    "copy of the event": EVENT.astype(int),
    "opposite of the event": np.where(EVENT, "gone", "here"),
    "noisy event": EVENT + NOISE * 1.1,
    "cause of death with a level for the living": np.where(
        EVENT, np.where(NOISE < 0.5, "heart", "cancer"), "none"
    ),
    "filled in only for the dead": np.where(EVENT, NOISE, np.nan),
    "time of death, or zero": np.where(EVENT, TIME, 0),
    "equals the time for a quarter of the dead": np.where(EVENT & (NOISE < 0.25), TIME, NOISE),
    "cause of death as a number": np.where(EVENT, np.where(NOISE < 0.5, 1, 3), 2),
    "a curve in time": np.sin(3 * np.sqrt(TIME)),
    "whole units of time": np.floor(TIME * 3) + np.where(EVENT, 0, np.floor(NOISE * 9)),
    "a dash for early deaths": np.where(EARLY, "-", np.where(NOISE < 0.5, "low", "high")),
    "a level for some of the dead": np.where(EVENT & (NOISE < 0.5), "cancer", "other"),
    "missing mostly for early deaths": np.where(
        EVENT & (TIME < 0.15) & (NOISE < 0.85) | (NOISE > 0.99), np.nan, RISK
    ),
    "missing for early deaths and a tenth of the rest": np.where(EARLY | (NOISE < 0.1), np.nan, RISK),
    "not done for early deaths": np.where(EARLY, "Not done", np.where(NOISE < 0.5, "pos", "neg")),
}


def read_with_outcome(table, time=TIME, event=EVENT, covariates="all", **options):
    table = table.assign(time=time, event=event)
    return read_cohort(table, time="time", event="event", covariates=covariates, **options)


@pytest.mark.parametrize("values", LEAKS.values(), ids=LEAKS)
def test_a_leak_is_excluded_unless_it_is_named_in_keep(values):
    table = X.assign(suspect=values)
    cohort = read_with_outcome(table)
    assert list(cohort.excluded) == ["suspect"]
    overridden = read_with_outcome(table, keep="suspect")
    assert "suspect" in overridden.X
    assert (
        overridden.warnings[-1]
        == f"'suspect' is kept, but may make metrics optimistically biased. {cohort.excluded['suspect']}"
    )


@pytest.mark.parametrize("patient_count", [6, 10, 20, 50, 200])
def test_baseline_predictors_are_not_flagged_however_small_the_cohort(patient_count):
    flagged_count = 0
    for seed in range(40):
        covariates, y, risk = simulate(patient_count, seed=seed)
        detector = LeakageDetector(y["time"], y["event"])
        columns = [
            risk,
            covariates["noise"].to_numpy(),
            covariates["treated"].to_numpy(float),
            pd.Categorical(covariates["stage"]),
        ]
        flagged_count += sum(bool(detector.classify_column(column).leak) for column in columns)
    assert flagged_count <= (1 if patient_count <= 10 else 0)


@pytest.mark.parametrize(("early", "others"), [(1, 0.1), (0.9, 0.1), (0.8, 0.05), (0, 0.9)])
def test_missing_values_that_mark_early_deaths_are_found_whatever_their_overall_hazard_ratio(early, others):
    for seed in range(10):
        _, y, risk = simulate(900, seed=seed, censoring=0.05)
        time = y["time"]
        event = y["event"]
        probability = np.where(event & (time <= np.quantile(time[event], 0.3)), early, others)
        is_missing = np.random.default_rng(seed + 100).random(900) < probability
        assert LeakageDetector(time, event).classify_column(np.where(is_missing, np.nan, risk)).leak


def test_a_test_that_only_recent_patients_had_is_not_a_leak():
    _, y, risk = simulate(2000)
    recent = np.arange(2000) % 5 > 0
    end = np.where(recent, 0.1, np.inf)
    detector = LeakageDetector(np.minimum(y["time"], end), y["event"] & (y["time"] <= end))
    assert not detector.classify_column(np.where(recent, risk, np.nan)).leak


@pytest.mark.parametrize("values", LEAKS.values(), ids=LEAKS)
def test_a_leak_raises_the_question_on_covariates_and_is_rejected_as_an_answer(values):
    table = X.assign(suspect=values)
    with pytest.raises(Question) as question:
        read_with_outcome(table, covariates=None)
    assert next(iter(question.value.doubts)) == "suspect"
    assert question.value.suggested_covariates == list(X)
    with pytest.raises(Question) as rejection:
        read_with_outcome(table, covariates=["age", "suspect"])
    assert list(rejection.value.doubts) == ["suspect"]


@pytest.mark.parametrize("levels", [("none", "some"), ("-", "2+")])
def test_a_strong_negative_finding_is_not_taken_for_a_missing_value(levels):
    assert (
        read_with_outcome(X.assign(finding=np.where(np.quantile(RISK, 0.1) > RISK, *levels))).excluded == {}
    )


def test_one_missing_value_in_the_first_patient_to_die_is_not_a_leak():
    first = np.where(EVENT, TIME, np.inf).argmin()
    assert read_with_outcome(X.assign(age=X["age"].mask(X.index == first))).excluded == {}


def test_small_whole_numbers_that_equal_the_time_by_chance_are_not_a_leak():
    assert (
        read_with_outcome(X.assign(grade=np.ceil(NOISE * 3)), time=np.minimum(np.ceil(TIME * 2), 3)).excluded
        == {}
    )


def test_a_date_of_entry_is_kept_with_a_warning_even_when_it_fixes_nearly_all_follow_up():
    entry = NOISE * 5
    event = np.arange(400) % 20 == 0
    cohort = read_with_outcome(
        X.assign(joined=entry), time=(5.1 - entry) * np.where(event, NOISE[::-1], 1), event=event
    )
    assert cohort.excluded == {}
    assert "date of entry" in cohort.warnings[0]


def test_a_leak_is_found_among_rare_events_in_a_large_cohort():
    generator = np.random.default_rng(0)
    time = generator.random(300_000)
    event = np.arange(300_000) % 5000 == 0
    stay = np.where(event & (generator.random(300_000) < 0.4), time, generator.random(300_000))
    assert "equals the follow-up time" in LeakageDetector(time, event).classify_column(stay).leak


@pytest.mark.parametrize("name", CODEBOOKS)
def test_only_the_known_leaks_are_found_in_the_built_in_cohorts(name):
    if name.startswith(("metabric", "support", "gbsg-")) or name == "gbsg":
        get_shared_path("data")
    expected = [column.source for column in CODEBOOKS[name].columns if column.leak]
    assert list(read_with_outcome(*CODEBOOKS[name].load()).excluded) == expected


def test_ten_public_cohorts_are_read_unchanged():
    paths = sorted(get_shared_path("cohorts").glob("*.csv"))
    assert len(paths) >= 10
    for path in paths:
        cohort = read_cohort(path, time="time", event="event")
        table = pd.read_csv(path, float_precision="round_trip")
        expected = table.drop(columns=["time", "event"])
        pd.testing.assert_frame_equal(cohort.X.reset_index(drop=True).astype(expected.dtypes), expected)
