import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sksurv.svm import FastKernelSurvivalSVM

from tests.models.svm import reference
from tests.models.svm.reference import FORMULAS, compute_wavelet, simulate_split
from tests.support import simulate
from yatsurv_core import InputError, KernelSurvivalSVM, make_outcome
from yatsurv_core.metrics import concordance
from yatsurv_core.models.svm.kernels import kernel_grid, make_kernel
from yatsurv_core.models.svm.loss import Loss

TRAIN, TEST = simulate_split(50)
X = TRAIN.X.to_numpy()
X_TEST = TEST.X.to_numpy()
ignore_convergence_warning = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fit_peer(rank_ratio, covariates=X, **settings):
    return FastKernelSurvivalSVM(
        rank_ratio=rank_ratio, fit_intercept=rank_ratio < 1, max_iter=200, tol=1e-12, **settings
    ).fit(covariates, TRAIN.y)


@ignore_convergence_warning
@pytest.mark.parametrize(
    "settings",
    [{"kernel": "linear"}, {"kernel": "rbf", "gamma": 0.5, "alpha": 0.5}, {"kernel": "poly", "degree": 2}],
)
def test_regression_predicts_minus_scikit_survivals_log_time(settings):
    risk = KernelSurvivalSVM(**settings).fit(X, TRAIN.y).predict(X_TEST)
    np.testing.assert_allclose(risk, -np.log(fit_peer(0.0, **settings).predict(X_TEST)), atol=1e-5, rtol=0)


@ignore_convergence_warning
def test_binary_and_constant_columns_reach_the_kernel_as_they_are():
    train_rows, test_rows = (
        np.column_stack([rows, rows[:, 0] > 1, np.full(len(rows), k)]) for rows, k in ((X, 2), (X_TEST, 3))
    )
    risk = KernelSurvivalSVM(gamma=0.5).fit(train_rows, TRAIN.y).predict(test_rows)
    np.testing.assert_allclose(
        risk, -np.log(fit_peer(0.0, train_rows, gamma=0.5).predict(test_rows)), atol=1e-5, rtol=0
    )


@ignore_convergence_warning
@pytest.mark.parametrize("rank_ratio", [0.3, 1.0])
def test_the_objective_is_no_higher_than_scikit_survivals(rank_ratio):
    peer = fit_peer(rank_ratio, gamma=0.3)
    kernel = reference.compute_gram("rbf", X, X)
    scores = kernel @ peer.coef_ + getattr(peer, "intercept_", 0)
    loss = reference.compute_loss(scores, TRAIN.time, TRAIN.event, 1.0, rank_ratio)[0]
    assert loss + peer.coef_ @ kernel @ peer.coef_ / 2 == pytest.approx(peer.optimizer_result_.fun)
    model = KernelSurvivalSVM(gamma=0.3, rank_ratio=rank_ratio).fit(X, TRAIN.y)
    assert model.objective_ <= peer.optimizer_result_.fun * (1 + 1e-12)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(("rank_ratio", "alpha"), [(0.0, 5.0), (0.4, 0.1), (1.0, 0.3)])
def test_the_fit_is_the_minimum_that_a_general_optimiser_finds_with_tied_times(name, rank_ratio, alpha):
    time = np.ceil(TRAIN.time * 3) / 3
    model = KernelSurvivalSVM(name, kernel_params=FORMULAS[name][1], alpha=alpha, rank_ratio=rank_ratio)
    model.fit(X, make_outcome(time, TRAIN.event))
    minimum, scores = reference.find_minimum(
        reference.compute_gram(name, X, X), time, TRAIN.event, alpha, rank_ratio
    )
    difference = model.predict(X) + scores
    assert model.converged_
    assert model.objective_ == pytest.approx(minimum, rel=1e-9)
    np.testing.assert_allclose(difference, difference.mean() if rank_ratio == 1 else 0, atol=1e-4)


@pytest.mark.parametrize("gamma", [0.01, 0.1, 2.0])
def test_regression_is_kernel_ridge_on_the_events_and_the_underpredicted(gamma):
    model = KernelSurvivalSVM(gamma=gamma).fit(X, TRAIN.y)
    log_time = np.log(TRAIN.time)
    active = TRAIN.event | (-model.predict(X) < log_time)
    ones = np.ones((active.sum(), 1))
    system = np.block([[rbf_kernel(X[active], gamma=gamma) + np.eye(len(ones)), ones], [ones.T, 0]])
    *coefficients, intercept = np.linalg.solve(system, np.append(log_time[active], 0))
    expected = rbf_kernel(X_TEST, X[active], gamma=gamma) @ coefficients + intercept
    np.testing.assert_allclose(-model.predict(X_TEST), expected, atol=1e-7, rtol=0)


