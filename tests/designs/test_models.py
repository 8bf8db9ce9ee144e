"""Models under each study design."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis

from tests.designs.truth import DESIGNS, simulate_design
from yatsurv_core import (
    CoxSurvival,
    Explainer,
    InputError,
    assess_calibration,
    hazard_ratios,
    load_cohort,
    load_model,
    make_model,
    make_outcome,
    predict_patients,
    run_trial,
    subgroup_calibration,
    updated,
    validate,
    validation_report,
)
from yatsurv_core.metrics import score
from yatsurv_core.models.predictors import fit_any
from yatsurv_core.trial.splits import split_rows

ALL_DESIGN_MODELS = ["cox", "cox-spline", "yat", "deepsurv"]
TIMES = np.array([0.3, 1.0, 1.6])


@pytest.mark.parametrize("name", ALL_DESIGN_MODELS)
@pytest.mark.parametrize("designs", [*[(design,) for design in DESIGNS[:4]], DESIGNS], ids="+".join)
def test_probabilities_are_calibrated_and_ignoring_the_design_is_not(name, designs):
    cohort, truth = simulate_design(*designs, patients=6000)
    errors = [
        np.abs(make_model(name).fit(cohort.X, y).predict_incidence(cohort.X, TIMES) - truth(TIMES)).mean()
        for y in (cohort.y, make_outcome(cohort.time, cohort.event))
    ]
    assert errors[0] < 0.035
    assert errors[1] > 0.05


@pytest.fixture(scope="module")
def all_design_cohort():
    return simulate_design(*DESIGNS, patients=5000)[0]


@pytest.mark.parametrize("name", ALL_DESIGN_MODELS)
def test_every_entry_point_takes_all_five_at_once(name, all_design_cohort, tmp_path):
    make_model(name).fit(all_design_cohort.X, all_design_cohort.y).with_provenance(all_design_cohort).save(
        tmp_path / "m.yatsurv"
    )
    model = load_model(tmp_path / "m.yatsurv")
    (other, _) = simulate_design(*DESIGNS, seed=1)
    total = model.predict_survival(other.X, TIMES, given=0.2)
    total += sum(model.predict_incidence(other.X, TIMES, cause=cause, given=0.2) for cause in (1, 2))
    assert_allclose(total, 1, atol=1e-9)
    result = validate(model, other, 0.8, threshold=0.2, refit_cox=True, n_bootstrap=40)
    assert result.metrics["observed_expected"].value == pytest.approx(1, abs=0.15)
    assert all(estimate.low < estimate.high for estimate in result.metrics.values())
    assert "Aalen-Johansen" in validation_report(result, model, other)
    calibration = assess_calibration(model, other)
    assert calibration.thirds.gap < 0.05
    assert "does not allow for" in calibration.distribution.reason
    explainer = Explainer(model, other.X, other.y, times=TIMES[:2])
    shap = explainer.survshap(explainer.X[:1], background=20)
    assert shap.output == "incidence"
    assert list(shap.patients) == ["age", "marker", "centre", "entry"]
    assert_allclose(shap.values.sum(axis=1), shap.predictions - shap.baseline, atol=1e-9)
    assert explainer.importance(["age"], n_rounds=2, max_rows=600).summary()["importance"].item() > 0
    assert (
        abs(
            other.outcome.compute_mean(
                Explainer(model, other.X, other.y, times=[1e-3]).residuals().martingale
            )
        )
        < 0.05
    )
    assert (
        run_trial(all_design_cohort, [name], seeds=1, n_bootstrap=20, n_jobs=1).estimate(name, "auc").value
        > 0.6
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_a_model_that_does_not_support_a_design_is_left_out_with_its_reason(design):
    cohort = simulate_design(design, patients=300)[0]
    trial = run_trial(
        cohort, {"machines": "machines", "mine": CoxPHSurvivalAnalysis()}, seeds=1, n_bootstrap=0, n_jobs=1
    )
    for model, supported in (("machines", ["competing"]), ("mine", ["competing", "cluster"])):
        if design in supported:
            assert np.isfinite(trial.estimate(model).value)
        else:
            assert "does not support" in trial.estimate(model).reason
    assert not trial.failures


def test_an_external_model_is_fitted_per_cause_by_the_same_code():
    cohort = simulate_design("competing", patients=400)[0]
    external_incidence = fit_any(CoxPHSurvivalAnalysis(), cohort).forecast(cohort.X, TIMES).event_risk()
    assert_allclose(
        external_incidence,
        CoxSurvival().fit(cohort.X, cohort.y).predict_incidence(cohort.X, TIMES),
        atol=1e-3,
    )


def test_survival_given_the_time_already_survived_is_a_ratio_for_any_model():
    cohort = simulate_design(patients=300)[0]
    for name in ("cox", "forest"):
        model = make_model(name).fit(cohort.X, cohort.y)
        start = np.linspace(0, 0.25, 300)
        expected = (
            model.predict_survival(cohort.X, TIMES)
            / np.diag(model.predict_survival(cohort.X, start))[:, None]
        )
        assert_allclose(model.predict_survival(cohort.X, TIMES, given=start), expected, atol=1e-6)


@pytest.mark.parametrize("designs", [(), ("competing",), ("entry", "strata")], ids=str)
def test_under_breslow_ties_whole_weights_give_the_estimates_of_repeated_rows(designs):
    cohort = simulate_design(*designs, patients=400)[0]
    counts = 1 + np.arange(400) % 3
    counts = counts[: len(cohort)]
    weighted = replace(cohort, y=cohort.outcome.with_design(weight=counts).to_array())
    repeated = cohort.subset(np.repeat(np.arange(len(cohort)), counts))
    models = [CoxSurvival(ties="breslow").fit(sample.X, sample.y) for sample in (weighted, repeated)]
    models.append(CoxSurvival(ties="breslow").fit(cohort.X, cohort.y, sample_weight=counts))
    for model in models[1:]:
        assert_allclose(
            model.predict_incidence(cohort.X, TIMES), models[0].predict_incidence(cohort.X, TIMES), atol=1e-8
        )
    # The calibration slope and curve use Efron's ties, which repeated rows add to.
    metrics = ["concordance", "mean_auc", "integrated_brier", "harrell_c", "uno_c", "auc", "brier"]
    metrics += ["scaled_brier", "observed_expected", "net_benefit"]
    draws = [
        score(
            sample.outcome, {"": models[0].forecast(sample.X, TIMES[:2], sample.outcome.entry)}, metrics
        ).draws
        for sample in (weighted, repeated)
    ]
    assert_allclose(*(np.vstack(list(model_draws.values())) for model_draws in draws), atol=1e-9)


def test_the_scale_of_weights_does_not_change_a_penalised_fit():
    cohort = simulate_design(patients=200)[0]
    weights = 1 + np.arange(200) % 3
    first, second = (CoxSurvival(ridge=30).fit(cohort.X, cohort.y, scale * weights) for scale in (1, 17))
    assert_allclose(first.predict_survival(cohort.X, TIMES), second.predict_survival(cohort.X, TIMES))


def test_clusters_stay_whole_in_splits_folds_and_resamples():
    outcome = simulate_design("cluster", patients=300)[0].outcome
    train, test = split_rows(outcome, 3)
    assert not set(outcome.cluster[train]) & set(outcome.cluster[test])
    assert len(test) == 180
    generator = np.random.default_rng(0)
    for per_row in (
        outcome.assign_folds(5, generator),
        np.bincount(outcome.draw_bootstrap_rows(generator), minlength=600),
    ):
        assert (per_row[::2] == per_row[1::2]).all()


def test_doubling_every_row_within_a_cluster_narrows_no_interval():
    once, twice = (simulate_design(*designs, patients=300)[0] for designs in ((), ("cluster",)))
    model = CoxSurvival().fit(once.X, once.y)
    first, second = (validate(model, cohort, 1, n_bootstrap=100).metrics["auc"] for cohort in (once, twice))
    assert (second.low, second.high) == pytest.approx((first.low, first.high))
    assert_allclose(hazard_ratios(twice).errors, hazard_ratios(once).errors, rtol=0.2)


def test_clusters_stop_a_forest_from_winning_by_memory():
    cohort = simulate_design("cluster", patients=150)[0]
    forest = {"forest": make_model("forest", n_trees=30, min_leaf=2)}
    whole, split = (
        run_trial(replace(cohort, y=y), forest, seeds=2, n_bootstrap=0, n_jobs=1).estimate("forest").value
        for y in (cohort.y, make_outcome(cohort.time, cohort.event))
    )
    assert whole < 0.72 < split


def test_an_unseen_stratum_is_rejected_by_name():
    cohort = simulate_design("strata", patients=200)[0]
    with pytest.raises(InputError, match="stratum 'east' of 'centre'"):
        CoxSurvival().fit(cohort.X, cohort.y).predict_survival(cohort.X[:1].assign(centre="east"), [1])


def test_an_update_is_described_for_the_selected_cause(tmp_path):
    cohort = simulate_design("competing", patients=400)[0]
    new = cohort.subset(slice(200, None))
    model = updated(CoxSurvival().fit(cohort.X[:200], cohort.y[:200]), new, slope=True)
    model.for_cause(2).save(tmp_path / "second")
    (update,) = load_model(tmp_path / "second").provenance_.updates
    slope = (
        model.cause_models_[2].coef_[0]
        / CoxSurvival().fit(cohort.X[:200], cohort.y[:200]).cause_models_[2].coef_[0]
    )
    assert str(update).endswith(f"{new.name}, after the log-risk was multiplied by {slope:.3f}.")


def test_flchain_by_cause_of_death():
    cohort = load_cohort("flchain-causes")
    assert cohort.causes == ("circulatory death", "cancer death", "other death")
    assert "chapter" not in cohort.X
    assert (cohort.outcome.cause > 0).sum() == load_cohort("flchain").event.sum()
    model = CoxSurvival().fit(cohort.X, cohort.y).with_provenance(cohort)
    cancer = validate(model.for_cause(2), cohort.for_cause(2), 3650, n_bootstrap=0)
    assert cancer.causes[0] == "cancer death"
    assert cancer.overlap == "all"
    assert cancer.expected == pytest.approx(cancer.observed, abs=0.003)


def test_a_pipeline_and_a_table_of_predictions_are_scored_by_their_incidence():
    # Few enough events that the pipeline's steps are not thinned.
    cohort = simulate_design("competing", patients=250)[0]
    numbers = cohort.X.select_dtypes("number")
    model = CoxSurvival().fit(numbers, cohort.y)
    scaler = make_column_transformer((StandardScaler(), make_column_selector(dtype_include="number")))
    table = predict_patients(model, numbers, [1.0, 99.0]).table
    for candidate in (
        make_pipeline(scaler, CoxSurvival()).fit(cohort.X, cohort.y),
        table,
        table.iloc[:, ::-1],
    ):
        expected = validate(candidate, cohort, 1.0, n_bootstrap=0).expected
        assert expected == pytest.approx(model.predict_incidence(numbers, [1.0]).mean())


def test_patients_of_weight_0_count_as_absent():
    plain = load_cohort("gbsg2")
    weight = np.where(np.arange(len(plain)) % 10, 1.5, 0)
    y = make_outcome(plain.time, plain.event, weight=weight, strata=plain.X["tumour_grade"])
    cohort = replace(plain, y=y)
    model = CoxSurvival().fit(cohort.X, cohort.y)
    assert validate(model, cohort, 1000, n_bootstrap=0).overlap == "all"
    assert_allclose(
        updated(model, cohort).predict_survival(cohort.X, [1000]), model.predict_survival(cohort.X, [1000])
    )


def test_a_level_of_weight_0_is_no_subgroup_and_no_reference():
    plain = load_cohort("gbsg2")
    has_weight = (plain.X["tumour_grade"] != "I").to_numpy()
    cohort = replace(plain, y=make_outcome(plain.time, plain.event, weight=has_weight))
    model = CoxSurvival().fit(cohort.X, cohort.y)
    assert subgroup_calibration(model, cohort, "tumour_grade").groups.groups == ("II", "III")
    result = validate(model, cohort, 1000, subgroups="tumour_grade", n_bootstrap=0)
    assert [subgroup.group for subgroup in result.subgroups] == ["II", "III"]
    ratios = hazard_ratios(cohort)
    without = hazard_ratios(plain.subset(has_weight))
    assert "III vs II" in ratios.contrasts
    assert_allclose(ratios.coefficients, without.coefficients)


def test_a_pipeline_that_ends_in_a_stratified_model_is_ranked_by_its_curves():
    cohort = simulate_design("strata", patients=400)[0]
    pipeline = make_pipeline(FunctionTransformer(), CoxSurvival()).fit(cohort.X, cohort.y)
    wrapped, bare = (validate(model, cohort, 0.3, n_bootstrap=0) for model in (pipeline, pipeline[-1]))
    assert wrapped.metrics["auc"].value == pytest.approx(bare.metrics["auc"].value)
    assert assess_calibration(pipeline, cohort).thirds.gap < 0.05


def test_predictions_may_be_empty_at_a_time_that_is_not_asked_for():
    cohort = simulate_design("entry", patients=300)[0]
    model = CoxSurvival().fit(cohort.X, cohort.y)
    X = cohort.X.assign(entry=cohort.outcome.entry)
    table = predict_patients(model, X, [1.0, cohort.time.max() - 0.5]).table
    assert 0 < (table["past_follow_up"] != "").mean() < 1
    from_table, from_model = (validate(candidate, cohort, 1.0, n_bootstrap=0) for candidate in (table, model))
    assert from_table.expected == pytest.approx(from_model.expected)
