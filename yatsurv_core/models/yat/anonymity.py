"""Move prototypes away from the records of individual patients."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from yatsurv_core.preprocessing import Encoder, NumericVariable

from .configuration import MIN_PATIENTS
from .projection import FeasibleSet
from .prototypes import PrototypeSet

# Two encoded numbers match within this many standard deviations, plus this fraction of the patient's distance from
# the mean, since patients are further apart in a tail. For age, that is 2 to 5 years.
_ABSOLUTE_TOLERANCE = 0.2
_RELATIVE_TOLERANCE = 0.1
# Above the rounding error of training in single precision.
_EXACT_TOLERANCE = 1e-5
# A centre first moves these fractions of the way to the mean of this many of its nearest patients.
_BLEND_FRACTIONS = (0.25, 0.5, 0.75, 1.0)
_NEIGHBOUR_COUNTS = (5, 10, 20)
# In standard deviations. Shifts of a single number are tried when no blend succeeds.
_SHIFTS = (0.1, 0.2, 0.3, 0.5, 0.75, 1.0)


class PatientRecords:
    """The encoded rows that no prototype may reproduce.

    A profile matches a patient if every category and discrete number is equal and every other number is within
    tolerance. It is identifying if it matches, or exactly equals, at least one but fewer than three patients.
    """

    def __init__(self, encoder: Encoder, encoded: np.ndarray) -> None:
        self._encoder = encoder
        self._encoded = encoded
        self.feasible_set = FeasibleSet(encoder, encoded)

    def anonymise_prototypes(self, prototypes: PrototypeSet) -> PrototypeSet:
        """Return ``prototypes`` with ``anonymise_centre`` applied to each centre."""
        centres = [self.anonymise_centre(centre, prototypes.relevance) for centre in prototypes.centres]
        return replace(prototypes, centres=np.array(centres))

    def anonymise_centre(self, centre: np.ndarray, relevance: np.ndarray) -> np.ndarray:
        """Return ``centre``, shape ``(columns,)``, or if it is identifying, a nearby profile that is not.

        It stays only if every alternative is identifying too, as when a few patients fill all the cells of a table
        of categories. The profile then says nothing about who is in the data.
        """
        if not self.is_identifying(centre):
            return centre
        alternatives = self._generate_alternatives(centre, relevance)
        return next((profile for profile in alternatives if not self.is_identifying(profile)), centre)

    def is_identifying(self, centre: np.ndarray) -> bool:
        """Test one encoded profile, with its discrete variables at their nearest levels as a reader sees them."""
        profile = self.feasible_set.snap_levels(centre[None])[0]
        matches = self._find_matches(profile)
        exact_count = (np.abs(self._encoded[matches] - profile) < _EXACT_TOLERANCE).all(axis=1).sum()
        return 0 < len(matches) < MIN_PATIENTS or bool(0 < exact_count < MIN_PATIENTS)

    def _find_matches(self, profile: np.ndarray) -> np.ndarray:
        rows = np.arange(len(self._encoded))
        for column, is_continuous in enumerate(self.feasible_set.is_continuous):
            values = self._encoded[rows, column]
            tolerance = _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * np.abs(values)
            rows = rows[np.abs(values - profile[column]) < (tolerance if is_continuous else _EXACT_TOLERANCE)]
            if not len(rows):
                break
        return rows

    def _generate_alternatives(self, centre: np.ndarray, relevance: np.ndarray) -> Iterator[np.ndarray]:
        """Yield averages with neighbours, then changes of one variable, then such changes of the neighbours."""
        distances = (self._encoded - centre) ** 2 @ relevance**2
        neighbours = self._encoded[np.argsort(distances, kind="stable")[: _NEIGHBOUR_COUNTS[-1]]]
        for neighbour_count in _NEIGHBOUR_COUNTS:
            offset = (neighbours[:neighbour_count].mean(axis=0) - centre) * self.feasible_set.is_continuous
            for fraction in _BLEND_FRACTIONS:
                yield self.feasible_set.round_counts((centre + fraction * offset)[None])[0]
        for base in (centre, *neighbours):
            yield from self._generate_single_changes(base, relevance)

    def _generate_single_changes(self, centre: np.ndarray, relevance: np.ndarray) -> Iterator[np.ndarray]:
        """Yield ``centre`` with one variable changed, in order of the distance moved in the kernel's space."""
        changes = []
        for variable, block in zip(self._encoder.variables, self._encoder.blocks, strict=True):
            if not isinstance(variable, NumericVariable):
                options = variable.encode_codes(np.arange(len(variable.levels)))
            elif variable.values:
                options = variable.encode_numbers(np.array(variable.values))[:, None]
            else:
                shifted = centre[block] + np.outer((1, -1), _SHIFTS).reshape(-1, 1)
                options = shifted.clip(self.feasible_set.low[block], self.feasible_set.high[block])
            distances = (options - centre[block]) ** 2 @ relevance[block] ** 2
            changes += [
                (distance, block, option) for distance, option in zip(distances, options, strict=True)
            ]
        for _, block, option in sorted(changes, key=lambda change: change[0]):
            changed = centre.copy()
            changed[block] = option
            yield self.feasible_set.round_counts(changed[None])[0]
