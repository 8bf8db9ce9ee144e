"""Decompose one patient's log-risk into one term per prototype."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.tables import format_value

from .descriptions import (
    LabelFunction,
    compute_variable_distances,
    flag_similar_variables,
    format_labelled_value,
)

# The exponential of anything much larger overflows float64.
_MAX_LOG_HAZARD_RATIO = 700.0


@dataclass(frozen=True, eq=False)
class Resemblance:
    """One patient compared with one prototype.

    Attributes
    ----------
    prototype : int
    alike : bool
        Whether the prototype's activation is higher for this patient than on average.
    term : float
        Its contribution to the patient's log hazard ratio against the average patient.
    shared, different : DataFrame
        By variable, the ``patient``'s value and the ``prototype``'s. A shared value is the same level, or a number
        within half a standard deviation; what is most distinctive of the prototype comes first. Differences are in
        order of their contribution to the distance. A missing or unseen value is in neither.
    """

    prototype: int
    alike: bool
    term: float
    shared: pd.DataFrame
    different: pd.DataFrame

    @property
    def factor(self) -> float:
        """The multiplier of the patient's hazard."""
        return float(compute_hazard_ratios(self.term))

    def format_values(self, label: LabelFunction = str, *, max_count: int = 2) -> tuple[list[str], list[str]]:
        """Return a phrase for each of the first ``max_count`` rows of ``shared``, and of ``different``."""
        shared = [
            format_labelled_value(label(name), patient_value)
            for name, patient_value, _ in self.shared[:max_count].itertuples()
        ]
        different = [
            f"{format_labelled_value(label(name), patient_value)} (prototype's {format_value(prototype_value)})"
            for name, patient_value, prototype_value in self.different[:max_count].itertuples()
        ]
        return shared, different

    def describe(self, label: LabelFunction = str, *, max_count: int = 2) -> str:
        """Return text such as "Like 3. Shares Age 84 years. Differs in BMI: 31 (prototype's 22)."."""
        shared, different = self.format_values(label, max_count=max_count)
        sentences = [f"{'Like' if self.alike else 'Unlike'} {self.prototype}."]
        if shared:
            sentences.append(f"Shares {', '.join(shared)}.")
        if different:
            sentences.append(f"Differs in {', '.join(different)}.")
        return " ".join(sentences)


@dataclass(frozen=True, eq=False)
class ScoreBreakdown:
    """One patient's ``score`` as the ``average`` training score plus one of ``terms`` per prototype.

    A deleted prototype's term is 0. ``alike`` is as in ``Resemblance``, and ``leading`` has one of those for each
    of the largest terms.
    """

    score: float
    average: float
    terms: np.ndarray
    alike: np.ndarray
    distances: np.ndarray
    deleted: tuple[int, ...]
    leading: tuple[Resemblance, ...] = ()

    @property
    def relative_score(self) -> float:
        """The log hazard ratio against a patient with the average score: the sum of ``terms``."""
        return self.score - self.average

    @property
    def hazard_ratio(self) -> float:
        return float(compute_hazard_ratios(self.relative_score))

    @property
    def by_size(self) -> list[int]:
        """The prototypes that are not deleted, largest term first."""
        order = np.argsort(-np.abs(self.terms), kind="stable").tolist()
        return [prototype for prototype in order if prototype not in self.deleted]

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame({"term": self.terms, "distance": self.distances}).rename_axis("prototype")
        deleted = frame.index.isin(self.deleted)
        return frame.assign(factor=np.exp(self.terms), alike=self.alike, deleted=deleted)


def score_breakdown(model: YatSurvival, patient: Covariates, *, leading: int = 3) -> ScoreBreakdown:
    """Split one patient's score into terms relative to the average training patient.

    Parameters
    ----------
    model : YatSurvival
        A fitted model, with any edits.
    patient : data frame of one row
        The patient's covariates.
    leading : int
        The number of prototypes to compare with the patient, variable by variable.

    Returns
    -------
    ScoreBreakdown
    """
    encoded = model.encode(patient)
    if len(encoded) != 1:
        raise InputError(f"This explains one patient, but {len(encoded):,} were given. Pass X.iloc[[row]].")
    prototypes = model.bank_
    centred_activations = prototypes.compute_activations(encoded)[0] - model.mean_activations_
    breakdown = ScoreBreakdown(
        score=float(prototypes.predict_risk(encoded)[0]),
        average=model.average_risk_,
        terms=centred_activations * model.weights_,
        alike=centred_activations > 0,
        distances=np.sqrt(prototypes.compute_squared_distances(encoded)[0]),
        deleted=model.deleted_,
    )
    row = model.encoder_.select_columns(patient)
    is_known = (row.notna().to_numpy() & ~model.encoder_.flag_unseen(row).to_numpy())[0]
    patient_values = row.to_numpy(object)[0]
    prototype_values = model.prototypes_.to_numpy(object)

    def compare_with_prototype(prototype: int) -> Resemblance:
        centre = prototypes.centres[prototype]
        is_similar = flag_similar_variables(model, encoded[0] - centre)
        distinctiveness = compute_variable_distances(model, centre)
        distances = compute_variable_distances(model, encoded[0] - centre)
        order = np.argsort(-np.where(is_similar, distinctiveness, distances), kind="stable")
        order = order[is_known[order]]
        columns = {"patient": patient_values, "prototype": prototype_values[prototype]}
        table = pd.DataFrame(columns, row.columns.rename("variable"))
        return Resemblance(
            prototype,
            alike=bool(breakdown.alike[prototype]),
            term=float(breakdown.terms[prototype]),
            shared=table.iloc[order[is_similar[order]]],
            different=table.iloc[order[~is_similar[order]]],
        )

    return replace(breakdown, leading=tuple(map(compare_with_prototype, breakdown.by_size[:leading])))


def find_nearest_patients(
    model: YatSurvival, patient: pd.DataFrame, among: Cohort, *, count: int = 5
) -> Cohort:
    """Return the ``count`` patients nearest in the kernel's space, nearest first, except one with the same id."""
    candidates = among.subset(~among.X.index.isin(patient.index))
    offsets = (model.encode(candidates.X) - model.encode(patient)) * model.bank_.relevance
    return candidates.subset(np.argsort(np.linalg.norm(offsets, axis=1), kind="stable")[:count])


def compute_hazard_ratios(log_hazard_ratios: np.ndarray | float) -> np.ndarray:
    """Exponentiate ``log_hazard_ratios`` without overflow."""
    return np.exp(np.minimum(log_hazard_ratios, _MAX_LOG_HAZARD_RATIO))
