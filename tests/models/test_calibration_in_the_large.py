"""On its own training rows, every model's mean survival is that of Kaplan-Meier."""

import numpy as np
import pytest

from tests.support import get_shared_path
from yatsurv_core import KernelSurvivalSVM, load_cohort, make_model, make_outcome, simulate_cohort
from yatsurv_core.cohorts.datasets.registry import COHORT_TITLES
from yatsurv_core.cohorts.sampling import sample_cohort
from yatsurv_core.models.registry import MODEL_LABELS
from yatsurv_core.survival import baseline_hazard, kaplan_meier

# A Weibull curve has two parameters, and cannot follow an arbitrary one.
MODELS = [name for name in MODEL_LABELS if name != "weibull"]
# The veterans are 137, with hazards far from proportional. Rounding puts most simulated events at one time.
WIDER_TOLERANCES = {("veterans", False): 0.04, ("simulated", True): 0.045}


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("name", [name for name in COHORT_TITLES if name != "flchain-causes"])
def test_mean_survival_is_within_three_points_of_kaplan_meier(name, rounded):
    if name in ("metabric", "support") or name.startswith("gbsg") and name != "gbsg2":
        get_shared_path("data")
    # The built-in simulation censors informatively, so that Kaplan-Meier is itself wrong there.
    cohort = simulate_cohort(600, censoring="independent") if name.startswith("sim") else load_cohort(name)
    cohort = sample_cohort(cohort, 900)
    time = np.ceil(5 * cohort.time / np.quantile(cohort.time, 0.95)).clip(1, 5) if rounded else cohort.time
    times = np.quantile(time[cohort.event], [0.1, 0.25, 0.5, 0.75, 0.9], method="lower")
    observed = kaplan_meier(time, cohort.event).at(times)
    y = make_outcome(time, cohort.event)
    models = {model_name: make_model(model_name) for model_name in MODELS} | {
        "svm": KernelSurvivalSVM(preprocess=True)
    }
    errors = {
        model_name: np.abs(
            model.fit(cohort.X, y).predict_survival(cohort.X, times).mean(axis=0) - observed
        ).max()
        for model_name, model in models.items()
    }
    assert {
        model_name: round(error, 3)
        for model_name, error in errors.items()
        if error > WIDER_TOLERANCES.get((name, rounded), 0.03)
    } == {}


def test_as_published_keeps_breslows_baseline_and_the_choice_by_rank():
    cohort = load_cohort("gbsg2", as_published=True)
    model = make_model("deepsurv", as_published=True).fit(cohort.X, cohort.y)
    history = model.history_.to_frame()
    assert len(history) == 96
    assert history["chosen"].argmax() == history["concordance"].argmax()
    expected = baseline_hazard(cohort.time, cohort.event, model.predict(cohort.X), ties="breslow")
    np.testing.assert_array_equal(model.baseline_.values, expected.values)
