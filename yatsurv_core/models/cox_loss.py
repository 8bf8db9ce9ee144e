"""The Cox partial likelihood as the training loop's loss: its batches and its validation set."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from yatsurv_core.metrics import Concordance
from yatsurv_core.survival import Outcome, RiskSets, RiskTable

from .optimizer import Batch, Network, ValidationSet, train_network
from .schedule import MAX_FULL_BATCH_ROWS, Schedule, TrainingHistory

# Large, so that a batch's risk sets represent the cohort's.
_BATCH_SIZE = 8192
# A very large cohort gets extra steps, so that training sees all of its rows.
_MIN_EPOCHS = 3


def train_on_cox_loss(
    network: Network,
    encoded: np.ndarray,
    outcome: Outcome,
    schedule: Schedule,
    generator: np.random.Generator,
) -> tuple[np.ndarray, TrainingHistory]:
    """Minimise the summed negative partial log-likelihood, and return the parameters and the history.

    Up to 20,000 rows, every step sees them all. Beyond that it sees one of several random batches, whose events
    are compared with those at risk in the same batch: a nested case-control sample of the full risk sets.
    """
    training_rows, validation_rows = _split_rows(outcome, schedule, generator)
    validation = None
    if len(validation_rows):
        validation_rows = validation_rows[:MAX_FULL_BATCH_ROWS]
        validation = _make_validation_set(encoded[validation_rows], outcome[validation_rows], schedule)
    steps = max(schedule.steps, _MIN_EPOCHS * len(training_rows) // _BATCH_SIZE)
    batches = _generate_batches(encoded, outcome, training_rows, schedule, generator)
    return train_network(network, batches, replace(schedule, steps=steps), validation)


def _split_rows(
    outcome: Outcome, schedule: Schedule, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the training and validation rows, with clusters whole. Hold out none unless both have an event."""
    validation_count = int(schedule.validation_fraction * len(outcome))
    order = np.arange(len(outcome))
    if validation_count and (schedule.shuffle or outcome.cluster is not None):
        units = outcome.resampling_units
        if schedule.shuffle:
            unit_ranks = generator.permutation(units.max() + 1).argsort()[units]
        else:
            unit_ranks = pd.factorize(units)[0]
        order = np.argsort(unit_ranks, kind="stable")
        last_rank = unit_ranks[order[validation_count - 1]]
        validation_count = int(np.searchsorted(unit_ranks[order], last_rank, side="right"))
    validation_rows, training_rows = np.split(order, [validation_count])
    if outcome.event[validation_rows].any() and outcome.event[training_rows].any():
        return training_rows, validation_rows
    return order, order[:0]


def _make_validation_set(encoded: np.ndarray, outcome: Outcome, schedule: Schedule) -> ValidationSet:
    risk_sets = RiskSets(outcome, ties=schedule.ties)

    def evaluate_risk(risk: np.ndarray) -> tuple[float, float]:
        concordance = Concordance(outcome, risk).value
        score = concordance if schedule.select_by_concordance else risk_sets.compute_log_likelihood(risk)
        return score, concordance

    return ValidationSet(encoded, evaluate_risk)


def _generate_batches(
    encoded: np.ndarray,
    outcome: Outcome,
    rows: np.ndarray,
    schedule: Schedule,
    generator: np.random.Generator,
) -> Iterator[Batch]:
    """Yield ``rows`` as one batch or, if they are many, as random batches. Skip a batch without events."""
    outcome = outcome[rows]
    event_weights = np.ones(len(rows))
    # Under delayed entry the curve starts from a few at risk, whose events could give all later ones no weight.
    if schedule.weight_by_survival and outcome.entry is None:
        survival = RiskTable(outcome).survival[outcome.timeline[1], 0]
        event_weights = survival / survival[outcome.event].mean()
    batch_indices = [np.arange(len(rows))]
    if len(rows) > MAX_FULL_BATCH_ROWS:
        batch_indices = np.array_split(generator.permutation(len(rows)), len(rows) // _BATCH_SIZE)
    event_count = int(outcome.event.sum())
    for indices in batch_indices:
        if outcome.event[indices].any():
            risk_sets = RiskSets(outcome[indices], ties=schedule.ties, event_weights=event_weights[indices])
            yield Batch(encoded[rows[indices]], partial(_compute_cox_loss, risk_sets, event_count))


def _compute_cox_loss(risk_sets: RiskSets, event_count: int, risk: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the batch's loss per event, and the gradient scaled up to the cohort's ``event_count``."""
    log_likelihood, gradient = risk_sets.compute_value_and_gradient(risk)
    return -log_likelihood / risk_sets.n_events, gradient * (-event_count / risk_sets.n_events)
