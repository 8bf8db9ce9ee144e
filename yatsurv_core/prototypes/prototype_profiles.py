"""The profiles of a Yat model's prototypes, among the patients around them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.preprocessing import CategoricalVariable
from yatsurv_core.survival import KaplanMeier, kaplan_meier
from yatsurv_core.tables import format_value

from .descriptions import format_labelled_value

# Hundreds are then near each prototype.
MAX_PROFILED_PATIENTS = 20_000

# Encoded values this close count as tied.
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class PrototypeProfiles:
    """A model's prototypes among ``patients``: its training cohort, or a sample of 20,000 from it.

    Attributes
    ----------
    profiles : DataFrame of shape (K, variables)
        In the variables' own units.
    percentiles : DataFrame of shape (K, variables)
        The fraction of patients below the prototype, counting ties as half. Levels count in their listed order.
    distinctiveness : DataFrame of shape (K, variables)
        Each variable's squared distance from the average patient, in the kernel's space.
    weights, influence : ndarray of shape (K,)
        The weights, and the standard deviation of each term over the patients.
    nearest, distance, risk : ndarray of shape (patients,)
        Each patient's nearest prototype, the distance to it, and their log hazard ratio to the average patient.
    patient_map, prototype_map : ndarray of shape (patients or K, 2)
        Coordinates on the first two principal axes of the kernel's space.
    explained_variance_ratio : float
        The fraction of the variance that those axes explain.
    """

    patients: Cohort
    profiles: pd.DataFrame
    percentiles: pd.DataFrame
    distinctiveness: pd.DataFrame
    weights: np.ndarray
    influence: np.ndarray
    nearest: np.ndarray
    distance: np.ndarray
    risk: np.ndarray
    patient_map: np.ndarray
    prototype_map: np.ndarray
    explained_variance_ratio: float

    def describe_prototype(self, prototype: int, variable_count: int = 2) -> list[str]:
        """Return the prototype's most distinctive values, each as a phrase such as "Age 61.2 years"."""
        names = self.distinctiveness.iloc[prototype].nlargest(variable_count).index
        return [
            format_labelled_value(self.patients.get_label(name), self.profiles[name].iloc[prototype])
            for name in names
        ]

    def make_profile_table(self, prototype: int, max_variables: int | None = None) -> pd.DataFrame:
        """Tabulate the prototype beside typical values of its nearest patients and of all, most distinctive first."""
        ranking = self.distinctiveness.iloc[prototype].sort_values(ascending=False, kind="stable")
        names = ranking.index[:max_variables]
        all_values = self.patients.X[names]
        nearest_values = all_values[self.nearest == prototype]
        return pd.DataFrame(
            {
                "Variable": [self.patients.get_label(name) for name in names],
                "Prototype": [format_value(self.profiles[name].iloc[prototype]) for name in names],
                "Nearest": [_format_typical_value(column) for _, column in nearest_values.items()],
                "All": [_format_typical_value(column) for _, column in all_values.items()],
            }
        )

    def get_nearest_patients(self, prototype: int) -> Cohort:
        """Return the patients nearer to this prototype than to any other, the nearest first."""
        rows = np.flatnonzero(self.nearest == prototype)
        return self.patients.subset(rows[np.argsort(self.distance[rows], kind="stable")])

    def estimate_survival(self, prototype: int) -> dict[str, KaplanMeier]:
        """Return observed curves, from entry, of the prototype's nearest patients, if any, and of all patients."""
        groups = {f"Nearest to {prototype}": self.get_nearest_patients(prototype), "All": self.patients}
        return {
            name: kaplan_meier(group.outcome.to_time_since_entry())
            for name, group in groups.items()
            if len(group)
        }

    def to_frame(self) -> pd.DataFrame:
        """Return one row per prototype: its weight, influence and patient count, then its profile."""
        columns = {
            "readout weight": self.weights,
            "influence": self.influence,
            "nearest patients": np.bincount(self.nearest, minlength=len(self.weights)),
        }
        return pd.concat([pd.DataFrame(columns, index=self.profiles.index), self.profiles], axis=1)

    def to_map_frame(self) -> pd.DataFrame:
        """Return one row per patient, with their coordinates on the map."""
        columns = {
            "nearest prototype": self.nearest,
            "log hazard ratio": self.risk,
            "axis 1": self.patient_map[:, 0],
            "axis 2": self.patient_map[:, 1],
        }
        return pd.DataFrame(columns, index=self.patients.X.index.rename("patient"))


def compute_prototype_profiles(model: YatSurvival, train: Cohort) -> PrototypeProfiles:
    """Describe the prototypes of ``model`` against its training patients."""
    patients = sample_cohort(train, MAX_PROFILED_PATIENTS)
    prototypes = model.bank_
    profiles = model.prototypes_
    encoded = model.encode(patients.X)
    terms = prototypes.compute_terms(encoded)
    squared_distances = prototypes.compute_squared_distances(encoded)

    mean = encoded.mean(axis=0)
    points = (encoded - mean) * prototypes.relevance
    centres = (prototypes.centres - mean) * prototypes.relevance
    axis_count = min(2, *points.shape)
    axes = np.zeros((2, points.shape[1]))
    axes[:axis_count] = randomized_svd(points, axis_count, random_state=0)[2]
    patient_map = points @ axes.T

    percentiles = {}
    distinctiveness = {}
    for variable, block in zip(model.encoder_.variables, model.encoder_.blocks, strict=True):
        if isinstance(variable, CategoricalVariable):
            patient_values = variable.decode(encoded[:, block]).codes
            prototype_values = profiles[variable.name].cat.codes.to_numpy()
        else:
            patient_values = encoded[:, block.start]
            prototype_values = prototypes.centres[:, block.start]
        percentiles[variable.name] = _compute_percentiles(prototype_values, patient_values)
        distinctiveness[variable.name] = (centres[:, block] ** 2).sum(axis=1)
    return PrototypeProfiles(
        patients,
        profiles,
        pd.DataFrame(percentiles),
        pd.DataFrame(distinctiveness),
        model.weights_,
        influence=terms.std(axis=0),
        nearest=squared_distances.argmin(axis=1),
        distance=np.sqrt(squared_distances.min(axis=1)),
        risk=terms.sum(axis=1) - model.average_risk_,
        patient_map=patient_map,
        prototype_map=centres @ axes.T,
        explained_variance_ratio=float((patient_map**2).sum() / max((points**2).sum(), 1e-300)),
    )


def _compute_percentiles(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the fraction of ``reference`` below each of ``values``, counting ties as half."""
    reference = np.sort(reference)
    below_counts = np.searchsorted(reference, values - _TIE_TOLERANCE)
    below_or_tied_counts = np.searchsorted(reference, values + _TIE_TOLERANCE)
    return (below_counts + below_or_tied_counts) / 2 / len(reference)


def _format_typical_value(values: pd.Series) -> str:
    """Format the median of a number, or else the most common level with its percentage."""
    observed = values.dropna()
    if observed.empty:
        return "–"
    if observed.dtype.kind in "iuf":
        return format_value(float(observed.median()))
    fractions = observed.value_counts(normalize=True)
    return f"{fractions.index[0]} ({fractions.iloc[0]:.0%})"
