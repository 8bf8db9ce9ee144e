"""The random survival forest, grown by scikit-survival and stored as flat arrays."""

from typing import Any

import numpy as np

from yatsurv_core.arguments import check_count
from yatsurv_core.preprocessing import Scaling
from yatsurv_core.survival import (
    CLUSTERS,
    COMPETING,
    Outcome,
    convert_survival_to_hazard,
    evaluate_step_function,
    kaplan_meier,
    make_outcome,
)

from .abstract import FitContext
from .base import SurvivalModel
from .prediction_functions.base import Output, PredictionFunction
from .prediction_functions.forests import add_forest_fast_path
from .prediction_functions.trees import TreeSplits, average_leaf_values, flatten_trees

# With this many candidate rows per draw, two trees already share few rows.
_MAX_ROWS_PER_DRAW = 10


class SurvivalForest(SurvivalModel):
    """A random survival forest. Its hazards need not be proportional, and its risk is the ensemble mortality.

    Parameters
    ----------
    n_trees : int
        The number of trees.
    min_leaf : int
        The minimum number of patients in a leaf.
    n_bins : int
        Trees are grown on at most this many distinct times, at quantiles of the event times. Between two of
        them, a curve falls in step with the training cohort's Kaplan-Meier curve.
    n_cuts : int
        A covariate with more distinct values than this is split only at this many of its quantiles.
        scikit-survival recounts a node for every cut that it tries, so this is most of the time saved.
    max_draws : int
        The largest bootstrap sample for a tree. A larger cohort's trees draw from at most ten times as many
        patients, and ``notes_`` says so.
    random_state : int or None
        Seeds the bootstrap samples and the candidate variables of each split.

    Attributes
    ----------
    splits_ : TreeSplits
    leaf_values_ : ndarray of shape (leaves, 1 + bin edges)
        Each leaf's risk, and then its survival curve. In float32, the leaves take a tenth of the memory of the
        fitted scikit-survival forest.
    bin_positions_ : ndarray
        For each of ``unique_times_``, its fractional index among the bin edges.
    """

    splits_: TreeSplits
    leaf_values_: np.ndarray

    _label = "Forest"
    _supported_designs = (COMPETING, CLUSTERS)
    _unsaveable_reason = (
        "A forest cannot be saved: its leaves hold the outcomes of small groups of training patients."
    )

    def __init__(
        self,
        *,
        n_trees: int = 200,
        min_leaf: int = 15,
        n_bins: int = 32,
        n_cuts: int = 64,
        max_draws: int = 7000,
        random_state: int | None = 0,
    ) -> None:
        self.n_trees = n_trees
        self.min_leaf = min_leaf
        self.n_bins = n_bins
        self.n_cuts = n_cuts
        self.max_draws = max_draws
        self.random_state = random_state

    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        return average_leaf_values(self.splits_, encoded, self.leaf_values_[:, :1])[:, 0]

    def _predict_survival(self, encoded: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self._predict_risk_and_survival(encoded, times)[1]

    def _predict_cumulative_hazard(self, encoded: np.ndarray, times: np.ndarray) -> np.ndarray:
        return convert_survival_to_hazard(self._predict_survival(encoded, times))

    def _predict_risk_and_hazard(
        self, rows: np.ndarray, start: np.ndarray | None, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if start is not None or self.cause_models_:
            return super()._predict_risk_and_hazard(rows, start, times)
        risk, survival = self._predict_risk_and_survival(rows, times)
        return risk, np.maximum(convert_survival_to_hazard(survival), 0)

    def _predict_risk_and_survival(
        self, encoded: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        means = average_leaf_values(self.splits_, encoded, self.leaf_values_)
        return means[:, 0].copy(), self._interpolate_survival(means[:, 1:], times)

    def _make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        function = super()._make_prediction_function(times, output)
        # The cumulative hazard is the log of a mean over trees, so its leaves cannot be averaged.
        if output == "cumulative_hazard":
            return function
        leaf_values = self.leaf_values_

        def compute_leaf_values() -> np.ndarray:
            if output == "risk":
                return leaf_values[:, :1].copy()
            return self._interpolate_survival(leaf_values[:, 1:].astype(np.float64), times)

        return add_forest_fast_path(function, self.splits_, compute_leaf_values)

    def _interpolate_survival(self, edge_survival: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return curves at ``times`` from their values at the bin edges."""
        positions = evaluate_step_function(self.unique_times_, self.bin_positions_, times, start=0.0)
        lower = np.floor(positions).astype(int)
        upper = np.ceil(positions).astype(int)
        change = edge_survival[:, upper] - edge_survival[:, lower]
        survival = edge_survival[:, lower] + (positions - lower) * change
        return np.where(times > self.training_.follow_up, np.nan, survival)

    def _get_scaling(self) -> Scaling:
        return "zscore"

    def _check_settings(self) -> None:
        for name in ("n_trees", "min_leaf", "n_bins", "n_cuts", "max_draws"):
            check_count(name, getattr(self, name))

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        from sksurv.ensemble import RandomSurvivalForest

        edges = _select_bin_edges(outcome.time[outcome.event], self.n_bins)
        curve = kaplan_meier(outcome)
        edge_incidence = np.append(0.0, 1 - curve.at(edges))
        self.bin_positions_ = np.interp(
            1 - curve.at(self.unique_times_), edge_incidence, np.arange(len(edge_incidence))
        )
        # An event belongs to the bin that it falls in. A censored patient stays for a bin if seen for half of it.
        positions = evaluate_step_function(self.unique_times_, self.bin_positions_, outcome.time, start=0.0)
        bins = np.where(outcome.event, np.searchsorted(edges, outcome.time) + 1, np.round(positions))
        rows = np.arange(len(outcome))
        draw_count = min(len(outcome), self.max_draws)
        if draw_count < len(outcome):
            rows = self._make_generator().permutation(rows)[: _MAX_ROWS_PER_DRAW * draw_count]
            self.notes_ += (
                f"Each tree is grown on {draw_count:,} draws from {len(rows):,} of the {len(outcome):,} training "
                "patients.",
            )
        if np.ptp(bins[rows]) == 0:
            # scikit-survival reads a tree with one distinct time as having no curves. No risk set changes
            # if the censored patients leave half a bin later.
            bins = bins + 0.5 * ~outcome.event
        has_integer_seed = isinstance(self.random_state, int | np.integer)
        seed = self.random_state if has_integer_seed else int(self._make_generator().integers(2**31))
        forest = RandomSurvivalForest(
            self.n_trees,
            min_samples_leaf=self.min_leaf,
            max_features="sqrt",
            max_samples=draw_count,
            random_state=seed,
        )
        forest.fit(
            _quantize_columns(encoded[rows], self.n_cuts), make_outcome(bins[rows], outcome.event[rows])
        )
        self.splits_ = flatten_trees([estimator.tree_ for estimator in forest.estimators_])[0]
        self.leaf_values_ = _extract_leaf_values(forest, len(edge_incidence))
        if np.mean(self.splits_.roots < 0) > 0.5:
            self.notes_ += (
                f"Most trees never split: there are too few patients for leaves of {self.min_leaf}.",
            )


def _select_bin_edges(event_times: np.ndarray, max_count: int) -> np.ndarray:
    edges = np.unique(event_times)
    if len(edges) <= max_count:
        return edges
    levels = np.arange(1, max_count + 1) / max_count
    return np.unique(np.quantile(event_times, levels, method="inverted_cdf"))


def _quantize_columns(encoded: np.ndarray, quantile_count: int) -> np.ndarray:
    """Move each value to the nearest of its column's quantiles.

    A split midway between two quantiles then divides the original values in the same way.
    """
    quantized = encoded.copy()
    levels = (np.arange(quantile_count) + 0.5) / quantile_count
    for column in quantized.T:
        if len(np.unique(column)) > quantile_count:
            quantiles = np.unique(np.quantile(column, levels, method="nearest"))
            column[:] = quantiles[np.searchsorted((quantiles[:-1] + quantiles[1:]) / 2, column)]
    return quantized


def _extract_leaf_values(forest: Any, edge_count: int) -> np.ndarray:
    """Return ``leaf_values_`` of a scikit-survival forest that was grown on times from 0 to ``edge_count - 1``."""
    time_indices = np.searchsorted(forest.unique_times_, np.arange(edge_count), side="right")
    tree_values = []
    for estimator in forest.estimators_:
        tree = estimator.tree_
        hazard, survival = np.moveaxis(tree.value[tree.children_left < 0], -1, 0)
        survival = np.pad(survival, ((0, 0), (1, 0)), constant_values=1.0)[:, time_indices]
        risk = hazard[:, forest.is_event_time_].sum(axis=1)
        tree_values.append(np.column_stack([risk, survival]).astype(np.float32))
    return np.concatenate(tree_values)
