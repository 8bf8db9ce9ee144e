"""Internal validation and sample size."""

from dataclasses import replace

import numpy as np
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from tests.designs.truth import DESIGNS, simulate_design
from tests.support import get_shared_path, simulate
from tests.validation.truth import simulate_noise
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    InputError,
    make_model,
    make_outcome,
    read_cohort,
    sample_size,
    validate,
)
from yatsurv_core.inference.sample_size import compute_required_patients
from yatsurv_core.metrics import Estimate
from yatsurv_core.validation.summary import describe_validation, make_metrics_table

QUICK = {"n_bootstrap": 0, "subgroups": []}


@pytest.mark.parametrize(
    ("name", "expected"), [("pbc", (0.7763, 0.7663, 0.898)), ("ova", (0.6597, 0.6558, 0.969))]
)
def test_optimism_matches_rms_validate(name, expected):
    cohort = read_cohort(get_shared_path(f"cohorts/{name}.csv"), time="time", event="event")
    horizon = cohort.time[cohort.event].max()
    result = validate(
        CoxSurvival().fit(cohort.X, cohort.y), cohort, horizon, internal="bootstrap", n_refits=400, **QUICK
    )
    actual = result.internal.apparent["harrell_c"].value, result.metrics["harrell_c"].value
    assert actual == pytest.approx(expected[:2], abs=0.003)
    assert result.metrics["calibration_slope"].value == pytest.approx(expected[2], abs=0.03)


@pytest.mark.parametrize(
    "model", [CoxSurvival(), make_model("forest", n_trees=15, min_leaf=3)], ids=["cox", "forest"]
)
def test_on_noise_the_default_method_gives_chance(model):
    results = [
        validate(model, simulate_noise(seed), 1, internal="auto", n_refits=10, **QUICK) for seed in range(10)
    ]
    assert np.mean([result.metrics["harrell_c"].value for result in results]) == pytest.approx(0.5, abs=0.03)
    assert np.mean([result.internal.apparent["harrell_c"].value for result in results]) > 0.6


def test_the_result_has_apparent_and_corrected_metrics_and_names_the_method():
    cohort = Cohort("simulated", *simulate(400)[:2])
    model, comparator = (make_model(name).fit(cohort.X, cohort.y) for name in ("cox", "cox-spline"))
    result = validate(
        model,
        cohort,
        0.7,
        internal="auto",
        n_refits=20,
        threshold=0.3,
        rivals={"spline": comparator},
        n_bootstrap=50,
    )
    assert describe_validation(result).startswith("Corrected by the optimism of 20 bootstrap refits")
    assert not result.apparent
    assert {"Apparent", "Corrected (95% interval)"} <= set(make_metrics_table(result))
    assert "apparent" not in " ".join(result.notes)
    assert all(estimate.low <= estimate.value <= estimate.high for estimate in result.metrics.values())
    assert result.to_dict()["internal"]["apparent"]["auc"]["value"] > result.metrics["auc"].value
    assert (
        result.rivals["spline"].metrics["auc"].value
        < validate(comparator, cohort, 0.7, **QUICK).metrics["auc"].value
    )


def test_leaving_out_each_centre_shows_the_one_that_differs():
    X, y, _ = simulate(900)
    centre = np.array(["Leeds", "Lyon", "Oslo"])[np.arange(900) % 3]
    cohort = Cohort(
        "centres", X, make_outcome(y["time"] / np.where(centre == "Oslo", 3, 1), y["event"], cluster=centre)
    )
    centres = validate(
        CoxPHSurvivalAnalysis(), cohort, 0.4, internal="clusters", n_bootstrap=50, subgroups=[]
    ).internal.centres
    levels = {subgroup.group: subgroup.metrics["observed_expected"] for subgroup in centres}
    assert levels["Oslo"].low > 1.2 > 1 > max(levels["Leeds"].value, levels["Lyon"].value)


@pytest.mark.parametrize("method", ["bootstrap", "folds"])
def test_all_designs_combined_are_corrected(method):
    cohort = simulate_design(*DESIGNS, patients=2500)[0]
    result = validate(CoxSurvival(), cohort, 0.8, internal=method, n_refits=20, **QUICK)
    assert all(
        estimate.value == pytest.approx(result.internal.apparent[name].value, abs=0.1)
        for name, estimate in result.metrics.items()
    )


def test_a_fixed_model_or_one_trained_on_other_patients_is_rejected():
    cohort = simulate_noise(0, columns=2)
    with pytest.raises(InputError, match="cannot be fitted again"):
        validate("x0", cohort, 1, internal="auto")
    with pytest.raises(InputError, match="None of these patients"):
        validate(CoxSurvival().fit(cohort.X, cohort.y), simulate_noise(1, columns=2), 1, internal="auto")
    with pytest.raises(InputError, match="name a cluster column"):
        validate(CoxSurvival(), cohort, 1, internal="clusters")


def test_sample_size_follows_rileys_criteria():
    assert compute_required_patients(30, 0.051, 0.9) == 5143
    small = simulate_noise(0, patients=27, columns=13)
    assert not sample_size(small).enough
    assert "too small" in sample_size(small).verdict()
    assert sample_size(Cohort("", *simulate(800)[:2])).enough


def test_a_developed_model_s_cox_comparator_is_corrected_on_the_same_folds():
    cohort = Cohort("c", *simulate(200)[:2])
    options = {"internal": "folds", "n_refits": 10, "n_bootstrap": 0, "refit_cox": True}
    cox, other = (validate(make_model(name), cohort, 0.5, **options) for name in ("cox", "weibull"))
    assert not cox.rivals
    assert other.rivals["Cox"].metrics["harrell_c"].value == pytest.approx(cox.metrics["harrell_c"].value)


def test_the_verdict_does_not_credit_an_edited_model_with_figures_from_before_its_edits(yat, train):
    edited = yat.without([0], recalibrate_on=(train.X, train.y))
    result = validate(edited, train, 365, internal="folds", n_refits=10, n_bootstrap=0)
    assert "concordance before its edits is" in describe_validation(result)


def test_a_clear_but_tiny_error_in_level_is_called_slight():
    cohort = Cohort("simulated", *simulate(400)[:2])
    result = validate(CoxSurvival().fit(cohort.X, cohort.y), cohort, 0.7, n_bootstrap=20, subgroups=[])
    for level, phrase in ((0.99, "are slightly too high"), (0.8, "are too high")):
        metrics = result.metrics | {"observed_expected": Estimate(level, level - 0.005, level + 0.005)}
        assert phrase in describe_validation(replace(result, metrics=metrics))
