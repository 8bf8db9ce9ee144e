import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tests.support import get_shared_path, simulate
from yatsurv_core import YatSurvival, load_cohort
from yatsurv_core.cohorts.datasets.registry import TRIAL_COHORTS
from yatsurv_core.exceptions import InputError
from yatsurv_core.prototypes.detectors import DETECTORS, StandardDetectors
from yatsurv_core.prototypes.probe_result import ProbeResult, ShiftReport
from yatsurv_core.prototypes.probes import ShiftProbes, probe_shift
from yatsurv_core.trial.splits import split_cohort


@pytest.fixture(scope="module")
def probes(yat, train, held_out):
    return pickle.loads(pickle.dumps(ShiftProbes(yat, train.X, held_out.X)))


@pytest.mark.parametrize("columns", [4, 80])
def test_standard_detectors_match_their_definitions(columns):
    rows, new = np.random.default_rng(0).normal(size=(2, 50, columns)).cumsum(axis=2)
    scores = StandardDetectors(rows, 0).compute_scores(new)
    precision = np.linalg.inv(np.cov(rows.T, ddof=0) + 0.01 * np.eye(columns))
    assert scores["mahalanobis"] == pytest.approx(
        cdist(new, [rows.mean(axis=0)], "mahalanobis", VI=precision)[:, 0]
    )
    assert scores["neighbours"] == pytest.approx(np.sort(cdist(new, rows))[:, :5].mean(axis=1))


def test_every_detector_but_kernel_max_must_see_the_far_tail(probes):
    aurocs = {name: probes.far_tail().auroc(name).value for name in DETECTORS}
    assert aurocs["shift_score"] >= 0.99
    assert min(aurocs["mahalanobis"], aurocs["neighbours"], aurocs["isolation_forest"]) > 0.9


def test_the_shift_score_matches_the_best_standard_detector_on_the_trial_cohorts():
    get_shared_path("data")
    frames = []
    for name in TRIAL_COHORTS:
        train, test = split_cohort(load_cohort(name), 0)
        frames.append(probe_shift(YatSurvival().fit(train.X, train.y), train.X, test.X).to_frame())
    aurocs = pd.concat(frames).groupby(["probe", "detector"])["auroc"]
    assert aurocs.min()["far_tail", "shift_score"] >= 0.99
    assert aurocs.mean()["shuffle", "shift_score"] >= max(0.71, aurocs.mean()["shuffle"].max() - 0.01)


def test_shuffling_independent_variables_is_no_shift():
    X, y, _ = simulate(1500)
    result = ShiftProbes(YatSurvival().fit(X[:700], y[:700]), X[:700], X[700:]).shuffle()
    assert result.auroc().low < 0.5 < result.auroc().high


def test_pushing_moves_away_from_the_mean_and_starts_from_no_shift(probes, yat, train, held_out):
    assert probes.pushed(0).auroc().value == pytest.approx(0.5)
    numbers = train.X[list(probes.continuous)]
    moved = held_out.X.copy()
    moved[numbers.columns] += 2 * numbers.std(ddof=0) * np.sign(moved[numbers.columns] - numbers.mean())
    assert (moved[numbers.columns] < 0).any(axis=None)
    assert (numbers >= 0).all(axis=None)
    moved[numbers.columns] = moved[numbers.columns].clip(lower=0)
    assert probes.pushed(2).shifted["shift_score"] == pytest.approx(yat.shift_score(moved))
    assert probes.pushed(2).flagged[1] == np.mean(yat.shift_pvalue(moved) < 0.05)


def test_the_top_decile_is_real_patients_against_the_rest(probes, yat, held_out):
    top = held_out.X["bmi"] > held_out.X["bmi"].quantile(0.9)
    rest, chosen = probes.top_decile("bmi").values("kernel_max")
    assert chosen == pytest.approx(yat.bank_.compute_activations(yat.encode(held_out.X[top])).max(axis=1))
    assert len(rest) == (~top).sum()
    with pytest.raises(InputError, match="'sex' is not a continuous"):
        probes.top_decile("sex")


def test_another_cohort_is_matched_by_name_and_not_by_position(probes, held_out):
    same = held_out.X.iloc[:, ::-1].rename(columns=str.upper).drop(columns="BMI").assign(AGE="old", extra=1)
    result = probes.other_cohort(same)
    assert set(result.matched) == set(held_out.X) - {"bmi", "age"}
    assert [result.auroc(name).value for name in DETECTORS] == pytest.approx([0.5] * 5)
    assert probes.other_cohort(held_out.X.assign(heart_rate=400)).auroc().value > 0.99
    assert "share no variable" in probes.other_cohort(pd.DataFrame({"height": range(9)})).reason


def test_an_inverted_detector_is_reported_as_inverted():
    low = np.arange(10.0)
    high = np.arange(10.0) + 5
    groups = ({"shift_score": low, "kernel_max": -low}, {"shift_score": high, "kernel_max": -high})
    report = ShiftReport((ProbeResult("far_tail", *groups, threshold=8.5),))
    assert report.to_frame()[["auroc", "inverted"]].to_numpy().tolist() == [[0.875, False], [0.125, True]]
    assert "flags 60% of far-tail patients and 10%" in report.verdict()
    assert "is inverted" in report.verdict()


def test_probes_that_a_cohort_cannot_support_give_their_reason():
    X, y, _ = simulate(100)
    X = X[["stage"]]
    model = YatSurvival().fit(X[:70], y[:70])
    report = probe_shift(model, X[:70], X[70:])
    assert report.to_frame()["auroc"].isna().all()
    assert report.to_frame()["reason"].all()
    assert report.verdict().startswith("No probe can be run")
    assert report.scores().empty
    with pytest.raises(InputError, match="need 5 held-out"):
        probe_shift(model, X[:70], X[:4])
