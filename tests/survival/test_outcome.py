import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from yatsurv_core import InputError, make_outcome
from yatsurv_core.metrics import score
from yatsurv_core.survival import Forecast, Outcome, fit_cox
from yatsurv_core.survival.cox_solver import compute_cox_covariance
from yatsurv_core.survival.resampling import generate_bootstrap_counts

N_PATIENTS = 30
for_any_seed = given(seed=st.integers(0, 2**32 - 1))
quick = settings(derandomize=True, max_examples=25, deadline=None)


def simulate_split_follow_up(seed):
    """Return an outcome with one row per patient, and the same follow-up as shuffled start/stop rows."""
    generator = np.random.default_rng(seed)
    time = generator.integers(4, 20, N_PATIENTS).astype(float)
    event = generator.random(N_PATIENTS) < 0.6
    rows = []
    for subject in range(N_PATIENTS):
        cuts = np.sort(generator.choice(np.arange(1, time[subject]), generator.integers(4), replace=False))
        for entry, stop in zip([0, *cuts], [*cuts, time[subject]], strict=True):
            rows.append((subject, entry, stop, event[subject] and stop == time[subject]))
    subject, entry, stop, row_event = generator.permutation(np.array(rows)).T
    split = Outcome.of(stop, row_event).with_design(entry=entry, subject=subject.astype(int))
    return Outcome.of(time, event), split


@quick
@for_any_seed
def test_every_row_is_in_the_fold_of_its_unsplit_patient(seed):
    unsplit, split = simulate_split_follow_up(seed)
    expected = unsplit.assign_folds(4, np.random.default_rng(seed))
    assert_array_equal(split.assign_folds(4, np.random.default_rng(seed)), expected[split.subject])


@quick
@for_any_seed
def test_every_row_is_resampled_as_often_as_its_unsplit_patient(seed):
    unsplit, split = simulate_split_follow_up(seed)
    patient_rows = unsplit.draw_bootstrap_rows(np.random.default_rng(seed))
    split_rows = split.draw_bootstrap_rows(np.random.default_rng(seed))
    expected = np.bincount(patient_rows, minlength=N_PATIENTS)[split.subject]
    assert_array_equal(np.bincount(split_rows, minlength=split.n_rows), expected)

    patient_counts = np.hstack(list(generate_bootstrap_counts(unsplit, 5, seed)))
    split_counts = np.hstack(list(generate_bootstrap_counts(split, 5, seed)))
    assert_array_equal(split_counts, patient_counts[split.subject])


@pytest.mark.parametrize("is_weighted", [False, True])
def test_splitting_follow_up_changes_no_cox_coefficient_or_variance(is_weighted):
    unsplit, split = simulate_split_follow_up(0)
    generator = np.random.default_rng(0)
    covariates = generator.normal(size=(N_PATIENTS, 2))
    if is_weighted:
        weight = generator.uniform(0.5, 2, N_PATIENTS)
        unsplit = unsplit.with_design(weight=weight)
        split = split.with_design(weight=weight[split.subject])
    expected = fit_cox(covariates, unsplit).coefficients
    assert_allclose(fit_cox(covariates[split.subject], split).coefficients, expected)
    assert_allclose(
        compute_cox_covariance(covariates[split.subject], expected, split),
        compute_cox_covariance(covariates, expected, unsplit),
    )


def test_rows_and_subjects_are_counted_separately():
    unsplit, split = simulate_split_follow_up(0)
    assert (unsplit.n_rows, unsplit.n_subjects) == (N_PATIENTS, N_PATIENTS)
    assert split.n_subjects == N_PATIENTS
    assert split.n_rows == len(split.time) > N_PATIENTS
    assert split[split.subject < 7].n_subjects == 7


@pytest.mark.parametrize("labels", [[7, 3, 7, 9], ["b", "a", "b", "c"], [1.5, 0.5, 1.5, 2.5]])
def test_subject_codes_survive_indexing_and_the_structured_array(labels):
    outcome = Outcome.of([1, 2, 3, 4], [0, 1, 1, 0]).with_design(subject=labels)
    assert outcome.resampling_units.tolist() == [1, 0, 1, 2]
    rows = np.array([3, 2, 0])
    assert_array_equal(outcome[rows].subject, outcome.subject[rows])
    assert_array_equal(Outcome.of(outcome.to_array()[rows]).subject, outcome.subject[rows])


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ({}, [0, 1, 2, 3]),
        ({"subject": [5, 5, 6, 7]}, [0, 0, 1, 2]),
        ({"subject": [5, 5, 6, 7], "cluster": list("aaab")}, [0, 0, 0, 1]),
        ({"subject": [5, 5, 6, 7], "cluster": list("aaaa")}, [0, 0, 1, 2]),
        ({"cluster": list("aaaa")}, [0, 1, 2, 3]),
    ],
)
def test_the_resampling_unit_is_the_cluster_else_the_subject_else_the_row(design, expected):
    assert Outcome.of([1, 2, 3, 4], [0, 1, 1, 0]).with_design(**design).resampling_units.tolist() == expected


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"subject": [1, 2]}, "one subject for each"),
        ({"subject": [1, None, 2]}, "subject is missing at position 1"),
        ({"subject": [1, 2, 1], "cluster": list("aab")}, "position 2.*one cluster"),
    ],
)
def test_invalid_subjects_are_rejected(design, message):
    with pytest.raises(InputError, match=message):
        Outcome.of([1, 2, 3], [0, 1, 1]).with_design(**design)


def score_constant_risk(outcome):
    forecast = Forecast(np.array([5.0]), np.ones((outcome.n_rows, 1)), np.zeros(outcome.n_rows))
    return score(outcome, {"constant": forecast}, ["brier"]).value("constant", "brier")


def test_a_metric_never_counts_the_intervals_of_a_subject_as_patients():
    _, split = simulate_split_follow_up(0)
    with pytest.raises(InputError, match="one row per subject"):
        score_constant_risk(split)


def test_a_bootstrap_sample_of_subjects_with_one_row_can_be_scored():
    unsplit, _ = simulate_split_follow_up(0)
    rows = unsplit.draw_bootstrap_rows(np.random.default_rng(0))
    with_subjects = unsplit.with_design(subject=np.arange(N_PATIENTS))
    assert score_constant_risk(with_subjects[rows]) == score_constant_risk(unsplit[rows])


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, -2], [1, 0], "position 1 holds -2"),
        ([1, np.nan], [1, 0], "finite"),
        ([1, 2], [1, 2], "Recode"),
        ([1, 2], ["yes", "no"], "Recode"),
        ([1, 2], [1], "2 times"),
        (np.array([1, 2], dtype="timedelta64[D]"), [1, 0], "as a number"),
    ],
)
def test_invalid_outcomes_are_rejected(time, event, message):
    with pytest.raises(InputError, match=message):
        make_outcome(time, event)


def test_a_plain_array_is_not_an_outcome():
    with pytest.raises(InputError, match="make_outcome"):
        Outcome.of(np.ones((3, 2)))
