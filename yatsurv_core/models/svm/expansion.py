"""The kernel expansion that is the prediction function of a fitted SVM, or of an ensemble of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yatsurv_core.exceptions import InputError
from yatsurv_core.serialization import Array, check_consistency, schema

from .kernels import PARAMETERS, Kernel, make_kernel


@dataclass(frozen=True, eq=False)
class Term:
    """``sum_i coefficients_i * kernel(x, support[rows_i])``, on the encoded ``columns`` only."""

    kernel: Kernel
    columns: np.ndarray
    rows: np.ndarray
    coefficients: np.ndarray

    def to_schema(self) -> schema.KernelTerm:
        """Convert to the model file's form. Raise ``InputError`` for a custom kernel."""
        name: Any = self.kernel.name
        if not self.kernel.is_builtin:
            raise InputError(
                f"A model with your own kernel, {name}, cannot be saved: the file holds no code."
            )
        return schema.KernelTerm(
            name,
            self.kernel.parameters,
            tuple(self.columns.tolist()),
            tuple(self.rows.tolist()),
            Array.from_values(self.coefficients),
        )

    @classmethod
    def from_schema(cls, state: schema.KernelTerm, n_rows: int, n_columns: int) -> Term:
        """Validate and load a term whose support matrix has shape ``(n_rows, n_columns)``."""
        for indices, size in ((state.columns, n_columns), (state.rows, n_rows)):
            is_in_range = indices and max(indices) < size
            check_consistency(is_in_range, "a kernel refers to a row or column that does not exist")
        has_expected_parameters = set(state.parameters) == set(PARAMETERS[state.kernel])
        check_consistency(has_expected_parameters, "a kernel has the wrong parameters")
        kernel = make_kernel(state.kernel, **state.parameters)
        coefficients = state.coefficients.to_numpy(len(state.rows))
        return cls(kernel, np.array(state.columns), np.array(state.rows), coefficients)


@dataclass(frozen=True, eq=False)
class Expansion:
    """``intercept + x . slopes + terms``. ``support`` holds encoded rows of training patients.

    Linear kernels need no rows: they are all in ``slopes``.
    """

    intercept: float
    slopes: np.ndarray
    terms: tuple[Term, ...]
    support: np.ndarray

    def __call__(self, encoded: np.ndarray) -> np.ndarray:
        """Return one value per row. Equal rows are evaluated once, so they get exactly equal values."""
        values = self.intercept + np.einsum("pc,c->p", encoded, self.slopes)
        if not self.terms or len(encoded) == 0:
            return values
        rows = np.ascontiguousarray(encoded, dtype=np.float64)
        row_bytes = rows.view(f"V{rows[0].nbytes}")[:, 0]
        _, first_indices, inverse = np.unique(row_bytes, return_index=True, return_inverse=True)
        distinct_rows = rows[first_indices]
        totals = np.zeros(len(distinct_rows))
        for term in self.terms:
            support = take_columns(self.support[term.rows], term.columns)
            for block, kernel_values in term.kernel.iterate_blocks(
                take_columns(distinct_rows, term.columns), support
            ):
                totals[block] += kernel_values @ term.coefficients
        return values + totals[inverse]

    def to_schema(self) -> schema.Machines:
        """Convert to the model file's form."""
        terms = tuple(term.to_schema() for term in self.terms)
        return schema.Machines(
            float(self.intercept), Array.from_values(self.slopes), Array.from_values(self.support), terms
        )

    @classmethod
    def from_schema(cls, state: schema.Machines, n_columns: int) -> Expansion:
        """Validate and load an expansion over ``n_columns`` encoded columns."""
        support = state.support.to_numpy(None if state.terms else 0, n_columns)
        terms = tuple(Term.from_schema(term, len(support), n_columns) for term in state.terms)
        return cls(state.intercept, state.slopes.to_numpy(n_columns), terms, support)

    def scale_by(self, factor: float) -> Expansion:
        """Return this function multiplied by ``factor``."""
        terms = tuple(replace(term, coefficients=factor * term.coefficients) for term in self.terms)
        return Expansion(factor * self.intercept, factor * self.slopes, terms, self.support)


def build_expansion(
    encoded: np.ndarray, intercept: float, components: Sequence[Term | np.ndarray]
) -> Expansion:
    """Sum slopes, and terms whose rows are indices into ``encoded``. Only the rows in use are stored."""
    terms = [component for component in components if isinstance(component, Term) and len(component.rows)]
    linear_components = [component for component in components if not isinstance(component, Term)]
    slopes = sum(linear_components, np.zeros(encoded.shape[1]))
    support_rows = np.unique(np.concatenate([np.zeros(0, dtype=np.intp), *(term.rows for term in terms)]))
    reindexed_terms = tuple(replace(term, rows=np.searchsorted(support_rows, term.rows)) for term in terms)
    return Expansion(float(intercept), slopes, reindexed_terms, encoded[support_rows])


def take_columns(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Select sorted ``columns`` of ``rows``, without a copy if that is all of them."""
    return rows if len(columns) == rows.shape[1] else rows.take(columns, axis=1)
