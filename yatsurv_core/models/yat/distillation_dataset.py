"""The dataset for knowledge distillation: real and synthetic rows, each labelled with the teacher's log-risk."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from yatsurv_core.preprocessing import Encoder
from yatsurv_core.survival import Outcome

from .initialization import sample_training_rows
from .rare_levels import MAX_RARE_LEVELS, RareLevels
from .ridge import fit_ridge_regression

# More rows than these improve held-out fidelity by less than 0.001.
_MAX_REAL_ROWS = 4500
_MIN_TOTAL_ROWS = 3000
# A wide table gets fewer rows, so that a step takes at most about 20 ms, but never fewer than the second number.
_MAX_ELEMENTS = 10_000_000
_MIN_ROW_LIMIT = 500
# The probability that a synthetic row takes a variable from another patient. Much more gives implausible rows.
_SWAP_PROBABILITY = 0.15
_WIDE_SWAP_PROBABILITY = 0.5
# Enough synthetic carriers of a rare level to hold a prototype against the gradient of all other rows.
_CARRIER_COUNT = 60
# A rare level gets a prototype if it doubles or halves the hazard, with at least this z-score.
_MIN_RARE_EFFECT = np.log(2)
_MIN_RARE_Z_SCORE = 4.0


@dataclass(frozen=True, eq=False)
class SyntheticSamples:
    """Sample ``i`` is training row ``base_rows[i]`` with each variable ``v`` from row ``source_rows[i, v]``."""

    base_rows: np.ndarray
    source_rows: np.ndarray

    def to_encoded(self, encoded: np.ndarray, encoder: Encoder) -> np.ndarray:
        return np.take_along_axis(encoded, self.source_rows[:, encoder.variable_indices], axis=0)

    def to_table(self, table: pd.DataFrame, encoder: Encoder) -> pd.DataFrame:
        source_rows = dict(zip(encoder.names, self.source_rows.T, strict=True))
        return pd.DataFrame(
            {name: values.array.take(source_rows.get(name, self.base_rows)) for name, values in table.items()}
        )


@dataclass(frozen=True)
class TeacherLabels:
    """The teacher's log-risks, by kind of row.

    ``label_rows`` takes indices of training rows. ``label_synthetic`` is None for a teacher that has only
    precomputed predictions.
    """

    label_rows: Callable[[np.ndarray], np.ndarray]
    label_synthetic: Callable[[SyntheticSamples], np.ndarray] | None


@dataclass(frozen=True, eq=False)
class DistillationDataset:
    """The rows on which the student is trained.

    Attributes
    ----------
    encoded : ndarray of shape (rows, columns)
        The first ``real_count`` rows are patients, and the rest are synthetic.
    risk, sample_weight : ndarray of shape (rows,)
        The teacher's log-risk, and the case weight.
    real_count : int
    is_wide : bool
        Whether the cohort has more columns than events.
    rare_centres, rare_risks : ndarray of shape (levels, columns) and (levels,)
        The mean row and mean log-risk of the carriers of each rare level to which the teacher gives a large effect.
    """

    encoded: np.ndarray
    risk: np.ndarray
    sample_weight: np.ndarray
    real_count: int
    is_wide: bool
    rare_centres: np.ndarray
    rare_risks: np.ndarray


def build_distillation_dataset(
    encoded: np.ndarray,
    outcome: Outcome,
    encoder: Encoder,
    rare_levels: RareLevels,
    labels: TeacherLabels,
    generator: np.random.Generator,
) -> DistillationDataset:
    """Label a sample of the training rows, synthetic variations of them, and synthetic carriers of rare levels."""
    row_limit = max(_MAX_ELEMENTS // encoded.shape[1], _MIN_ROW_LIMIT)
    real_rows = generator.permutation(sample_training_rows(encoded, outcome, generator))
    real_rows = real_rows[: min(_MAX_REAL_ROWS, row_limit)]
    sample_weight = np.ones(len(encoded)) if outcome.weight is None else outcome.weight
    dataset = DistillationDataset(
        encoded[real_rows],
        labels.label_rows(real_rows),
        sample_weight[real_rows],
        real_count=len(real_rows),
        is_wide=bool(encoded.shape[1] > outcome.event.sum()),
        rare_centres=encoded[:0],
        rare_risks=np.empty(0),
    )

    def append_samples(dataset: DistillationDataset, samples: SyntheticSamples) -> DistillationDataset:
        if labels.label_synthetic is None or not len(samples.base_rows):
            return dataset
        return replace(
            dataset,
            encoded=np.vstack([dataset.encoded, samples.to_encoded(encoded, encoder)]),
            risk=np.append(dataset.risk, labels.label_synthetic(samples)),
            sample_weight=np.append(dataset.sample_weight, sample_weight[samples.base_rows]),
        )

    variable_count = len(encoder.variables)
    synthetic_count = max(min(_MIN_TOTAL_ROWS, row_limit) - len(real_rows), 0)
    swap_probability = _WIDE_SWAP_PROBABILITY if dataset.is_wide else _SWAP_PROBABILITY
    samples = _draw_samples(real_rows, (synthetic_count, variable_count), swap_probability, generator)
    dataset = append_samples(dataset, samples)
    for column, carrier_rows in _find_influential_levels(rare_levels, encoded, dataset, labels):
        samples = _draw_samples(real_rows, (_CARRIER_COUNT, variable_count), 0.0, generator)
        samples.source_rows[:, encoder.variable_indices[column]] = carrier_rows[0]
        dataset = replace(
            append_samples(dataset, samples),
            rare_centres=np.vstack([dataset.rare_centres, encoded[carrier_rows].mean(axis=0)]),
            rare_risks=np.append(dataset.rare_risks, labels.label_rows(carrier_rows).mean()),
        )
    return dataset


def _draw_samples(
    real_rows: np.ndarray, shape: tuple[int, int], swap_probability: float, generator: np.random.Generator
) -> SyntheticSamples:
    """Draw synthetic samples that cycle through ``real_rows``. ``shape`` is ``(samples, variables)``."""
    base_rows = np.resize(real_rows, shape[0])
    is_swapped = generator.random(shape) < swap_probability
    source_rows = np.where(is_swapped, generator.choice(real_rows, shape), base_rows[:, None])
    return SyntheticSamples(base_rows, source_rows)


def _find_influential_levels(
    rare_levels: RareLevels, encoded: np.ndarray, dataset: DistillationDataset, labels: TeacherLabels
) -> list[tuple[int, np.ndarray]]:
    """Return the column and carrier rows of each rare level whose log-risks the other columns do not explain."""
    if not len(rare_levels.columns):
        return []
    common_columns = np.setdiff1d(np.arange(encoded.shape[1]), rare_levels.columns)
    coefficients = fit_ridge_regression(dataset.encoded[:, common_columns], dataset.risk)
    residuals = dataset.risk - dataset.encoded[:, common_columns] @ coefficients
    is_carrier = rare_levels.flag_carriers(encoded)
    is_carrier &= is_carrier.cumsum(axis=0, dtype=np.int32) <= _CARRIER_COUNT
    carrier_rows = np.flatnonzero(is_carrier.any(axis=1))
    linear_risk = encoded[np.ix_(carrier_rows, common_columns)] @ coefficients
    excess_risk = labels.label_rows(carrier_rows) - linear_risk - residuals.mean()
    carrier_counts = is_carrier.sum(axis=0)
    effects = np.abs(excess_risk @ is_carrier[carrier_rows]) / carrier_counts
    is_significant = effects * np.sqrt(carrier_counts) > _MIN_RARE_Z_SCORE * residuals.std()
    is_influential = is_significant & (effects > _MIN_RARE_EFFECT)
    order = np.argsort(-effects, kind="stable")
    levels = order[is_influential[order]][:MAX_RARE_LEVELS]
    return [(rare_levels.columns[level], np.flatnonzero(is_carrier[:, level])) for level in levels]
