import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

from tests.designs.truth import simulate_design
from tests.models.yat.test_estimator import simulate_outcomes
from tests.support import get_shared_path, simulate
from yatsurv_core import Cohort, CoxSurvival, InputError, YatSurvival, make_model, read_cohort, twin_fidelity
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.predictors.fitting import can_refit
from yatsurv_core.models.state import serialize_model
from yatsurv_core.survival import fit_cox_slope

X, y, RISK = simulate(1500)
TEST = Cohort("test", X[700:], y[700:])


def compute_true_risk(rows):
    return (
        0.07 * rows["age"]
        + 0.4 * np.log(rows["marker"])
        + 0.8 * (rows["stage"] == "III")
        - 0.5 * rows["treated"]
    )


@pytest.mark.parametrize(
    ("teacher", "min_r_squared"),
    [
        ("coxnet", 0.96),
        (make_model("forest", n_trees=40, min_leaf=8), 0.85),
        (lambda rows: 100 * compute_true_risk(rows), 0.96),
        (lambda rows: np.exp(2 * compute_true_risk(rows)), 0.95),
        (pd.Series(RISK, X.index), 0.95),
    ],
    ids=["coxnet", "forest", "a multiple of the log-hazard", "a skewed score", "predictions"],
)
def test_a_twin_follows_any_teacher_on_the_log_hazard_scale(teacher, min_r_squared):
    twin = YatSurvival(teacher=teacher).fit(X[:700], y[:700])
    fidelity = twin_fidelity(twin, TEST, n_bootstrap=50)
    teacher_risk = twin.teacher_.predict_log_risk(TEST.X)
    twin_risk = twin.predict(TEST.X)
    assert fidelity.r_squared.value > min_r_squared
    assert fidelity.r_squared.value == pytest.approx(
        1 - np.var(twin_risk - teacher_risk) / np.var(teacher_risk)
    )
    assert fidelity.twin["concordance"].value == pytest.approx(twin.score(TEST.X, TEST.y))
    assert fidelity.change["concordance"].value > -0.01
    # A function or a column does not record the patients on whom it was developed.
    records_patients = isinstance(twin.teacher, str) or can_refit(twin.teacher)
    assert fidelity.held_out == records_patients
    assert fidelity.overlap_unknown != records_patients
    assert 0.8 < fit_cox_slope(twin_risk, TEST.outcome) < 1.4
    loaded = deserialize_model(serialize_model(twin))
    np.testing.assert_array_equal(loaded.predict(TEST.X), twin_risk)
    assert len(loaded.teacher) < 30


def test_a_twin_of_xgboost():
    boosted = pytest.importorskip("xgboost").XGBRegressor(
        objective="survival:cox", max_depth=2, learning_rate=0.05, n_jobs=1
    )
    twin = YatSurvival(teacher=boosted).fit(X[:700], y[:700])
    assert twin_fidelity(twin, TEST, n_bootstrap=0).r_squared.value > 0.9
    with pytest.raises(InputError, match="teacher <XGBRegressor> is gone"):
        deserialize_model(serialize_model(twin)).fit(X, y)


def test_a_frozen_teacher_is_not_refitted_and_is_distilled_only_for_its_own_cause():
    cohort = simulate_design("competing", patients=1000)[0]
    reversed_model = CoxSurvival().fit(cohort.X.assign(age=-cohort.X["age"]), cohort.y)
    twin, refitted = (
        YatSurvival(teacher=teacher).fit(cohort.X, cohort.y)
        for teacher in (FrozenEstimator(reversed_model), reversed_model)
    )

    def compute_correlation(first, second):
        return np.corrcoef(first.predict(cohort.X), second.predict(cohort.X))[0, 1]

    assert (
        compute_correlation(twin, reversed_model) > 0.97 > 0.8 > compute_correlation(refitted, reversed_model)
    )
    assert compute_correlation(twin.for_cause(2), refitted.for_cause(2)) > 0.85
    assert not twin_fidelity(twin, cohort, n_bootstrap=0).held_out


def test_a_teacher_with_one_score_for_everyone_gives_a_flat_model():
    assert not YatSurvival(teacher=lambda rows: np.ones(len(rows))).fit(X[:99], y[:99]).predict(X).any()


@pytest.mark.parametrize("teacher", [None, "coxnet"])
def test_a_rare_flag_with_a_large_effect_is_kept(teacher):
    cohort = read_cohort(get_shared_path("cases/rare_flag.csv"), time="days", event="died", keep=["flag"])
    model = YatSurvival(teacher=teacher).fit(cohort.X, cohort.y)
    non_carriers = cohort.X[5:]
    carriers = non_carriers.assign(flag=cohort.X["flag"].iloc[0])
    assert np.exp(np.median(model.predict(carriers) - model.predict(non_carriers))) > 5


@pytest.mark.parametrize(("ratio", "low", "high"), [(1, 0.5, 2), (15, 4, 40)])
def test_a_rare_level_gets_an_effect_only_if_it_has_one(ratio, low, high):
    table = X.assign(site=np.where(X.index < 10, "rare", np.resize(["a", "b", "c"], len(X))))
    model = YatSurvival().fit(table, simulate_outcomes(RISK + np.log(ratio) * (X.index < 10)))
    assert (
        low
        < np.exp(np.median(model.predict(table.assign(site="rare")) - model.predict(table.assign(site="a"))))
        < high
    )


def test_a_prototypes_own_score_is_near_its_teachers_and_no_spike():
    twin = YatSurvival(teacher="coxnet").fit(X, y)
    errors = [twin.predict(rows) - twin.teacher_.predict_log_risk(rows) for rows in (twin.prototypes_, X)]
    assert np.abs(errors[0] - errors[1].mean()).mean() < 0.3


def test_counts_are_whole_numbers():
    table = X.assign(nodes=np.random.default_rng(0).negative_binomial(1, 0.2, len(X)), age=X["age"].round())
    prototypes = (
        YatSurvival().fit(table, simulate_outcomes(RISK + 0.1 * table["nodes"].to_numpy())).prototypes_
    )
    assert (prototypes[["nodes", "age"]] % 1 == 0).all(axis=None)
    assert prototypes["nodes"].nunique() > 3


def test_relevance_ranks_the_variables():
    relevance = YatSurvival().fit(X, y).relevance_
    assert relevance.index[[0, -1]].tolist() == ["age", "noise"]
    assert relevance.sum() == pytest.approx(1)


@pytest.mark.parametrize("signal", ["a few columns", "many columns"])
def test_a_wide_table_is_learned_without_overconfidence(signal):
    generator = np.random.default_rng(0)
    wide = generator.normal(size=(800, 1000))
    risk = generator.normal(size=800)
    if signal == "many columns":
        wide[:, :200] += 0.4 * risk[:, None]
    else:
        risk = 0.8 * wide[:, :3].sum(axis=1)
    outcome = simulate_outcomes(risk)
    held_out = Cohort("wide", wide[200:], outcome[200:])
    model = YatSurvival().fit(wide[:200], outcome[:200])
    assert np.corrcoef(model.predict(held_out.X), risk[200:])[0, 1] > 0.8
    assert 0.7 < fit_cox_slope(model.predict(held_out.X), held_out.outcome) < 1.5
    assert (model.relevance_.index[:3] < (200 if signal == "many columns" else 3)).all()
