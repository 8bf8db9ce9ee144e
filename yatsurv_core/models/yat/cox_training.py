"""Train on the Cox likelihood: the default teacher, and the published recipe."""

from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial

import numpy as np

from yatsurv_core.models.cox_loss import train_on_cox_loss
from yatsurv_core.models.schedule import MAX_FULL_BATCH_ROWS, TrainingHistory
from yatsurv_core.preprocessing import Encoder
from yatsurv_core.survival import Outcome, RiskSets

from .configuration import MIN_PATIENTS, PUBLISHED_CONFIG, TEACHER_CONFIG, TEACHER_WIDE_PROTOTYPE, YatSettings
from .initialization import (
    CentreGroup,
    choose_centres,
    estimate_effect_sizes,
    initialize_centres,
    initialize_relevance,
    limit_prototype_count,
    sample_training_rows,
)
from .network import InitialState, YatNetwork
from .objectives import CoxObjective
from .projection import CentreBounds, FeasibleSet, find_distinct_rows
from .prototypes import PrototypeSet
from .rare_levels import RareLevels
from .ridge import fit_ridge_cox, tune_ridge_cox

type RiskFunction = Callable[[np.ndarray], np.ndarray]
"""From encoded rows to log-risks."""

# Fixed, so that ``n_prototypes`` changes only the student.
_TEACHER_PROTOTYPES = 24
# With fewer events per column the teacher would overfit, so its priors tighten in proportion.
_MIN_EVENTS_PER_COLUMN = 5
# Large, since the screening fit need only rank the columns.
_SCREENING_PENALTY = 20.0
# Wide prototypes start in this fraction of the highest and of the lowest risks, where they span the whole trend.
_TAIL_FRACTION = 0.15


def fit_default_teacher(
    encoded: np.ndarray,
    outcome: Outcome,
    encoder: Encoder,
    rare_levels: RareLevels,
    device: str,
    generator: np.random.Generator,
) -> RiskFunction:
    """Fit broad prototypes, or a ridge where columns outnumber events, and then the effects of rare levels."""
    rows = sample_training_rows(encoded, outcome, generator)
    if encoded.shape[1] > outcome.event.sum():
        coefficients = tune_ridge_cox(encoded[rows], outcome[rows], generator)
        predict_trend: RiskFunction = partial(_predict_linear_risk, coefficients)
    else:
        predict_trend = _train_teacher_prototypes(
            encoded, outcome, rows, encoder, device, generator
        ).predict_risk
    if not len(rare_levels.columns):
        return predict_trend
    effects = rare_levels.estimate_effects(encoded, outcome, predict_trend(encoded))
    return lambda encoded_rows: (
        predict_trend(encoded_rows) + rare_levels.flag_carriers(encoded_rows) @ effects
    )


def train_published_prototypes(
    encoded: np.ndarray, outcome: Outcome, settings: YatSettings, generator: np.random.Generator
) -> tuple[PrototypeSet, TrainingHistory]:
    """Train prototypes as Bouhsine (2026) does."""
    centres = choose_centres(CentreGroup(encoded, settings.n_prototypes), settings.seeding, generator)
    if settings.seeding == "random":
        centres = centres + generator.normal(0, 0.01, centres.shape)
    count = len(centres)
    prototypes = PrototypeSet(
        centres,
        relevance=np.ones(encoded.shape[1]),
        bias=np.full(count, PUBLISHED_CONFIG.prototype.bias),
        epsilon=np.full(count, PUBLISHED_CONFIG.prototype.epsilon),
        weights=generator.normal(0, count**-0.5, (count, 1)),
    )
    bounds = CentreBounds(np.full_like(centres, -np.inf), np.full_like(centres, np.inf))
    state = InitialState(prototypes, bounds, readout_unit=np.ones(count), readout_precision=np.zeros(count))
    network = YatNetwork(state, PUBLISHED_CONFIG, CoxObjective(), device=settings.device)
    schedule = replace(PUBLISHED_CONFIG.schedule, shuffle=settings.shuffle)
    parameters, history = train_on_cox_loss(network, encoded, outcome, schedule, generator)
    return network.to_prototypes(parameters), history


def _predict_linear_risk(coefficients: np.ndarray, encoded: np.ndarray) -> np.ndarray:
    return encoded @ coefficients


