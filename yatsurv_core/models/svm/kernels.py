"""Kernels as values: a name and parameters, and the function itself if it is a custom kernel."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from yatsurv_core.arguments import check_count, check_number
from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import make_batch_slices

from .builtin_kernels import KERNEL_FUNCTIONS
from .custom_kernels import KernelFunction, accepts_matrices, evaluate_on_matrices, evaluate_on_pairs

PARAMETERS = {
    "linear": (),
    "rbf": ("gamma",),
    "polynomial": ("gamma", "degree", "coef0"),
    "wavelet": ("A",),
    "yat": ("bias", "epsilon"),
}
"""The built-in kernels, and the names of their parameters."""

_NON_NEGATIVE_PARAMETERS = ("coef0", "bias")
# Higher powers of ordinary rows exceed the precision of float64.
_MAX_DEGREE = 20
# Built-in kernels work in blocks that fit in the CPU cache. A custom kernel may broadcast over the columns.
_BLOCK_ELEMENTS = 400_000
_CUSTOM_BLOCK_ELEMENTS = 8_000_000


@dataclass(frozen=True)
class Kernel:
    """A kernel and its parameters. Build one with ``make_kernel``, and call it on two matrices.

    ``function`` is None for a built-in kernel. ``pairwise`` is true for a function of two patients.
    """

    name: str
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)
    function: KernelFunction | None = None
    pairwise: bool = False

    def __repr__(self) -> str:
        arguments = (
            f"{name}={value:g}" if isinstance(value, Real) else f"{name}=..."
            for name, value in self.parameters.items()
        )
        return f"{self.name}({', '.join(arguments)})" if self.parameters else self.name

    def __call__(self, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
        """Evaluate the kernel between each row of ``X`` and each row of ``Z``."""
        X = np.asarray(X, dtype=np.float64)
        Z = np.asarray(Z, dtype=np.float64)
        values = np.empty((len(X), len(Z)))
        for rows, block in self.resolve_parameters(Z).iterate_blocks(X, Z):
            values[rows] = block
        return values

    @property
    def is_builtin(self) -> bool:
        return self.function is None

    def resolve_parameters(self, rows: np.ndarray) -> Kernel:
        """Fill in the defaults for rows like these, or detect whether a custom function is ``pairwise``."""
        if self.function is not None:
            return replace(
                self, pairwise=not accepts_matrices(partial(self.function, **self.parameters), rows)
            )
        gamma = self.parameters.get("gamma", 1 / rows.shape[1])
        scale_defaults = {"gamma": gamma, "A": 2 / gamma**0.5, "bias": 1 / gamma, "epsilon": 1 / gamma}
        values = {"degree": 3, "coef0": 1.0, **scale_defaults, **self.parameters}
        return Kernel(self.name, {name: float(values[name]) for name in PARAMETERS[self.name]})

    def iterate_blocks(self, X: np.ndarray, Z: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield a resolved kernel's values, for blocks of rows of ``X`` that fit in the CPU cache."""
        if self.is_builtin:
            block_size = max(_BLOCK_ELEMENTS // len(Z), min(4 * Z.shape[1], 1000))
        else:
            block_size = max(_CUSTOM_BLOCK_ELEMENTS // max(Z.size, 16 * len(Z)), 1)
        for rows in make_batch_slices(len(X), block_size):
            yield rows, self._evaluate_block(X[rows], Z)

    def _evaluate_block(self, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
        if self.function is None:
            with np.errstate(over="ignore", invalid="ignore"):
                values = KERNEL_FUNCTIONS[self.name](X, Z, **self.parameters)
        else:
            try:
                evaluate = evaluate_on_pairs if self.pairwise else evaluate_on_matrices
                values = evaluate(partial(self.function, **self.parameters), X, Z)
            except Exception as error:
                form = "two patients" if self.pairwise else "two matrices"
                raise InputError(
                    f"Kernel {self} failed on {form} ({type(error).__name__}: {error}). Correct the function."
                ) from error
        if not np.isfinite(values).all():
            raise InputError(
                f"Kernel {self} returned NaN or an infinite value. Correct it, or rescale the covariates."
            )
        return values


KernelLike = Kernel | KernelFunction | str


def make_kernel(kernel: KernelLike, /, **parameters: Any) -> Kernel:
    """Fix the parameters of a built-in kernel, given by name, or of a function.

    Parameters
    ----------
    kernel : str, function or Kernel
        A function takes two patients, as one-dimensional arrays, and returns a number; or it takes matrices ``(n,
        columns)`` and ``(m, columns)`` and returns ``(n, m)``, which is far faster.
    **parameters
        Passed to the kernel by keyword.

    Returns
    -------
    Kernel
    """
    if isinstance(kernel, Kernel):
        return make_kernel(kernel.function or kernel.name, **{**kernel.parameters, **parameters})
    if callable(kernel):
        unwrapped = getattr(kernel, "func", kernel)
        return Kernel(getattr(unwrapped, "__name__", type(unwrapped).__name__), parameters, kernel)
    name = "polynomial" if kernel == "poly" else kernel
    if not isinstance(name, str) or name not in PARAMETERS:
        raise InputError(
            f"There is no kernel {kernel!r}. Choose from {', '.join(PARAMETERS)}, or pass a function."
        )
    _check_parameters(name, parameters)
    return Kernel(name, parameters)


def kernel_grid(kernel: KernelLike, /, **parameters: Any) -> list[Kernel]:
    """Build one kernel for each combination of ``parameters``.

    Parameters
    ----------
    kernel : str, function or Kernel
        As for ``make_kernel``.
    **parameters
        A list, tuple, range or array gives several values.

    Returns
    -------
    list of Kernel

    Examples
    --------
    >>> len(kernel_grid("polynomial", degree=[2, 3], coef0=[0, 1]))
    4
    """
    choices = [
        value if isinstance(value, list | tuple | range | np.ndarray) else [value]
        for value in parameters.values()
    ]
    return [make_kernel(kernel, **dict(zip(parameters, values, strict=True))) for values in product(*choices)]


def _check_parameters(kernel: str, parameters: Mapping[str, Any]) -> None:
    valid_names = dict.fromkeys(("gamma", *PARAMETERS[kernel]))
    for name, value in parameters.items():
        if name not in valid_names:
            raise InputError(
                f"The {kernel} kernel has no parameter '{name}'. It takes {', '.join(valid_names)}."
            )
        check_number(name, value, 0, closed=name in _NON_NEGATIVE_PARAMETERS)
        if name == "degree":
            check_number(name, value, 1, _MAX_DEGREE, closed=True)
            check_count(name, int(value) if value == int(value) else value)
