"""The two recipes from start to finish: knowledge distillation, which is the default, and the published one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from yatsurv_core.models.predictors import ModelPredictor
from yatsurv_core.models.schedule import MAX_FULL_BATCH_ROWS, TrainingHistory
from yatsurv_core.preprocessing import Encoder
from yatsurv_core.survival import Outcome, fit_cox_slope

from .anonymity import PatientRecords
from .configuration import YatSettings
from .cox_training import fit_default_teacher, train_published_prototypes
from .distillation import distill_prototypes
from .distillation_dataset import SyntheticSamples, TeacherLabels, build_distillation_dataset
from .initialization import limit_prototype_count
from .prototypes import PrototypeSet
from .rare_levels import RareLevels
from .teachers import Teacher


class TrainingResult(NamedTuple):
    """``prototypes`` are in descending order of influence. ``initial_count`` is their number before pruning."""

    prototypes: PrototypeSet
    history: TrainingHistory
    initial_count: int
    teacher: Teacher | None = None


def fit_by_distillation(
    encoded: np.ndarray,
    outcome: Outcome,
    encoder: Encoder,
    settings: YatSettings,
    generator: np.random.Generator,
    teacher: Teacher | None = None,
    table: pd.DataFrame | None = None,
) -> TrainingResult:
    """Distil a teacher into local prototypes: the default teacher, or ``teacher``, which predicts from ``table``."""
    rare_levels = RareLevels(encoder, encoded)
    if teacher is None or table is None:
        predict_risk = fit_default_teacher(encoded, outcome, encoder, rare_levels, settings.device, generator)
        labels = TeacherLabels(
            lambda rows: predict_risk(encoded[rows]),
            lambda samples: predict_risk(samples.to_encoded(encoded, encoder)),
        )
    else:
        labels = _make_teacher_labels(teacher, table, encoder)
    dataset = build_distillation_dataset(encoded, outcome, encoder, rare_levels, labels, generator)
    settings = replace(settings, n_prototypes=limit_prototype_count(settings.n_prototypes, len(outcome)))
    records = PatientRecords(encoder, encoded)
    student, history, initial_count = distill_prototypes(dataset, records, settings, generator)
    if teacher and teacher.slope:
        # An overfitted teacher inflates its in-sample calibration slope, so the student's is used instead.
        shrinkage = _estimate_shrinkage(student, encoded, outcome)
        student = student.scale_weights(shrinkage)
        teacher = replace(teacher, slope=shrinkage * teacher.slope)
    return TrainingResult(
        student.sort_by_influence(encoded[:MAX_FULL_BATCH_ROWS]), history, initial_count, teacher
    )


def fit_published_recipe(
    encoded: np.ndarray,
    outcome: Outcome,
    encoder: Encoder,
    settings: YatSettings,
    generator: np.random.Generator,
) -> TrainingResult:
    """Follow Bouhsine (2026). Unless ``settings.as_published``, then shrink the weights by their Cox slope."""
    prototypes, history = train_published_prototypes(encoded, outcome, settings, generator)
    prototypes = PatientRecords(encoder, encoded).anonymise_prototypes(prototypes)
    if not settings.as_published:
        prototypes = prototypes.scale_weights(_estimate_shrinkage(prototypes, encoded, outcome))
    return TrainingResult(
        prototypes.sort_by_influence(encoded[:MAX_FULL_BATCH_ROWS]), history, len(prototypes)
    )


def _make_teacher_labels(teacher: Teacher, table: pd.DataFrame, encoder: Encoder) -> TeacherLabels:
    def label_rows(rows: np.ndarray) -> np.ndarray:
        return teacher.predict_log_risk(table.iloc[rows])

    def label_synthetic(samples: SyntheticSamples) -> np.ndarray:
        return teacher.predict_log_risk(samples.to_table(table, encoder))

    can_predict = isinstance(teacher.predictor, ModelPredictor)
    return TeacherLabels(label_rows, label_synthetic if can_predict else None)


def _estimate_shrinkage(prototypes: PrototypeSet, encoded: np.ndarray, outcome: Outcome) -> float:
    """Return the in-sample calibration slope, capped at 1."""
    return min(fit_cox_slope(prototypes.predict_risk(encoded), outcome), 1.0)