@pytest.mark.parametrize("seed", range(10))
def test_a_weighted_loss_is_the_loss_of_repeated_rows(seed):
    generator = np.random.default_rng(seed)
    time = generator.integers(1, 8, 25).astype(float)
    event = generator.random(25) < 0.6
    scores = generator.normal(size=25)
    counts = generator.integers(1, 4, 25)
    direction = generator.normal(size=25)
    rows = np.repeat(np.arange(25), counts)
    value, gradient = reference.compute_loss(scores[rows], time[rows], event[rows], 2.0, 0.3)
    loss = Loss(np.log(time), event, counts.astype(float), alpha=2.0, rank_ratio=0.3)
    quadratic = loss.compute_quadratic(scores)
    assert quadratic.value == pytest.approx(value)
    np.testing.assert_allclose(quadratic.gradient, np.bincount(rows, gradient), atol=1e-9)
    slope = (loss.compute_quadratic(scores + 1e-7 * direction).gradient - quadratic.gradient) / 1e-7
    np.testing.assert_allclose(quadratic.multiply_hessian(direction), slope, atol=1e-4)


def test_a_nearly_diagonal_kernel_with_a_huge_alpha_converges(train):
    model = KernelSurvivalSVM(alpha=1e4).fit(train.X, train.y)
    assert model.converged_
    np.testing.assert_allclose(
        -model.predict(train.X)[train.event], np.log(train.time[train.event]), atol=1e-2
    )


def test_time_0_counts_as_half_the_shortest_time():
    zero = TRAIN.time.copy()
    half = TRAIN.time.copy()
    zero[:3] = 0
    half[:3] = TRAIN.time[3:].min() / 2
    model = KernelSurvivalSVM().fit(X, make_outcome(zero, TRAIN.event))
    expected = KernelSurvivalSVM().fit(X, make_outcome(half, TRAIN.event))
    np.testing.assert_allclose(model.predict(X_TEST), expected.predict(X_TEST))
    assert "Time 0" in model.notes_[0]


@pytest.mark.parametrize("rank_ratio", [0.0, 0.5, 1.0])
def test_predict_is_a_risk_and_curves_follow_the_truth_with_text_and_missing_values(rank_ratio):
    covariates, y, _ = simulate(1200)
    new, _, truth = simulate(300, seed=1)
    model = KernelSurvivalSVM(alpha="auto", rank_ratio=rank_ratio, preprocess=True).fit(covariates, y)
    model = pickle.loads(pickle.dumps(model))
    times = np.array([0.2, 0.5, 1.0])
    assert np.corrcoef(model.predict(new), truth)[0, 1] > 0.9
    assert np.abs(model.predict_survival(new, times) - np.exp(-np.outer(np.exp(truth), times))).mean() < 0.06


@pytest.mark.parametrize("kernel", ["rbf", "polynomial", "linear"])
def test_landmarks_come_close_to_the_exact_fit(kernel):
    train, test = simulate_split(600)
    exact, approximate = (
        KernelSurvivalSVM(kernel, preprocess=True, n_landmarks=count).fit(train.X, train.y)
        for count in (None, 150)
    )
    assert len(approximate.expansion_.support) <= 150
    assert np.abs(exact.predict(test.X) - approximate.predict(test.X)).mean() < 0.02


@pytest.mark.parametrize(("patients", "columns", "kernel"), [(12_000, 3, "rbf"), (200, 1000, "wavelet")])
def test_memory_holds_no_matrix_of_all_pairs_when_long_and_no_cube_when_wide(patients, columns, kernel):
    generator = np.random.default_rng(0)
    covariates = generator.normal(size=(patients, columns))
    y = make_outcome(generator.exponential(np.exp(-covariates[:, 0])), generator.random(patients) < 0.7)
    KernelSurvivalSVM(kernel).fit(X, TRAIN.y)
    tracemalloc.start()
    risk = KernelSurvivalSVM(kernel).fit(covariates, y).predict(covariates)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert concordance(y["time"], y["event"], risk).value > 0.65


def test_a_linear_kernel_is_exact_with_more_columns_than_patients():
    wide = np.random.default_rng(0).normal(size=(len(X), 80))
    scores = reference.find_minimum(wide @ wide.T, TRAIN.time, TRAIN.event, 1.0, 0.0)[1]
    np.testing.assert_allclose(
        KernelSurvivalSVM("linear").fit(wide, TRAIN.y).predict(wide), -scores, atol=1e-5
    )


def test_scikit_learn_tunes_builtin_and_custom_parameters():
    train = simulate_split(150)[0]
    search = GridSearchCV(KernelSurvivalSVM(), {"gamma": [1e3, 0.2]}, cv=3).fit(train.X, train.y)
    assert search.best_params_ == {"gamma": 0.2}
    grid = {"kernel": kernel_grid(compute_wavelet, A=[0.05, 3.0])}
    search = GridSearchCV(KernelSurvivalSVM(), grid, cv=2).fit(train.X[:80], train.y[:80])
    assert search.best_params_ == {"kernel": make_kernel(compute_wavelet, A=3.0)}


@pytest.mark.parametrize(
    "settings", [{"alpha": 0}, {"alpha": "big"}, {"rank_ratio": 1.5}, {"n_landmarks": 0}]
)
def test_invalid_settings_are_rejected_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        KernelSurvivalSVM(**settings).fit(X, TRAIN.y)


@pytest.mark.parametrize("degree", [6, 20])
def test_a_kernel_beyond_double_precision_is_rejected_with_the_remedy(degree):
    with pytest.raises(InputError, match="(?i)polynomial.*rescale"):
        KernelSurvivalSVM("polynomial", degree=degree).fit(X * 1e9 + 1e12, TRAIN.y)
