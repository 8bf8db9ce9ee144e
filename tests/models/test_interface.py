"""One suite for every model."""

import pickle

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis

from tests.support import get_time_and_event, simulate
from yatsurv_core import CoxSurvival, InputError, KernelSurvivalSVM, YatSurvival, make_model, make_outcome
from yatsurv_core.metrics import concordance
from yatsurv_core.models.registry import MODEL_LABELS, get_model_name

X, Y, _ = simulate(300)
NEW_X, NEW_Y, NEW_RISK = simulate(400, seed=1)


@pytest.fixture(scope="module", params=[*MODEL_LABELS, "svm"])
def model(request):
    return (KernelSurvivalSVM(preprocess=True) if request.param == "svm" else make_model(request.param)).fit(
        X, Y
    )


def test_hooks_are_private():
    public_names = {name for name in dir(CoxSurvival) if not name.startswith("_")}
    extra_names = public_names - set(dir(CoxPHSurvivalAnalysis))
    methods = {name for name in extra_names if callable(getattr(CoxSurvival, name))}
    assert methods == {
        "encode",
        "for_cause",
        "forecast",
        "predict_cumulative_hazard",
        "predict_incidence",
        "predict_survival",
        "save",
        "set_fit_request",
        "set_score_request",
        "with_provenance",
    }


def test_ranks_new_patients_nearly_as_well_as_the_truth(model):
    overfits = get_model_name(model) in ("deepsurv", None) or getattr(model, "recipe", "") == "published"
    truth = concordance(*get_time_and_event(NEW_Y), NEW_RISK).value
    assert model.score(NEW_X, NEW_Y) > truth - (0.15 if overfits else 0.06)


def test_curves_fall_and_end_with_follow_up(model):
    times = np.linspace(0, Y["time"].max(), 30)
    survival = model.predict_survival(NEW_X, times)
    assert survival.shape == (400, 30)
    assert (survival[:, 0] == 1).all()
    assert (np.diff(survival) <= 1e-12).all()
    assert survival.min() >= 0
    assert_allclose(np.exp(-model.predict_cumulative_hazard(NEW_X, times)), survival, atol=1e-9)
    assert np.isnan(model.predict_survival(NEW_X, [times[-1] * 1.01])).all()


def test_step_functions_agree_with_arrays(model):
    times = model.unique_times_[[0, 1, 30, 90, -1]] + (
        0 if get_model_name(model) == "weibull" else np.array([1e-9, 0, 1e-6, 0, 0])
    )
    stepped = [curve(times) for curve in model.predict_survival_function(NEW_X[:3])]
    assert_allclose(stepped, model.predict_survival(NEW_X[:3], times))
    assert model.predict_cumulative_hazard_function(NEW_X[:3], return_array=True).shape == (
        3,
        len(model.unique_times_),
    )


def test_one_seed_gives_one_result(model):
    assert_array_equal(clone(model).fit(X, Y).predict(NEW_X), model.predict(NEW_X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(NEW_X), model.predict(NEW_X))


def test_a_prediction_depends_on_that_patient_alone(model):
    shuffled = NEW_X[NEW_X.columns[::-1]].assign(unused=1)
    assert_allclose(model.predict(shuffled.iloc[[7]]), model.predict(NEW_X)[[7]], atol=1e-9)


def test_bad_input_is_rejected(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    with pytest.raises(InputError, match="'age'"):
        model.predict(X.drop(columns="age"))
    with pytest.raises(InputError, match="'age'"):
        model.predict(X.assign(age="old"))
    with pytest.raises(InputError, match="No patient has an event"):
        clone(model).fit(X, make_outcome(Y["time"], np.zeros(len(Y))))
    with pytest.raises(InputError, match="299 rows"):
        clone(model).fit(X[1:], Y)


def test_collinear_constant_and_empty_columns_do_not_break_a_fit(model):
    def add_degenerate_columns(table):
        return table.assign(months=12 * table["age"], one=1.0, site="A", empty=np.nan)

    assert clone(model).fit(add_degenerate_columns(X), Y).score(add_degenerate_columns(NEW_X), NEW_Y) > 0.62


@pytest.mark.parametrize("name", ["coxnet", "yat"])
def test_one_outlier_does_not_erase_a_covariate(name):
    with_outlier = X.assign(age=X["age"].mask(X.index == 5, 65_000.0))
    model = make_model(name).fit(with_outlier, Y)
    assert model.score(NEW_X, NEW_Y) > make_model(name).fit(X, Y).score(NEW_X, NEW_Y) - 0.005
    assert "'age'" in model.notes_[0]
    assert name == "coxnet" or model.shift_pvalue(with_outlier)[5] < 0.01


@pytest.mark.parametrize("name", ["forest", "yat", "machines"])
@pytest.mark.parametrize("seed", [np.random.RandomState, np.random.default_rng])
def test_numpy_generators_serve_as_seeds(name, seed):
    first, second = (make_model(name, random_state=seed(1)).fit(X[:80], Y[:80]).predict(X) for _ in range(2))
    assert_array_equal(first, second)


def test_works_in_a_pipeline_and_a_grid_search():
    numbers = X[["age", "marker"]].to_numpy()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), YatSurvival()), {"yatsurvival__n_prototypes": [2, 6]}, cv=2
    )
    assert search.fit(numbers, Y).best_score_ > 0.62
    assert search.predict(numbers).shape == (300,)


@pytest.mark.parametrize("name", ["cox", "coxnet", "forest", "deepsurv", "yat", "yat-published"])
def test_six_patients_still_fit(name):
    table = pd.DataFrame({"age": [50.0, 60, 70, 65, 55, 80], "sex": list("mfmfmf")})
    model = make_model(name).fit(table, make_outcome([5, 4, 0, 3, 6, 1], [0, 1, 1, 0, 0, 1]))
    assert np.isfinite(model.predict_survival(table, [0, 2])).all()


@pytest.mark.parametrize(
    "library", [polars.from_pandas, pyarrow.Table.from_pandas, lambda X: polars.from_pandas(X).lazy()]
)
def test_any_data_frame_is_matched_by_name(model, library):
    assert_allclose(model.predict(library(NEW_X[NEW_X.columns[::-1]])), model.predict(NEW_X), atol=1e-9)


def test_a_polars_frame_and_a_sparse_matrix_can_be_fitted():
    numbers = X[["age", "treated"]]
    cox = make_model("cox")
    expected = clone(cox).fit(numbers, Y).predict(numbers)
    assert_allclose(
        clone(cox).fit(polars.from_pandas(numbers), Y).predict(numbers[["treated", "age"]]), expected
    )
    assert_allclose(clone(cox).fit(csr_array(numbers), Y).predict(csr_array(numbers)), expected)


def test_a_category_with_no_known_level_is_rejected(model):
    with pytest.raises(InputError, match="No value of 'stage'.*I, II, III"):
        model.predict(NEW_X.assign(stage="stage " + NEW_X["stage"]))


def test_a_category_too_large_for_memory_is_rejected_by_name():
    table = pd.DataFrame(
        {"age": np.arange(100_000.0), "ward": (np.arange(100_000) % 3000).astype(str).astype(object) + "w"}
    )
    with pytest.raises(InputError, match="Drop 'ward'"):
        make_model("cox").fit(table, make_outcome(table["age"], np.ones(100_000)))
