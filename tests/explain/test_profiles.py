import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.explain.support import (
    STAGE_EFFECTS,
    TIMES,
    compute_additive_risk,
    compute_interacting_risk,
    make_explainer,
    make_survival_function,
)
from yatsurv_core import Explainer


@pytest.mark.parametrize("variable", ["age", "stage", "treated"])
@pytest.mark.parametrize("name", ["yat", "forest"])
def test_ice_and_partial_dependence_equal_setting_the_column(sample, fitted, name, variable):
    X, y = sample
    model = fitted[name]
    explainer = Explainer(model, X, y, times=TIMES)
    ice = explainer.ice(variable, max_rows=None, grid_size=7)[variable]
    expected = np.stack(
        [model.predict_survival(X.assign(**{variable: value}), TIMES) for value in ice.values], axis=1
    )
    assert ice.values.isin(X[variable]).all()
    assert_allclose(ice.individual, expected, atol=1e-10)
    assert_allclose(
        explainer.partial_dependence(grid_size=7)[variable].curves, expected.mean(axis=0), atol=1e-10
    )
    assert_allclose(ice.centred().individual, expected - expected[:, :1], atol=1e-10)


def test_a_subgroup_and_chosen_values_are_used_and_labelled(sample, fitted):
    X, y = sample
    model = fitted["cox"]
    treated = X[X["treated"] == 1]
    profiles = Explainer(model, X, y).partial_dependence(
        ["age", "stage"], times=[1], rows=treated, values={"age": [70, 50]}
    )
    table = profiles.to_frame().set_index(["variable", "level"])["value"]
    assert len(table) == 5
    assert table["age", 70.0] == pytest.approx(model.predict_survival(treated.assign(age=70), [1]).mean())
    assert table["stage", "II"] == pytest.approx(
        model.predict_survival(treated.assign(stage="II"), [1]).mean()
    )


def test_ceteris_paribus_passes_through_the_patients_prediction(sample, fitted):
    X, y = sample
    model = fitted["yat"]
    patient = X[3:4].assign(age=120.5, noise=0.123)
    for variable, profile in Explainer(model, X, y).ceteris_paribus(patient, times=TIMES).items():
        is_patient_value = (profile.values == patient[variable].iloc[0]).to_numpy()
        assert_allclose(profile.curves[is_patient_value], model.predict_survival(patient, TIMES))


@pytest.mark.parametrize("name", ["yat", "forest"])
def test_a_pair_profile_equals_setting_both_columns(sample, fitted, name):
    X, y = sample
    model = fitted[name]
    table = Explainer(model, X, y).partial_dependence_pair("age", "stage", times=[1], grid_size=4).to_frame()
    assert len(table) == 12
    for row in table.itertuples():
        expected = model.predict_survival(X.assign(age=row.first_level, stage=row.second_level), [1]).mean()
        assert row.value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("variable", "effect", "tolerance"),
    [
        ("age", lambda age: np.sin(age / 8), 0.02),
        ("treated", lambda treated: -0.5 * treated, 1e-12),
        ("stage", lambda stage: stage.map(STAGE_EFFECTS), 1e-12),
    ],
)
def test_ale_recovers_a_known_additive_effect(variable, effect, tolerance):
    explainer = make_explainer(compute_additive_risk, 1000)
    profile = explainer.ale(variable, output="risk", grid_size=40)[variable]
    expected = effect(profile.values) - effect(explainer.X[variable]).mean()
    assert_allclose(profile.curves[:, 0], expected, atol=tolerance)
    assert_allclose(np.diff(profile.curves[:, 0]), np.diff(expected), atol=1e-12)


def test_ale_equals_a_loop_over_bins_and_excludes_missing_values(sample, fitted):
    X, y = sample
    model = fitted["yat"]
    profile = Explainer(model, X, y).ale("noise", times=TIMES, grid_size=6)["noise"]
    edges = profile.values.to_numpy()
    for bin_index, rows in X.groupby(pd.cut(X["noise"], edges, labels=False, include_lowest=True)):
        low, high = (
            model.predict_survival(rows.assign(noise=edges[int(bin_index) + end]), TIMES) for end in (0, 1)
        )
        assert_allclose(
            np.diff(profile.curves, axis=0)[int(bin_index)], (high - low).mean(axis=0), atol=1e-12
        )
    assert profile.rows == X["noise"].notna().sum()


def test_ale_orders_levels_by_the_similarity_of_their_patients(sample):
    X = sample[0].assign(ward=pd.qcut(sample[0]["age"], 4, labels=list("cadb")).astype(str))
    profile = Explainer(
        make_survival_function(compute_additive_risk), X[["ward", *sample[0]]], sample[1]
    ).ale("ward")["ward"]
    assert "".join(profile.values) in ("cadb", "bdac")


@pytest.mark.parametrize("pair", [("age", "marker"), ("age", "treated"), ("stage", "treated")])
def test_second_order_ale_is_zero_for_additive_effects(pair):
    assert_allclose(
        make_explainer(compute_additive_risk).ale_pair(*pair, output="risk").surface, 0, atol=1e-12
    )


def test_second_order_ale_recovers_a_product():
    explainer = make_explainer(compute_interacting_risk, 3000)
    pair = explainer.ale_pair("age", "treated", output="risk")
    means = explainer.X[["age", "treated"]].mean()
    expected = 0.03 * np.outer(pair.first.values - means["age"], pair.second.values - means["treated"])
    assert_allclose(pair.surface[:, :, 0], expected, atol=0.04)
    assert np.abs(expected).max() > 0.4
