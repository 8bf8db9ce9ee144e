"""The fast path of forests: a whole background descends each tree at once, as a bit set of rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from yatsurv_core.runtime import jit_compile, make_batch_slices

from .base import EXTERNAL_BATCH_ELEMENTS, Output, PredictionFunction
from .trees import TreeSplits, flatten_trees

# Bit sets of this many rows stay in the CPU cache.
_BIT_SET_SIZE = 2048


def add_forest_fast_path(
    function: PredictionFunction, splits: TreeSplits, compute_leaf_values: Callable[[], np.ndarray]
) -> PredictionFunction:
    """Return ``function``, a mean over trees of values of shape ``(leaves, width)``, with a fast ``predict_masked``."""

    @cache
    def get_leaf_values() -> np.ndarray:
        return np.ascontiguousarray(compute_leaf_values(), dtype=np.float64)

    def predict_masked(background: np.ndarray, masked_rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(masks), function.width))
        masked_rows = np.array(masked_rows, dtype=np.float32, order="C")
        masks = np.array(masks, order="C")
        for batch in make_batch_slices(len(background), _BIT_SET_SIZE):
            by_column = np.array(background[batch].T, dtype=np.float32, order="C")
            _sum_masked_leaf_values(totals, by_column, masked_rows, masks, *splits, get_leaf_values())
        return totals / (len(background) * len(splits.roots))

    return replace(function, fast_predict_masked=predict_masked)


class ExternalForest:
    """A scikit-survival forest or tree, evaluated at the requested times and not at every training time.

    ``estimators`` are the fitted trees of ``forest``, or ``[forest]`` for a single tree.
    """

    def __init__(self, forest: Any, estimators: list[Any]) -> None:
        self._forest = forest
        self._trees = [estimator.tree_ for estimator in estimators]
        self._splits, self._node_ids = flatten_trees(self._trees)

    def make_prediction_function(self, times: np.ndarray, output: Output) -> PredictionFunction:
        """Return ``output`` at ``times`` as a function of rows in the forest's own columns."""
        tree_count = len(self._trees)
        leaf_values = np.concatenate([self._get_leaf_values(tree, times, output) for tree in self._trees])

        def predict(rows: np.ndarray) -> np.ndarray:
            rows = np.ascontiguousarray(rows, dtype=np.float32)
            pairs = zip(self._trees, self._node_ids, strict=True)
            leaves = np.column_stack([-node_ids[tree.apply(rows)] - 1 for tree, node_ids in pairs])
            row_starts = np.arange(0, leaves.size + 1, tree_count)
            shape = (len(rows), len(leaf_values))
            indicators = csr_array((np.ones(leaves.size), leaves.ravel(), row_starts), shape)
            return indicators @ leaf_values / tree_count

        batch_elements = EXTERNAL_BATCH_ELEMENTS * 32 // max(tree_count, 32)
        function = PredictionFunction(predict, leaf_values.shape[1], batch_elements)
        return add_forest_fast_path(function, self._splits, lambda: leaf_values)

    def _get_leaf_values(self, tree: Any, times: np.ndarray, output: Output) -> np.ndarray:
        # The last axis of ``tree.value`` holds the cumulative hazard, and then survival.
        leaves = np.flatnonzero(tree.children_left < 0)
        if output == "risk":
            return (tree.value[leaves, :, 0] @ self._forest.is_event_time_)[:, None]
        time_indices = np.searchsorted(self._forest.unique_times_, times, side="right") - 1
        curve_index = int(output == "survival")
        initial_value = float(output == "survival")
        return np.where(
            time_indices < 0, initial_value, tree.value[leaves[:, None], time_indices, curve_index]
        )


# This stays one function: passing its arrays to helpers in the inner loop makes it up to 75% slower.
@jit_compile()
def _sum_masked_leaf_values(  # noqa: C901, RUF100
    totals: np.ndarray,
    by_column: np.ndarray,
    masked_rows: np.ndarray,
    masks: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    missing_goes_right: np.ndarray,
    leaf_values: np.ndarray,
) -> None:
    """Add to ``totals``. A set of background rows follows the masked row at a masked split, and divides at others."""
    word_count = (by_column.shape[1] + 63) // 64
    all_rows = np.zeros(word_count, dtype=np.uint64)
    _mark_right_rows(all_rows, np.ones(by_column.shape[1], dtype=np.float32), 0.0, False)
    right_rows = np.empty((len(columns), word_count), dtype=np.uint64)
    is_marked = np.zeros(len(columns), dtype=np.bool_)
    # The sets on the stack are disjoint and not empty, which bounds its depth.
    stack = np.empty((by_column.shape[1] + 2, word_count), dtype=np.uint64)
    nodes = np.empty(len(stack), dtype=np.int64)
    for root in roots:
        for mask in range(len(masks)):
            top = 0
            nodes[0] = root
            for word in range(word_count):
                stack[0, word] = all_rows[word]
            while top >= 0:
                node = nodes[top]
                if node < 0:
                    row_count = 0
                    for word in range(word_count):
                        row_count += _count_bits(stack[top, word])
                    for output in range(totals.shape[1]):
                        totals[mask, output] += row_count * leaf_values[-node - 1, output]
                    top -= 1
                    continue
                column = columns[node]
                if masks[mask, column]:
                    side = _is_right(masked_rows[mask, column], thresholds[node], missing_goes_right[node])
                    nodes[top] = children[node, np.intp(side)]
                    continue
                if not is_marked[node]:
                    _mark_right_rows(
                        right_rows[node], by_column[column], thresholds[node], missing_goes_right[node]
                    )
                    is_marked[node] = True
                left_bits = np.uint64(0)
                right_bits = np.uint64(0)
                for word in range(word_count):
                    left_bits |= stack[top, word] & ~right_rows[node, word]
                    right_bits |= stack[top, word] & right_rows[node, word]
                nodes[top] = children[node, 0 if left_bits else 1]
                if left_bits and right_bits:
                    for word in range(word_count):
                        stack[top + 1, word] = stack[top, word] & right_rows[node, word]
                        stack[top, word] &= ~right_rows[node, word]
                    top += 1
                    nodes[top] = children[node, 1]


@jit_compile()
def _is_right(value: float, threshold: float, missing_goes_right: bool) -> bool:
    return (value > threshold) | (missing_goes_right & (value != value))


@jit_compile()
def _mark_right_rows(
    bits: np.ndarray, values: np.ndarray, threshold: float, missing_goes_right: bool
) -> None:
    for word in range(len(bits)):
        marked = np.uint64(0)
        word_values = values[64 * word : 64 * word + 64]
        for bit in range(len(word_values)):
            marked |= np.uint64(_is_right(word_values[bit], threshold, missing_goes_right)) << np.uint64(bit)
        bits[word] = marked


@jit_compile()
def _count_bits(word: np.uint64) -> int:
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count
