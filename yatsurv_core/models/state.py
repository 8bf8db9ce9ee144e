"""Convert a fitted model to the fields of a model file and back, checking that the fields are consistent."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import convert, structs
from sklearn.utils.validation import check_is_fitted

from yatsurv_core.exceptions import InputError
from yatsurv_core.serialization import (
    decode_document,
    deserialize_baseline,
    deserialize_encoder,
    encode_document,
    schema,
    serialize_baseline,
    serialize_variable,
)

from .abstract import AbstractModel
from .fingerprint import Fingerprint
from .provenance import Provenance, TrainingRecord

# The steps of a model whose file lists no event times. An incidence is summed over no more.
_DEFAULT_STEP_COUNT = 256


def check_saveable(model: AbstractModel, *, include_patient_rows: bool = False) -> None:
    """Raise ``InputError`` if ``model``, fitted or not, cannot be written to a model file."""
    if model._unsaveable_reason:
        raise InputError(
            f"{model._unsaveable_reason} Choose yat, cox, cox-spline, weibull, coxnet or deepsurv."
        )
    if not model._is_registered:
        raise InputError(
            f"A {type(model).__name__} cannot be saved: the file holds no code, so only the built-in models fit in it."
        )
    if model.holds_patient_rows and not include_patient_rows:
        raise InputError(
            f"{model._patient_rows_reason}, so its file holds them and must be guarded like the data. "
            "Confirm with --include-patient-rows or include_patient_rows=True."
        )


def serialize_model(model: AbstractModel, *, include_patient_rows: bool = False) -> bytes:
    """Return the content of a model file. It is read back here, so a file that cannot be opened is never written."""
    check_saveable(model, include_patient_rows=include_patient_rows)
    record = _convert_to_record(model)
    try:
        content = encode_document(record)
        restore_model(decode_document(content), lambda kind: type(model)())
    except (TypeError, ValueError) as error:
        raise InputError(f"This model cannot be saved: {error}.") from error
    return content


def restore_model[Model: AbstractModel](record: schema.Model, make_model: Callable[[str], Model]) -> Model:
    """Return the fitted model in ``record``. ``make_model(kind)`` returns an unfitted model of a kind of predictor."""
    model = make_model(str(record.predictor.__struct_config__.tag))
    parameter_names = model.get_params(deep=False).keys() & record.settings.keys()
    model.set_params(**{name: record.settings[name] for name in parameter_names})
    model.encoder_ = deserialize_encoder(record.variables, record.reading)
    model.provenance_ = convert(record.provenance, Provenance, from_attributes=True)
    model.training_ = _deserialize_training(record.training)
    model.notes_ = record.notes
    if record.baseline is None:
        is_optional = isinstance(record.predictor, schema.Yat | schema.Weibull)
        schema.check_consistency(is_optional, "it has no baseline hazard")
        baseline = None
        model.unique_times_ = np.linspace(0, model.training_.follow_up, _DEFAULT_STEP_COUNT)
    else:
        baseline = deserialize_baseline(record.baseline)
        model.unique_times_ = np.unique([0.0, *baseline.times, baseline.follow_up])
    model._import_baseline(baseline)
    model._deserialize_state(record.predictor)
    model.cause_models_ = {}
    for cause, cause_record in record.competitors.items():
        model.cause_models_[cause] = restore_model(cause_record, make_model)
        _check_cause_record(record, cause, cause_record)
    return model


def _check_cause_record(record: schema.Model, cause: int, cause_record: schema.Model) -> None:
    strata = _list_strata(record)
    cause_strata = _list_strata(cause_record)
    schema.check_consistency(
        cause_record.variables == record.variables
        and type(cause_record.predictor) is type(record.predictor)
        and cause <= len(record.provenance.causes)
        and not cause_record.competitors
        and (strata == cause_strata or not (strata and cause_strata)),
        "its causes do not fit together",
    )


def _list_strata(record: schema.Model) -> list[str]:
    return list(record.baseline.baselines) if isinstance(record.baseline, schema.Strata) else []


def _convert_to_record(model: AbstractModel) -> schema.Model:
    check_is_fitted(model, "training_")
    baseline = model._export_baseline()
    has_pretrained_teacher = model._has_fixed_teacher and model._teacher_predictor is not None
    return schema.Model(
        provenance=convert(model.provenance_, schema.Provenance, from_attributes=True),
        training=_serialize_training(model.training_, has_pretrained_teacher),
        settings=schema.to_json_value(model._serialize_settings()),
        notes=model.notes_,
        variables=tuple(map(serialize_variable, model.encoder_.variables)),
        predictor=model._serialize_state(),
        baseline=None if baseline is None else serialize_baseline(baseline),
        reading=convert(vars(model.encoder_.reading), schema.Reading),
        competitors={
            cause: _convert_to_record(cause_model) for cause, cause_model in model.cause_models_.items()
        },
    )


def _serialize_training(training: TrainingRecord, has_pretrained_teacher: bool) -> schema.Training:
    baseline_fields: dict[str, Any] = {}
    if training.baseline_rows:
        baseline_fields["baseline_digest"] = training.baseline_rows.digest
        baseline_fields["baseline_sketch"] = _serialize_sketch(training.baseline_rows)
    return schema.Training(
        patients=training.patients,
        events=training.events,
        follow_up=training.follow_up,
        median_event_time=training.median_event_time,
        digest=training.digest,
        sketch=_serialize_sketch(training.rows),
        hash_version=training.hash_version,
        has_unrecorded_rows=training.has_unrecorded_rows or has_pretrained_teacher,
        **baseline_fields,
    )


def _serialize_sketch(fingerprint: Fingerprint) -> schema.Sketch:
    return schema.Sketch(fingerprint.cells, fingerprint.chance)


def _deserialize_training(record: schema.Training) -> TrainingRecord:
    baseline_rows = None
    if record.baseline_digest:
        baseline_rows = _deserialize_fingerprint(record.baseline_digest, record.baseline_sketch)
    return TrainingRecord(
        patients=record.patients,
        events=record.events,
        follow_up=record.follow_up,
        median_event_time=record.median_event_time,
        rows=_deserialize_fingerprint(record.digest, record.sketch),
        baseline_rows=baseline_rows,
        hash_version=record.hash_version,
        has_unrecorded_rows=record.has_unrecorded_rows,
    )


def _deserialize_fingerprint(digest: str, sketch: schema.Sketch | None) -> Fingerprint:
    return Fingerprint(digest) if sketch is None else Fingerprint(digest, *structs.astuple(sketch))
