import numpy as np
import pytest
from sksurv.nonparametric import kaplan_meier_estimator

from tests.support import simulate
from tests.validation.truth import DISTORTIONS, compute_rejection_rates
from yatsurv_core import make_outcome
from yatsurv_core.cohorts.cohort import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import d_calibration
from yatsurv_core.models.registry import make_model
from yatsurv_core.trial.splits import split_cohort
from yatsurv_core.validation.calibration import assess_calibration, subgroup_calibration


def test_the_true_model_passes_both_tests():
    assert (compute_rejection_rates("true", patients=500, repeats=60) <= 0.1).all()


@pytest.mark.parametrize("distortion", [name for name in DISTORTIONS if name != "true"])
def test_a_distorted_model_fails_both_tests(distortion):
    assert (compute_rejection_rates(distortion, patients=1000, repeats=8) == 1).all()


def test_the_calibration_error_matches_scikit_survivals_curves(yat, held_out):
    result = assess_calibration(yat, held_out).thirds
    horizons = result.groups.horizons
    errors = []
    for rows in np.array_split(np.argsort(yat.predict(held_out.X)), 3):
        times, curve = kaplan_meier_estimator(held_out.event[rows], held_out.time[rows])
        observed = np.append(1, curve)[np.searchsorted(times, horizons, side="right")]
        errors.append(np.abs(yat.predict_survival(held_out.X.iloc[rows], horizons).mean(axis=0) - observed))
    assert len(horizons) == 12
    assert result.gap == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("name", ["cox", "forest"])
def test_d_calibration_reads_each_curve_at_the_patients_own_time(name):
    X, y, _ = simulate(700)
    time = y["time"].round(1)
    early_rows = np.flatnonzero(time < 2)[:200]
    model = make_model(name).fit(X.iloc[early_rows], make_outcome(time[early_rows], y["event"][early_rows]))
    result = assess_calibration(model, Cohort("tied", X, make_outcome(time, y["event"]))).distribution
    row_times = np.minimum(time, time[early_rows].max())
    after = model.predict_survival(X, row_times).diagonal()
    before = np.where(row_times > 0, model.predict_survival(X, np.maximum(row_times - 1e-9, 0)).diagonal(), 1)
    expected = d_calibration(y["event"] & (time == row_times), after, survival_before=before)
    assert result.events == pytest.approx(expected.events)
    assert result.censored == pytest.approx(expected.censored)


def test_subgroups_expose_a_covariate_that_the_model_lacks():
    train, test = split_cohort(Cohort("simulated", *simulate(4000)[:2]), 0)
    partial_model = make_model("cox").fit(train.X.drop(columns="stage"), train.y)
    result = subgroup_calibration(partial_model, test, "stage")
    bias = result.by_group().set_index("group")["bias"]
    assert result.pvalue < 0.01
    assert bias["III"] > 0.05
    assert bias["I"] < 0
    assert subgroup_calibration(partial_model, test, "treated").gap < result.gap / 2


def test_the_verdict_follows_the_evidence(yat, train, held_out):
    reversed_model = yat.with_weights(-yat.weights_, recalibrate_on=(train.X, train.y))
    assert "evidence of miscalibration" in assess_calibration(reversed_model, held_out).verdict()
    assert "Neither" in assess_calibration(yat, held_out).verdict()
    small_result = assess_calibration(yat, held_out.subset(np.arange(45)))
    assert "too few" in small_result.verdict()
    assert small_result.to_frame()[["gap_pvalue", "d_pvalue"]].isna().all(axis=None)


def test_what_cannot_be_assessed_is_rejected_with_the_reason(yat, held_out):
    with pytest.raises(InputError, match="at least 30 held-out patients"):
        assess_calibration(yat, held_out.subset(np.arange(29)))
    with pytest.raises(InputError, match="no covariate 'height'"):
        subgroup_calibration(yat, held_out, "height")
    with pytest.raises(InputError, match="recalibrate_on"):
        assess_calibration(yat.without([0]), held_out)
