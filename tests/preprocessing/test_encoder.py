from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.support import simulate
from yatsurv_core import InputError
from yatsurv_core.preprocessing.encoder import fit_encoder

X = simulate(500)[0]
SCALINGS = pytest.mark.parametrize("scaling", ["zscore", "power"])


@SCALINGS
def test_decoding_returns_the_original_with_missing_values_imputed_from_training(scaling):
    encoder = fit_encoder(X[:300], scaling)
    decoded = encoder.inverse_transform(encoder.transform(X))
    expected = X.fillna({"noise": X["noise"][:300].median()})
    pd.testing.assert_frame_equal(decoded.astype({"stage": object}), expected, check_dtype=False, rtol=1e-9)
    assert set(decoded["treated"]) == {0, 1}


@SCALINGS
def test_units_do_not_matter(scaling):
    rescaled = X.assign(age=X["age"] * 365.25 + 3, marker=X["marker"] / 1e6)
    assert_allclose(
        fit_encoder(rescaled, scaling).transform(rescaled), fit_encoder(X, scaling).transform(X), atol=1e-9
    )


def test_the_power_is_scipys_maximum_likelihood():
    variable = fit_encoder(X[["marker"]], "power").variables[0]
    z_scores = stats.zscore(X["marker"])
    assert variable.power == pytest.approx(stats.yeojohnson_normmax(z_scores), abs=0.1)
    assert_allclose(
        variable.encode(X["marker"])[:, 0], stats.zscore(stats.yeojohnson(z_scores, variable.power))
    )


def test_levels_match_whatever_their_spelling_and_unseen_ones_are_reported():
    encoder = fit_encoder(
        pd.DataFrame({"sex": ["Male", "Female", "Female"], "grade": pd.Categorical([1, 2, 3])}), "power"
    )
    clean = pd.DataFrame({"sex": ["Male", "Female", "Female"], "grade": [1, 2, 3]})
    typed = pd.DataFrame({"sex": [" male", None, "other"], "grade": ["1", 2.0, "3.0"]})
    assert_array_equal(encoder.transform(typed), encoder.transform(clean))
    assert encoder.flag_unseen(typed)["sex"].tolist() == [False, False, True]


@pytest.mark.parametrize("spelling", [Decimal, str])
def test_measurements_held_as_objects_are_numbers(spelling):
    objects = X[["age"]].map(repr).map(spelling)
    assert_allclose(
        fit_encoder(objects, "power").transform(objects), fit_encoder(X[["age"]], "power").transform(X)
    )


def test_a_spelling_that_fits_several_levels_is_unseen():
    encoder = fit_encoder(pd.DataFrame({"genotype": ["AA", "Aa", "aa"]}), "power")
    assert encoder.flag_unseen(pd.DataFrame({"genotype": ["Aa", "aA"]}))["genotype"].tolist() == [False, True]


def test_nullable_columns_are_read():
    table = pd.DataFrame(
        {"n": [1, None, 3], "flag": [True, None, False], "word": ["a", None, "b"]}
    ).convert_dtypes()
    assert np.isfinite(fit_encoder(table, "power").transform(table)).all()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"seen": pd.date_range("2020", periods=3)}), "'seen'.*number"),
        (pd.DataFrame({"ratio": [1, np.inf]}), "'ratio'.*infinite"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' appears twice"),
        (pd.DataFrame({"name": [f"patient {n}" for n in range(6000)]}), "5,000.*'name'"),
        (pd.DataFrame(index=range(3)), "at least one"),
    ],
)
def test_unusable_columns_are_named(table, message):
    with pytest.raises(InputError, match=message):
        fit_encoder(table, "power")
