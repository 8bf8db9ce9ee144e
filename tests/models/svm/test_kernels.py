import numpy as np
import pytest

from tests.models.svm.reference import FORMULAS, compute_gram, compute_wavelet, simulate_split
from yatsurv_core import InputError, KernelSurvivalSVM, RandomMachines
from yatsurv_core.models.svm.kernels import kernel_grid, make_kernel

TRAIN, TEST = simulate_split(40)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("columns", [1, 2, 3, 7])
def test_builtin_kernels_and_their_formulas_as_functions_agree_with_a_loop(name, columns):
    X, Z = np.split(np.random.default_rng(columns).normal(size=(14, columns)), [9])
    formula, parameters = FORMULAS[name]
    for kernel in (name, formula):
        np.testing.assert_allclose(
            make_kernel(kernel, **parameters)(X, Z), compute_gram(name, X, Z), atol=1e-12
        )


def test_distances_keep_their_precision_far_from_the_origin():
    X = np.random.default_rng(0).normal(size=(6, 2))
    kernel = make_kernel("rbf", gamma=0.3)
    np.testing.assert_allclose(kernel(X + 1e7, X + 1e7), compute_gram("rbf", X, X), atol=1e-8)


def test_a_function_of_matrices_is_not_called_pair_by_pair():
    calls = []

    def compute_quadratic(X, Z):
        calls.append(len(X))
        return (X @ Z.T + 1) ** 2

    custom = KernelSurvivalSVM(compute_quadratic).fit(TRAIN.X, TRAIN.y)
    builtin = KernelSurvivalSVM("poly", gamma=1, degree=2).fit(TRAIN.X, TRAIN.y)
    np.testing.assert_allclose(custom.predict(TEST.X), builtin.predict(TEST.X), atol=1e-8)
    assert len(calls) < len(TRAIN)


def test_a_function_of_patients_that_also_accepts_matrices_is_still_called_on_pairs():
    def compute_cosine(x, z):
        return np.dot(x, z.T) / (np.linalg.norm(x) * np.linalg.norm(z))

    X = TRAIN.X.to_numpy()
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    np.testing.assert_allclose(make_kernel(compute_cosine)(X, X), unit @ unit.T, atol=1e-12)


def test_a_grid_holds_every_combination():
    grid = kernel_grid("polynomial", degree=[2, 3], coef0=np.array([0.0, 1.0]), gamma=0.5)
    assert [tuple(kernel.parameters.values()) for kernel in grid] == [
        (2, 0, 0.5),
        (2, 1, 0.5),
        (3, 0, 0.5),
        (3, 1, 0.5),
    ]
    assert list(map(repr, kernel_grid(compute_wavelet, A=range(1, 3)))) == [
        "compute_wavelet(A=1)",
        "compute_wavelet(A=2)",
    ]


def raise_key_error(x, z):
    raise KeyError("boom")


def return_nan(x, z):
    return np.nan if x[0] > 1 else x @ z


def compute_asymmetric(x, z):
    return x @ z + x[0]


def compute_distance(x, z):
    return np.sum((x - z) ** 2)


def return_vector(x, z):
    return x * z


def overwrite_argument(x, z):
    x -= z
    return np.exp(-x @ x)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (raise_key_error, "boom"),
        (return_nan, "NaN"),
        (compute_asymmetric, "not symmetric"),
        (compute_distance, "not positive semi-definite"),
        (return_vector, "one number"),
        (overwrite_argument, "read-only"),
    ],
)
def test_a_faulty_kernel_is_named_in_the_error(kernel, message):
    with pytest.raises(InputError, match=f"{kernel.__name__}.*{message}"):
        KernelSurvivalSVM(kernel).fit(TRAIN.X, TRAIN.y)
    with pytest.raises(InputError, match=f"'mine'.*{kernel.__name__}.*{message}"):
        RandomMachines({"fine": "rbf", "mine": kernel}).fit(TRAIN.X, TRAIN.y)


@pytest.mark.parametrize(
    ("kernel", "parameters", "message"),
    [
        ("os.system", {}, "no kernel"),
        ("rbf", {"sigma": 1}, "no parameter 'sigma'"),
        ("rbf", {"gamma": 0}, "gamma"),
        ("yat", {"epsilon": np.nan}, "epsilon"),
        ("polynomial", {"degree": 2.5}, "degree"),
        ("polynomial", {"degree": 10**9}, "degree"),
    ],
)
def test_invalid_kernels_are_rejected(kernel, parameters, message):
    with pytest.raises(InputError, match=message):
        make_kernel(kernel, **parameters)
