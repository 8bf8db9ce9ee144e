"""Properties that every explanation method must have."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.explain.support import compute_interacting_risk, make_explainer
from tests.support import simulate
from yatsurv_core import CoxSurvival, Explainer, InputError
from yatsurv_core.explain import performance
from yatsurv_core.models import prediction_functions

CALLS = {
    "performance": lambda explainer, **options: explainer.performance(n_bootstrap=0, **options),
    "importance": lambda explainer, **options: explainer.importance(n_rounds=2, **options),
    "partial_dependence": lambda explainer, **options: explainer.partial_dependence(grid_size=4, **options),
    "ice": lambda explainer, **options: explainer.ice(grid_size=4, max_rows=9, **options),
    "ale": lambda explainer, **options: explainer.ale(**options),
    "pair": lambda explainer, **options: explainer.partial_dependence_pair(
        *explainer.variables[:2], grid_size=3, **options
    ),
    "ale_pair": lambda explainer, **options: explainer.ale_pair(*explainer.variables[:2], **options),
    "ceteris_paribus": lambda explainer, **options: explainer.ceteris_paribus(explainer.X[:1], **options),
    "survshap": lambda explainer, **options: explainer.survshap(explainer.X[:2], background=20, **options),
    "sampled": lambda explainer, **options: explainer.survshap(
        explainer.X[:2], background=20, method="sampled", n_orderings=9, **options
    ),
    "survlime": lambda explainer, **options: explainer.survlime(explainer.X[:1], **options),
    "residuals": lambda explainer, **options: explainer.residuals(**options),
}


def test_a_variable_that_the_model_ignores_gets_zero_everywhere():
    explainer = make_explainer(compute_interacting_risk)
    patient = explainer.X.dropna()[:1]
    for loss in ("brier", "auc", "concordance"):
        assert not explainer.importance("noise", loss=loss).values.any()
    for method in ("exact", "sampled"):
        assert not explainer.survshap(patient, method=method).values[0, -1].any()
    assert not explainer.ale()["noise"].curves.any()
    assert not explainer.ale_pair("age", "noise").surface.any()
    for profiles in (explainer.partial_dependence(), explainer.ice(), explainer.ceteris_paribus(patient)):
        assert not profiles["noise"].centred().curves.any()
    surrogate = explainer.survlime(patient)
    assert surrogate.coefficients["noise"] == surrogate.effects["noise"] == 0
    assert surrogate.fidelity < 1


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_result_is_reproducible_and_picklable_reports_progress_and_does_not_mutate_x(sample, fitted, call):
    X = sample[0].copy()
    steps = []
    explainer = Explainer(fitted["yat"], X, sample[1])
    first = call(explainer, progress=lambda done, total: steps.append(done / total))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(first)).to_frame(), call(explainer).to_frame())
    assert steps == sorted(steps)
    assert steps[-1] == 1
    pd.testing.assert_frame_equal(X, sample[0])


@pytest.mark.parametrize("name", [name for name in CALLS if name != "sampled"])
def test_results_do_not_depend_on_the_batch_size(sample, fitted, monkeypatch, name):
    explainer = Explainer(fitted["cox"], *sample, times=[0.2, 0.5, 1.0])
    expected = CALLS[name](explainer).to_frame()
    monkeypatch.setattr(prediction_functions.PredictionFunction, "get_batch_size", lambda self, columns: 17)
    monkeypatch.setattr(performance, "EXTERNAL_BATCH_ELEMENTS", 300)
    pd.testing.assert_frame_equal(CALLS[name](explainer).to_frame(), expected, atol=1e-10)


@pytest.mark.parametrize("name", CALLS)
def test_unusual_column_types_get_the_same_explanation_from_a_model_and_from_its_function(name):
    X, y, _ = simulate(40)
    X = X.assign(
        empty=np.nan,
        constant="same",
        counts=pd.array([None, *range(39)], dtype="Int64"),
        flags=pd.array([True, None, False, True] * 10, dtype="boolean"),
        words=pd.array(["a", None, "b", "c"] * 10, dtype="string"),
        many=[f"level {row}" for row in range(40)],
    ).rename(columns={"age": 0, "marker": "time", "stage": "value"})
    X.index = ["duplicate"] * 40
    model = CoxSurvival(ridge=5.0).fit(X, y)
    from_model = CALLS[name](Explainer(model, X, y, times=[0.5])).to_frame()
    from_function = CALLS[name](
        Explainer(model.predict_survival, X, y, times=[0.5], risk=model.predict)
    ).to_frame()
    assert_allclose(from_function.select_dtypes(float), from_model.select_dtypes(float), atol=1e-8)
    assert len(from_model)
    assert from_model.iloc[:, -1].notna().any()


def test_memory_stays_bounded_with_a_hundred_variables(sample):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 100))).add_prefix("x")
    explainer = Explainer(CoxSurvival(ridge=10.0).fit(X, sample[1]), X, sample[1])
    tracemalloc.start()
    explainer.survshap(X[:1], background=X, n_orderings=3000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6, "all the permutations in one batch would take 240 MB"
    with pytest.raises(InputError, match="Lower max_rows"):
        explainer.ice(max_rows=None)