def _train_teacher_prototypes(
    encoded: np.ndarray,
    outcome: Outcome,
    sample_rows: np.ndarray,
    encoder: Encoder,
    device: str,
    generator: np.random.Generator,
) -> PrototypeSet:
    """Initialise the teacher on ``sample_rows``, and train it on all rows."""
    sample = encoded[sample_rows]
    sample_outcome = outcome[sample_rows]
    if len(outcome) <= MAX_FULL_BATCH_ROWS:
        # The sample is then the whole cohort in canonical order, so the input order cannot affect the fit.
        encoded = sample
        outcome = sample_outcome
    count = limit_prototype_count(_TEACHER_PROTOTYPES, len(outcome))
    state = _initialize_teacher(sample, sample_outcome, FeasibleSet(encoder, encoded), count, generator)
    network = YatNetwork(state, TEACHER_CONFIG, CoxObjective(), device=device)
    parameters, _ = train_on_cox_loss(network, encoded, outcome, TEACHER_CONFIG.schedule, generator)
    return network.to_prototypes(parameters)


def _initialize_teacher(
    encoded: np.ndarray,
    outcome: Outcome,
    feasible_set: FeasibleSet,
    count: int,
    generator: np.random.Generator,
) -> InitialState:
    """Put up to four wide prototypes in the tails of a linear risk, and the local ones among all patients."""
    penalty_factor = max(1.0, _MIN_EVENTS_PER_COLUMN * encoded.shape[1] / outcome.event.sum())
    relevance, linear_risk = _screen_columns(encoded, outcome, feasible_set.can_be_nonlinear, penalty_factor)

    points = encoded * relevance
    wide_count = min(count, 4 if count >= 12 else 2)
    tail_size = max(int(_TAIL_FRACTION * len(points)), MIN_PATIENTS * wide_count // 2, MIN_PATIENTS)
    risk_order = np.argsort(linear_risk, kind="stable")
    groups = [
        CentreGroup(points[risk_order[:tail_size]], wide_count // 2),
        CentreGroup(points[risk_order[-tail_size:]], wide_count - wide_count // 2),
        CentreGroup(points, count - wide_count),
    ]
    group_configs = [TEACHER_WIDE_PROTOTYPE, TEACHER_WIDE_PROTOTYPE, TEACHER_CONFIG.prototype]
    centres, group_indices = initialize_centres(groups, "kmeans", generator)
    centres = feasible_set.project_centres(centres / relevance)
    distinct_rows = find_distinct_rows(centres)

    configs = [astuple(group_configs[index]) for index in group_indices[distinct_rows]]
    bias, epsilon, readout_precision, readout_unit = np.array(configs).T
    prototypes = PrototypeSet(centres[distinct_rows], relevance, bias, epsilon, np.zeros((len(configs), 1)))
    stds = prototypes.compute_activations(encoded).std(axis=0)
    readout_unit = readout_unit / (np.where(stds > 1e-6, stds, 1.0) * np.sqrt(len(prototypes)))
    bounds = feasible_set.make_bounds(prototypes.centres, feasible_set.is_continuous)
    return InitialState(prototypes, bounds, readout_unit, readout_precision, (penalty_factor,) * 3)


def _screen_columns(
    encoded: np.ndarray, outcome: Outcome, can_be_nonlinear: np.ndarray, penalty_factor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the initial relevance and a linear risk, both from a ridge Cox fit.

    With ``penalty_factor`` above 1 the small coefficients are mostly noise. The large ones then get more of the
    relevance, and the risk is fitted again with penalties to match.
    """
    risk_sets = RiskSets(outcome)
    fit_coefficients = partial(
        fit_ridge_cox, risk_sets=risk_sets, penalty=_SCREENING_PENALTY * penalty_factor
    )
    sizes, coefficients = estimate_effect_sizes(encoded, can_be_nonlinear, fit_coefficients)
    exponent = min(penalty_factor, 2.5)
    importance = (sizes / max(sizes.max(), 1e-12)) ** exponent
    if penalty_factor > 1:
        scales = np.sqrt(importance)
        coefficients = scales * fit_ridge_cox(encoded * scales, risk_sets, _SCREENING_PENALTY / 2)
    floor = min(0.2, 4 / encoded.shape[1]) / exponent**2
    return initialize_relevance(importance, floor), encoded @ coefficients
