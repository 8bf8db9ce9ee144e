"""Knowledge distillation: train local prototypes, the student, to reproduce a teacher's log-risks."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import nnls

from yatsurv_core.models.optimizer import Batch, train_network
from yatsurv_core.models.schedule import TrainingHistory

from .anonymity import PatientRecords
from .configuration import HIGH_DIMENSION, STUDENT_CONFIG, DistillationConfig, YatSettings
from .distillation_dataset import DistillationDataset
from .gaussian_mixture import find_binary_columns
from .initialization import CentreGroup, estimate_effect_sizes, initialize_centres, initialize_relevance
from .network import InitialState, YatNetwork
from .objectives import DistillationObjective, compute_distillation_loss
from .projection import CentreBounds, FeasibleSet, find_distinct_rows
from .prototypes import PrototypeSet
from .ridge import fit_ridge_regression

# Smaller batches save little, since a step is then mostly overhead.
_BATCH_SIZE = 750
# As a fraction of the mean importance.
_RELEVANCE_FLOOR = 0.03
# The scale of the teacher's standardised log-risk, beside the covariates, in the k-means that initialises centres.
_TARGET_SCALE = 1.3
# Each term starts with this standard deviation, over sqrt(K).
_INITIAL_READOUT = 0.45
# A prototype's own log-risk must be this many standard deviations from the mean, on the side of its weight.
# With less, another sample of patients could put the mean on its other side.
_MIN_SIGN_MARGIN = 0.15
# When a prototype is dropped, the others are refitted with this ridge towards their trained values.
_REFIT_RIDGE = 0.1


def distill_prototypes(
    dataset: DistillationDataset,
    records: PatientRecords,
    settings: YatSettings,
    generator: np.random.Generator,
) -> tuple[PrototypeSet, TrainingHistory, int]:
    """Return the student, its training history, and the number of distinct initial centres.

    Each prototype's weight keeps the sign of its initial centre's log-risk against the mean.
    """
    real_risk = dataset.risk[: dataset.real_count]
    real_weight = dataset.sample_weight[: dataset.real_count]
    risk_mean = np.average(real_risk, weights=real_weight)
    risk_std = np.sqrt(np.average((real_risk - risk_mean) ** 2, weights=real_weight))
    target = (dataset.risk - risk_mean) / max(risk_std, 1e-9)

    state = _initialize_student(dataset, target, risk_mean, records.feasible_set, settings, generator)
    config = DistillationConfig().scale_rewards(settings.locality, dataset.encoded.shape[1], risk_std)
    network = YatNetwork(
        state,
        STUDENT_CONFIG,
        DistillationObjective(config),
        device=settings.device,
        round_centres=partial(_round_centres, records),
    )
    batch_rows = np.array_split(generator.permutation(len(target)), math.ceil(len(target) / _BATCH_SIZE))
    batches = [
        Batch(
            dataset.encoded[rows],
            partial(compute_distillation_loss, target[rows], dataset.sample_weight[rows]),
        )
        for rows in batch_rows
    ]
    schedule = replace(STUDENT_CONFIG.schedule, check_every=len(batches))
    parameters, history = train_network(network, batches, schedule)
    if history.chosen_step < schedule.steps:
        raise ArithmeticError(f"Distillation diverged after step {history.chosen_step} of {schedule.steps}.")

    student = records.anonymise_prototypes(network.to_prototypes(parameters))
    student = _prune_prototypes(student, dataset, target)
    return student.scale_weights(risk_std), history, len(state.prototypes)


def _initialize_student(
    dataset: DistillationDataset,
    target: np.ndarray,
    risk_mean: float,
    feasible_set: FeasibleSet,
    settings: YatSettings,
    generator: np.random.Generator,
) -> InitialState:
    """Put up to a quarter of the prototypes at rare levels, and the rest at clusters of covariates and risk."""
    relevance = _estimate_relevance(dataset)
    rare_count = min(len(dataset.rare_risks), settings.n_prototypes // 4)
    cluster_count = settings.n_prototypes - rare_count
    real_rows = slice(dataset.real_count)
    points = np.column_stack([dataset.encoded[real_rows] * relevance, _TARGET_SCALE * target[real_rows]])
    # Patients far from the mean risk count more.
    point_weights = dataset.sample_weight[real_rows] * (np.abs(target[real_rows]) + 1e-6)
    if cluster_count == 1:
        # A single centre would lie at the mean risk, and so have no sign.
        point_weights = point_weights * np.where(target[real_rows] > 0, 1.0, 1e-6)
    group = CentreGroup(points, cluster_count, point_weights)
    clusters, _ = initialize_centres([group], settings.seeding, generator)

    centres = np.vstack([dataset.rare_centres[:rare_count], clusters[:, :-1] / relevance])
    centres = feasible_set.project_centres(centres)
    relative_risks = np.append(dataset.rare_risks[:rare_count] - risk_mean, clusters[:, -1])
    distinct_rows = find_distinct_rows(centres)
    count = len(distinct_rows)
    readout_unit = np.where(relative_risks[distinct_rows] < 0, -1.0, 1.0) / np.sqrt(count)
    prototypes = PrototypeSet(
        centres[distinct_rows],
        relevance,
        bias=np.full(count, STUDENT_CONFIG.prototype.bias),
        epsilon=np.full(count, STUDENT_CONFIG.prototype.epsilon),
        weights=_INITIAL_READOUT * readout_unit[:, None],
    )
    # Averaged over thousands of columns the relevance prior would vanish, and noise would decide the relevance.
    precision_factors = (1 / count, 1 / min(len(relevance), HIGH_DIMENSION), 1 / count)
    bounds = feasible_set.make_bounds(prototypes.centres, is_trainable=True)
    return InitialState(prototypes, bounds, readout_unit, np.zeros(count), precision_factors)


def _estimate_relevance(dataset: DistillationDataset) -> np.ndarray:
    """Regress the teacher's log-risk on the columns. In a wide table, large effects get more of the relevance."""
    fit_coefficients = partial(fit_ridge_regression, target=dataset.risk)
    if dataset.is_wide:
        importance = fit_coefficients(dataset.encoded) ** 2
    else:
        can_be_nonlinear = ~find_binary_columns(dataset.encoded)
        importance, _ = estimate_effect_sizes(dataset.encoded, can_be_nonlinear, fit_coefficients)
    return initialize_relevance(importance, _RELEVANCE_FLOOR * importance.mean() + 1e-12)


