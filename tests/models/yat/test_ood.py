import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from tests.support import simulate
from yatsurv_core import YatSurvival
from yatsurv_core.exceptions import InputError
from yatsurv_core.models.yat.gaussian_mixture import fit_mixture


@pytest.fixture(scope="module")
def cohort():
    return simulate(2600)[:2]


@pytest.fixture(scope="module")
def model(cohort):
    return YatSurvival().fit(cohort[0][:600], cohort[1][:600])


@pytest.fixture
def patient():
    return pd.DataFrame({"age": [60.0], "marker": [1.0], "stage": ["II"], "treated": [1], "noise": [0.0]})


def compute_reference_log_density(rows, clusters, points):
    """Compute the mixture's log density, one cluster at a time."""
    patients, columns = rows.shape
    shrinkage = patients / (patients + columns) if columns <= 128 else 0
    log_densities = []
    for members in (rows[clusters == index] for index in np.unique(clusters)):
        overall = np.cov(rows.T, ddof=0) * np.maximum(shrinkage, np.eye(columns))
        local = np.cov(members.T, ddof=0) * np.maximum(shrinkage > 0, np.eye(columns))
        covariance = (len(members) * local + 15 * overall) / (len(members) + 15) + 0.01 * np.eye(columns)
        log_densities.append(
            np.log(len(members) / patients)
            + multivariate_normal(members.mean(axis=0), covariance).logpdf(points)
        )
    return logsumexp(log_densities, axis=0)


@pytest.mark.parametrize("columns", [4, 130])
def test_scores_and_cross_fitted_scores_match_refitting_each_fold(columns):
    generator = np.random.default_rng(0)
    clusters = np.repeat([0, 1, 2], 60)
    fold = np.arange(180) % 5
    rows = generator.normal(size=(180, columns)).cumsum(axis=1) + clusters[:, None]
    mixture, cross_fitted = fit_mixture(rows, clusters)
    offset = mixture.score_rows(rows) + compute_reference_log_density(rows, clusters, rows)
    assert offset == pytest.approx(offset[0])
    for is_held_out in (fold == index for index in range(5)):
        expected = offset[0] - compute_reference_log_density(
            rows[~is_held_out], clusters[~is_held_out], rows[is_held_out]
        )
        assert cross_fitted[is_held_out] == pytest.approx(expected)


@pytest.mark.parametrize("columns", [4, 130])
def test_ignoring_columns_gives_the_lowest_score_that_they_allow(columns):
    rows = np.random.default_rng(0).normal(size=(200, columns)).cumsum(axis=1)
    mixture = fit_mixture(rows, np.zeros(200, dtype=int))[0]
    row = 3 * rows[0]
    best = minimize(lambda free: mixture.score_rows(np.append(free, row[2:])[None])[0], [0, 0]).fun
    assert mixture.score_without_columns(row, np.array([0, 1])) == pytest.approx(best)


def test_the_only_patient_with_a_level_cannot_be_read_from_the_covariances():
    rows = np.column_stack([np.arange(100) == 0, np.random.default_rng(0).normal(size=(100, 3))])
    whitener = fit_mixture(rows, np.zeros(100, dtype=int))[0].whiteners[0]
    assert np.linalg.inv(whitener.T @ whitener)[0, 1:] == pytest.approx(0)


def test_no_cluster_is_one_patient():
    X, y, _ = simulate(50)
    model = YatSurvival().fit(X, y)
    means = model.shift_.mixture.means
    assert len(means) <= 5
    assert (
        np.abs(model.shift_.compute_coordinates(model.encoder_, X)[:, None] - means).max(axis=2).min() > 0.01
    )


def test_pvalues_of_new_patients_are_uniform(model, cohort):
    pvalues = model.shift_pvalue(cohort[0][600:])
    assert 0.03 < np.mean(pvalues < 0.05) < 0.07
    # One training set's quartiles have a standard deviation of 0.02, so several are averaged.
    others = (simulate(2600, seed=seed)[:2] for seed in (1, 2, 3))
    pooled = [pvalues, *(YatSurvival().fit(X[:600], y[:600]).shift_pvalue(X[600:]) for X, y in others)]
    assert np.quantile(pooled, [0.25, 0.5, 0.75]) == pytest.approx([0.25, 0.5, 0.75], abs=0.06)
    assert np.array_equal(pvalues < 0.05, model.shift_score(cohort[0][600:]) > model.shift_.threshold)


@pytest.mark.parametrize(
    ("patients", "columns", "levels"), [(50, 5, 0), (50, 200, 0), (200, 3, 3), (60, 1, 2)]
)
def test_small_wide_and_categorical_cohorts_have_few_false_positives(patients, columns, levels):
    flagged_fractions = []
    for seed in range(3):
        generator = np.random.default_rng(seed)
        shape = (patients + 300, columns)
        X = pd.DataFrame(
            generator.choice(list("abc")[:levels], shape) if levels else generator.normal(size=shape)
        )
        model = YatSurvival().fit(X[:patients], simulate(patients, seed=seed)[1])
        flagged_fractions.append(np.mean(model.shift_pvalue(X[patients:]) < 0.05))
        assert model.shift_pvalue(X[:1].map(lambda value: "new" if levels else value + 8))[0] < 0.05
    assert np.mean(flagged_fractions) < 0.1


@pytest.mark.parametrize(
    ("name", "value"), [("marker", 500.0), ("age", 1e30), ("age", -5.0), ("stage", "IV")]
)
def test_an_outlier_or_unseen_level_is_flagged_and_named(model, patient, name, value):
    assert model.shift_pvalue(patient)[0] > 0.3
    assert model.shift_reasons(patient).empty
    outlier = patient.assign(**{name: value})
    reasons = model.shift_reasons(outlier)
    assert model.shift_pvalue(outlier)[0] == 1 / 601
    assert reasons["unseen"].to_dict() == {name: name == "stage"}
    assert reasons["pvalue_without"].iloc[0] > 0.3


def test_two_outlying_variables_are_named_and_a_correlated_one_is_not():
    X, y, _ = simulate(400)
    X["twin"] = X["age"] + np.random.default_rng(1).normal(0, 3, 400)
    model = YatSurvival().fit(X, y)
    patient = X.iloc[[model.shift_score(X).argmin()]]
    assert list(model.shift_reasons(patient.assign(age=200.0, stage="IV")).index) == ["age", "stage"]
    assert model.shift_pvalue(patient.assign(age=45.0, twin=75.0))[0] < 0.05


def test_scores_survive_edits_units_and_row_order(model, cohort):
    (X, y) = cohort
    new = cohort[0][600:]
    scores = model.shift_score(new)
    assert np.array_equal(model.without([0, 3]).shift_score(new), scores)
    months = X.assign(age=12 * X["age"] + 3)
    other = YatSurvival().fit(months[:600][::-1], y[:600][::-1])
    assert np.corrcoef(other.shift_score(months[600:]), scores)[0, 1] > 0.93


def test_reasons_are_for_one_patient(model, cohort):
    with pytest.raises(InputError, match="one patient"):
        model.shift_reasons(cohort[0][:2])
