import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.models.yat.test_estimator import simulate_outcomes
from yatsurv_core import CoxSurvival, Explainer, InputError, YatSurvival, read_cohort
from yatsurv_core.explain.shapley import select_column_sums
from yatsurv_core.preprocessing.encoder import fit_encoder

GENERATOR = np.random.default_rng(0)
X = pd.DataFrame(GENERATOR.normal(size=(120, 130))).add_prefix("g").assign(site=np.resize(list("abc"), 120))
y = simulate_outcomes((X["g3"] - X["g120"]).to_numpy())
TIMES = [0.3, 1]
SAMPLING_OPTIONS = {"background": 3, "n_orderings": 1}


@pytest.mark.parametrize("model", [YatSurvival(6), CoxSurvival(ridge=50)], ids=["yat", "cox"])
def test_column_sums_give_the_same_shapley_values_as_complete_rows(model):
    native = Explainer(model.fit(X, y), X, y, times=TIMES)
    # A function has no column sums, so it is predicted on complete rows, with the same permutations.
    wrapped = Explainer(model.predict_survival, X, y, times=TIMES, risk=model.predict)
    for output in native.outputs:
        assert select_column_sums(native, native.make_prediction_function(None, output)[1])
        actual = native.survshap(X[:1], output=output, **SAMPLING_OPTIONS)
        expected = wrapped.survshap(X[:1], output=output, **SAMPLING_OPTIONS)
        assert_allclose(actual.values, expected.values, atol=1e-9)


def test_each_row_of_a_wide_prototype_table_is_the_shapley_values_of_its_term():
    model = YatSurvival(6).fit(X, y)
    table = Explainer(model, X, y, times=TIMES).prototype_table(X[:1], **SAMPLING_OPTIONS)
    for prototype, actual in enumerate(table.values.to_numpy()):

        def predict_term(rows, prototype=prototype):
            return model.contributions(rows).iloc[:, prototype].to_numpy()

        explainer = Explainer(model.predict_survival, X, y, times=TIMES, risk=predict_term)
        expected = explainer.survshap(X[:1], output="risk", **SAMPLING_OPTIONS)
        assert_allclose(actual, expected.values.ravel(), atol=1e-9)


@pytest.mark.parametrize("is_native", [True, False])
def test_survlime_keeps_the_variables_that_matter_and_their_true_coefficients(is_native):
    cox = CoxSurvival(ridge=50).fit(X, y)
    model = cox if is_native else lambda rows, times: cox.predict_survival(rows, times)
    result = Explainer(model, X, y, times=TIMES).survlime(X[:1].assign(g3=2.0, g120=-2.0))
    assert len(result.effects) == 100
    assert "100 of 131" in result.notes[-1]
    assert_allclose(result.coefficients[["g3", "g120"]], cox.coefficients_[["g3", "g120"]], rtol=1e-5)


def test_a_table_is_encoded_identically_as_a_whole_and_column_by_column():
    table = X.iloc[:, -6:].assign(g129=np.exp(X["g129"]).mask(X["g0"] > 1), flag=X["g1"].gt(0) * 1, same=1.0)
    table.loc[0, "g128"] = 1e6
    encoder = fit_encoder(table, "power")
    assert_array_equal(
        encoder.transform(table),
        np.hstack([variable.encode(table[variable.name]) for variable in encoder.variables]),
    )


def test_few_rows_may_have_more_columns_in_a_model_that_supports_wide_tables():
    table = pd.DataFrame(GENERATOR.normal(size=(12, 6100))).add_prefix("g")
    cohort = read_cohort(
        table.assign(t=np.arange(1.0, 13), e=np.resize([1, 1, 0], 12)), time="t", event="e", keep=list(table)
    )
    assert fit_encoder(cohort.X, "zscore", wide=True).width == 6100
    with pytest.raises(InputError, match="Yat and Coxnet models take 25,000"):
        CoxSurvival().fit(cohort.X, cohort.y)
