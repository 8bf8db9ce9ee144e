"""Convert a Yat model's prototypes, edits and shift detector to and from the fields of a model file."""

import numpy as np

from yatsurv_core.exceptions import InputError
from yatsurv_core.serialization import schema

from .edited_prototypes import EditedPrototypeSet
from .edits import Edit
from .gaussian_mixture import GaussianMixture
from .ood import ShiftDetector
from .prototypes import PrototypeSet


def serialize_yat(state: EditedPrototypeSet, detector: ShiftDetector) -> schema.Yat:
    """Return the file's fields. The schema holds one period of weights."""
    prototypes = state.prototypes
    if prototypes.period_count != 1:
        raise ValueError(f"A model file holds one period of weights, not {prototypes.period_count}.")
    edits = tuple(
        schema.Edit(
            edit.kind,
            state.check_prototype(edit.prototype),
            float(edit.factor),
            float(edit.reach),
            edit.reason,
            previous_weight,
        )
        for edit, (previous_weight,) in zip(state.edits, state.previous_weights, strict=True)
    )
    shift = schema.Shift(
        schema.Array.from_values(detector.mixture.means),
        schema.Array.from_values(detector.mixture.whiteners),
        schema.Array.from_values(detector.mixture.log_peaks),
        schema.Array.from_values(detector.reference_scores),
        bool(detector.uses_z_scores),
    )
    return schema.Yat(
        schema.Array.from_values(prototypes.centres),
        schema.Array.from_values(prototypes.relevance),
        schema.Array.from_values(prototypes.bias),
        schema.Array.from_values(prototypes.epsilon),
        schema.Array.from_values(prototypes.average_weights),
        schema.Array.from_values(state.mean_activations),
        state.deleted,
        shift,
        edits,
    )


def deserialize_prototypes(fields: schema.Yat, column_count: int) -> EditedPrototypeSet:
    """Read the prototypes and their edits. Raise ``CorruptModelError`` if the fields are inconsistent."""
    centres = fields.centres.to_numpy(None, column_count)
    count = len(centres)
    prototypes = PrototypeSet(
        centres,
        relevance=fields.relevance.to_numpy(column_count),
        bias=fields.bias.to_numpy(count),
        epsilon=fields.epsilon.to_numpy(count),
        weights=fields.weights.to_numpy(count)[:, None],
    )
    schema.check_consistency((prototypes.epsilon > 0).all(), "a kernel's width is not positive")
    schema.check_consistency(
        all(index < count for index in fields.deleted), "a deleted prototype does not exist"
    )
    added = [edit.prototype for edit in fields.edits if edit.action == "add"]
    are_additions_last = len(added) < count and np.array_equal(added, np.arange(count - len(added), count))
    are_edits_in_range = all(edit.prototype < count for edit in fields.edits)
    schema.check_consistency(are_additions_last and are_edits_in_range, "an edit has no prototype")
    try:
        edits = tuple(
            Edit(edit.action, edit.prototype, edit.factor, reach=edit.reach, reason=edit.reason)
            for edit in fields.edits
        )
    except InputError as error:
        raise schema.CorruptModelError("an edit is out of range") from error
    previous_weights = tuple((edit.replaced,) for edit in fields.edits)
    mean_activations = fields.mean_activations.to_numpy(count)
    return EditedPrototypeSet(prototypes, mean_activations, fields.deleted, edits, previous_weights)


def deserialize_shift_detector(fields: schema.Shift, column_count: int) -> ShiftDetector:
    """Read the shift detector. Raise ``CorruptModelError`` if the fields are inconsistent."""
    means = fields.means.to_numpy(None, column_count)
    is_diagonal = len(fields.whiteners.shape) == 2
    whitener_shape = means.shape if is_diagonal else (*means.shape, column_count)
    whiteners = fields.whiteners.to_numpy(*whitener_shape)
    mixture = GaussianMixture(means, whiteners, fields.log_peaks.to_numpy(len(means)))
    reference_scores = fields.reference_scores.to_numpy(None)
    schema.check_consistency((np.diff(reference_scores) >= 0).all(), "its shift scores are out of order")
    return ShiftDetector(mixture, reference_scores, fields.straight)