def _round_centres(records: PatientRecords, prototypes: PrototypeSet) -> CentreBounds:
    """Return bounds that fix the discrete variables and counts of each centre at their nearest feasible values."""
    feasible_set = records.feasible_set
    centres = feasible_set.round_counts(feasible_set.project_centres(prototypes.centres))
    if not feasible_set.is_real_valued.any():
        # These centres are final, and the other parameters can still adjust to a change of level.
        centres = records.anonymise_prototypes(replace(prototypes, centres=centres)).centres
    return feasible_set.make_bounds(centres, feasible_set.is_real_valued)


def _prune_prototypes(
    student: PrototypeSet, dataset: DistillationDataset, target: np.ndarray
) -> PrototypeSet:
    """Convert standardised coefficients to weights, and drop unused, duplicate and wrongly signed prototypes.

    A sign is wrong unless the prototype's own log-risk is clearly on that side of the mean. The worst prototype is
    dropped and the rest are refitted, until no sign is wrong.
    """
    real_rows = slice(dataset.real_count)
    root_weights = np.sqrt(dataset.sample_weight / dataset.sample_weight.sum())
    activations = student.compute_activations(dataset.encoded)
    centre_activations = student.compute_activations(student.centres)
    centre_activations -= np.average(activations[real_rows], axis=0, weights=dataset.sample_weight[real_rows])
    activations = (activations - root_weights**2 @ activations) * root_weights[:, None]
    stds = np.linalg.norm(activations, axis=0)
    units = np.sign(student.average_weights) / np.maximum(stds, 1e-9)
    design = activations * units
    magnitudes = np.where(stds > 1e-9, np.abs(student.average_weights), 0.0)

    # The penalties shrank all weights alike, which would understate every patient's distance from the mean.
    fitted = design @ magnitudes
    magnitudes *= max(fitted @ (root_weights * target), 0.0) / max(fitted @ fitted, 1e-300)

    ridge = _REFIT_RIDGE * np.eye(len(student))
    augmented_design = np.vstack([design, ridge])
    augmented_target = np.append(design @ magnitudes, ridge @ magnitudes)
    indices = np.intersect1d(np.flatnonzero(magnitudes > 1e-6), find_distinct_rows(student.centres))
    while len(indices):
        weights = units[indices] * nnls(augmented_design[:, indices], augmented_target)[0]
        margins = np.sign(weights) * (centre_activations[np.ix_(indices, indices)] @ weights)
        if margins.min() > _MIN_SIGN_MARGIN * np.linalg.norm(activations[:, indices] @ weights):
            return student[indices].replace_weights(weights)
        indices = np.delete(indices, margins.argmin())
    return student[:1].replace_weights(np.zeros(1))
