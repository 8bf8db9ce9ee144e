"""The flat format of a forest's trees, for this library's forest and scikit-survival's alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from yatsurv_core.runtime import jit_compile

# The rows that descend a tree together.
_BLOCK_SIZE = 256


class TreeSplits(NamedTuple):
    """The splits of all trees, end to end. A node id below 0, in ``roots`` or ``children``, is leaf ``-id - 1``."""

    roots: np.ndarray
    children: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    missing_goes_right: np.ndarray


def flatten_trees(trees: Sequence[Any]) -> tuple[TreeSplits, list[np.ndarray]]:
    """Return the splits of scikit-learn ``Tree`` objects, and for each tree the flat id of each of its nodes.

    Leaves are numbered in the order of the trees, and within a tree in the order of its nodes.
    """
    tree_splits = []
    tree_node_ids = []
    split_count = 0
    leaf_count = 0
    for tree in trees:
        is_leaf = tree.children_left < 0
        is_split = ~is_leaf
        node_ids = np.where(is_leaf, -(leaf_count + is_leaf.cumsum()), split_count + is_split.cumsum() - 1)
        children = np.column_stack([tree.children_left, tree.children_right])[is_split]
        tree_splits.append(
            TreeSplits(
                roots=node_ids[:1],
                children=node_ids[children],
                columns=tree.feature[is_split],
                thresholds=tree.threshold[is_split],
                missing_goes_right=tree.missing_go_to_left[is_split] == 0,
            )
        )
        tree_node_ids.append(node_ids)
        split_count += is_split.sum()
        leaf_count += is_leaf.sum()
    return TreeSplits(*map(np.concatenate, zip(*tree_splits, strict=True))), tree_node_ids


def average_leaf_values(splits: TreeSplits, encoded: np.ndarray, leaf_values: np.ndarray) -> np.ndarray:
    """Return the mean over trees of the row of ``leaf_values`` that each row reaches. No value may be missing."""
    rows = np.ascontiguousarray(encoded, dtype=np.float32)
    values = np.ascontiguousarray(leaf_values, dtype=np.float32)
    totals = np.zeros((len(rows), values.shape[1]))
    active_rows = np.empty(_BLOCK_SIZE, np.uint32)
    nodes = np.empty(_BLOCK_SIZE, np.int64)
    _sum_leaf_values(
        rows,
        splits.roots,
        splits.children,
        splits.columns,
        splits.thresholds,
        values,
        active_rows,
        nodes,
        totals,
    )
    return np.divide(totals, len(splits.roots), out=totals)


@jit_compile()
def _sum_leaf_values(
    rows: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    leaf_values: np.ndarray,
    active_rows: np.ndarray,
    nodes: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Send a block of rows down each tree one level at a time, with no branch for the CPU to mispredict."""
    for start in range(0, len(rows), _BLOCK_SIZE):
        block = rows[start : start + _BLOCK_SIZE]
        block_totals = totals[start : start + _BLOCK_SIZE]
        for root in roots:
            for row in range(len(block)):
                active_rows[row] = row
                nodes[row] = root
            active_count = len(block) if root >= 0 else 0
            while active_count:
                next_count = np.uint64(0)
                for index in range(active_count):
                    active_row = active_rows[index]
                    node = np.uint64(nodes[active_row])
                    side = np.uint64(block[active_row, np.uint64(columns[node])] > thresholds[node])
                    child = children[node, side]
                    nodes[active_row] = child
                    active_rows[next_count] = active_row
                    next_count += np.uint64(child >= 0)
                active_count = np.int64(next_count)  # type: ignore[assignment]
            for row in range(len(block)):
                leaf = np.uint64(-nodes[row] - 1)
                for output in range(leaf_values.shape[1]):
                    block_totals[row, output] += leaf_values[leaf, output]
