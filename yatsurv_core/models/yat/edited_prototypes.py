"""Apply edits to a prototype set, and undo them exactly."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.preprocessing import Encoder

from .anonymity import PatientRecords
from .edits import Edit
from .prototypes import PrototypeSet

# Where many patients are identical, the distance to the nearest of them is 0. Patients are typically 2 apart.
_MIN_EPSILON = 0.05
# Enough to estimate a quantile of the distances.
_MAX_DISTANCE_ROWS = 20_000
# An added prototype's activation at its patient must be this multiple of its mean, or its effect is not local.
_MIN_ACTIVATION_RATIO = 1.5


def find_patient(patient: Hashable, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return the row whose id equals ``patient``, or does so as a string, from the first table that has one."""
    for table in tables:
        is_match = table.index.isin([patient])
        if not is_match.any():
            is_match = table.index.astype(str) == str(patient)
        rows = np.flatnonzero(is_match)
        if len(rows) > 1:
            raise InputError(
                f"Several rows have the id {patient!r}. Pass the one that you mean as patients=."
            )
        if len(rows):
            return table.iloc[rows]
    raise InputError(f"There is no patient {patient!r} to put a prototype at. Pass their row as patients=.")


@dataclass(frozen=True, eq=False)
class EditedPrototypeSet:
    """Prototypes, with the history of their edits.

    Attributes
    ----------
    prototypes : PrototypeSet
    mean_activations : ndarray of shape (K,)
        Over the training patients.
    deleted : tuple of int
    edits : tuple of Edit
    previous_weights : tuple of tuple of float
        For each edit, its prototype's weight in each period before it, so that undoing it is exact.
    """

    prototypes: PrototypeSet
    mean_activations: np.ndarray
    deleted: tuple[int, ...] = ()
    edits: tuple[Edit, ...] = ()
    previous_weights: tuple[tuple[float, ...], ...] = ()

    def check_prototype(self, prototype: object) -> int:
        """Return ``prototype`` as an int. Raise ``InputError`` if it is not the id of a prototype."""
        count = len(self.prototypes)
        if (
            isinstance(prototype, int | np.integer)
            and not isinstance(prototype, bool)
            and 0 <= prototype < count
        ):
            return int(prototype)
        raise InputError(f"There is no prototype {prototype!r}. Ids run from 0 to {count - 1}.")

    def reweight_prototype(self, edit: Edit) -> Self:
        """Apply a deletion or a scaling, to every period."""
        prototype = self.check_prototype(edit.prototype)
        if prototype in self.deleted:
            raise InputError(f"Prototype {prototype} is already deleted. Undo that first.")
        previous_weights = self.prototypes.get_period_weights(prototype)
        if edit.kind == "delete":
            weights = np.zeros(len(previous_weights))
            deleted = tuple(sorted([*self.deleted, prototype]))
        else:
            weights = np.multiply(previous_weights, edit.factor)
            deleted = self.deleted
        return replace(
            self,
            prototypes=self.prototypes.replace_period_weights(prototype, weights),
            deleted=deleted,
            edits=(*self.edits, replace(edit, prototype=prototype)),
            previous_weights=(*self.previous_weights, previous_weights),
        )

    def add_prototype(
        self,
        edit: Edit,
        patient: np.ndarray,
        encoder: Encoder,
        encoded: np.ndarray,
        sample_weight: np.ndarray | None,
    ) -> Self:
        """Add a prototype next to ``patient``, shape ``(1, columns)``, sized on the ``encoded`` training rows."""
        relevance = self.prototypes.relevance
        is_training_patient = (encoded == patient).all(axis=1).any()
        records = PatientRecords(encoder, encoded if is_training_patient else np.vstack([encoded, patient]))
        centre = records.anonymise_centre(patient[0], relevance)
        # Relevance has about unit length, so with a bias of 1 the activation falls to 0 on the cohort's far side.
        zero_weights = np.zeros((1, self.prototypes.period_count))
        added = PrototypeSet(centre[None], relevance, np.ones(1), np.ones(1), zero_weights)
        distances = added.compute_squared_distances(encoded[:: len(encoded) // _MAX_DISTANCE_ROWS + 1])
        added = replace(added, epsilon=np.full(1, max(np.quantile(distances, edit.reach), _MIN_EPSILON)))
        mean_activation = added.compute_mean_activations(encoded, sample_weight)
        patient_activation = added.compute_activations(patient)[0]
        if patient_activation[0] < _MIN_ACTIVATION_RATIO * mean_activation[0]:
            raise InputError(
                "A prototype at this patient would respond almost as much to everyone else. "
                "Choose a smaller reach, or a patient further from the average."
            )
        weight = np.log(edit.factor) / (patient_activation - mean_activation)
        return replace(
            self,
            prototypes=self.prototypes + added.replace_weights(weight),
            mean_activations=np.append(self.mean_activations, mean_activation),
            edits=(*self.edits, replace(edit, prototype=len(self.prototypes))),
            previous_weights=(*self.previous_weights, added.get_period_weights(0)),
        )

    def undo_edit(self) -> Self:
        """Return the state before the last edit."""
        if not self.edits:
            raise InputError("There is no edit to undo.")
        last_edit = self.edits[-1]
        state = replace(self, edits=self.edits[:-1], previous_weights=self.previous_weights[:-1])
        if last_edit.kind == "add":
            return replace(
                state, prototypes=self.prototypes[:-1], mean_activations=self.mean_activations[:-1]
            )
        prototype = self.check_prototype(last_edit.prototype)
        return replace(
            state,
            prototypes=self.prototypes.replace_period_weights(prototype, self.previous_weights[-1]),
            deleted=tuple(index for index in self.deleted if index != prototype),
        )

    def scale_weights(self, factor: float) -> Self:
        """Multiply every weight by ``factor``, including those that undoing an edit would restore."""
        previous_weights = tuple(
            tuple(factor * weight for weight in period_weights) for period_weights in self.previous_weights
        )
        return replace(
            self, prototypes=self.prototypes.scale_weights(factor), previous_weights=previous_weights
        )
