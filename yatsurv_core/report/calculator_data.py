"""Serialize a model's parameters as the JSON that ``calculator_model.js`` reads."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.models import SplineCoxSurvival, SurvivalModel, WeibullSurvival
from yatsurv_core.models.yat import Edit, YatSurvival
from yatsurv_core.preprocessing import CategoricalVariable, NumericVariable, Variable, is_among
from yatsurv_core.prototypes import describe_prototypes
from yatsurv_core.survival.incidence import select_incidence_steps
from yatsurv_core.tables import format_value

_NUMERIC_ATTRIBUTES = ("fill", "low", "high", "values", "mean", "sd", "power", "centre", "scale", "capped")


def get_cause_models(model: SurvivalModel) -> dict[int, SurvivalModel]:
    """Return the model of each fitted cause, by cause number."""
    return {cause: model.for_cause(cause) for cause in (1, *sorted(model.cause_models_))}


def describe_edits(model: SurvivalModel) -> list[str]:
    """Describe each edit of one cause's model, in order."""
    if not isinstance(model, YatSurvival):
        return []
    # Model files before version 4 record the deleted prototypes, but no edit history.
    recorded_deletions = {edit.prototype for edit in model.edits_ if edit.kind == "delete"}
    legacy_edits = [
        Edit.delete(prototype) for prototype in model.deleted_ if prototype not in recorded_deletions
    ]
    return [edit.describe() for edit in (*legacy_edits, *model.edits_)]


def find_input_variables(model: SurvivalModel) -> list[Variable]:
    """Return the variables whose value can change a prediction."""
    used_mask = np.any(
        [_find_used_columns(cause_model) for cause_model in get_cause_models(model).values()], axis=0
    )
    return [
        variable
        for variable, block in zip(model.encoder_.variables, model.encoder_.blocks, strict=True)
        if used_mask[block].any() and not _format_constant_value(variable)
    ]


def describe_omitted_variables(model: SurvivalModel, input_variables: list[Variable]) -> dict[str, list[str]]:
    """List the variables without a field: those ``constant`` in training, with their value, and those ``unused``."""
    omitted: dict[str, list[str]] = {"constant": [], "unused": []}
    for variable in model.encoder_.variables:
        if variable in input_variables:
            continue
        label = _get_label(model, variable.name)
        if value := _format_constant_value(variable):
            omitted["constant"].append(f"{label}: {value}")
        else:
            omitted["unused"].append(label)
    return omitted


def serialize_field(model: SurvivalModel, variable: Variable) -> dict[str, Any]:
    """Serialize a form field: its ``levels`` with their encoded columns, or a number's encoding parameters."""
    label = _get_label(model, variable.name)
    missing_codes = model.encoder_.reading.get_missing_codes(variable.name)
    if isinstance(variable, NumericVariable):
        if len(variable.values) != 2:
            parameters = {name: getattr(variable, name) for name in _NUMERIC_ATTRIBUTES}
            return {"label": label, "codes": missing_codes, **parameters}
        # A binary number is offered as a choice between its two values.
        levels = pd.Series(variable.values)
        fill_index = variable.values.index(variable.fill)
    else:
        levels = pd.Series(variable.levels, dtype=object)
        fill_index = variable.fill
    columns = variable.encode(levels.mask(is_among(levels, missing_codes)))
    level_names = [f"{level:.10g}" if isinstance(level, float) else str(level) for level in levels]
    return {"label": label, "levels": level_names, "fill": fill_index, "columns": columns.tolist()}


def serialize_cause(model: Any, input_variables: list[Variable]) -> dict[str, Any]:
    """Serialize one cause's log-risk, over the columns of ``input_variables``, and its baseline in each stratum."""
    encoder = model.encoder_
    input_names = {variable.name for variable in input_variables}
    input_mask = np.array([name in input_names for name in encoder.names])[encoder.variable_indices]
    baselines = _serialize_baselines(model)
    if isinstance(model, YatSurvival):
        return {"baselines": baselines, **_serialize_prototypes(model, input_mask, input_variables)}
    splines = [
        {
            "column": int(input_mask[:column].sum()),
            "knots": model.knots_[column].tolist(),
            "weights": weights.tolist(),
        }
        for column, weights in _get_spline_weights(model).items()
        if input_mask[column]
    ]
    linear_weights = model.coef_[: encoder.width][input_mask]
    return {"baselines": baselines, "weights": linear_weights.tolist(), "splines": splines}


def serialize_incidence_steps(model: SurvivalModel) -> list[float] | None:
    """Return the times at which a parametric model's incidences are summed. Other models use their event times."""
    if isinstance(model, WeibullSurvival) and model.cause_models_:
        return select_incidence_steps(model.steps_).tolist()
    return None


def _serialize_baselines(model: Any) -> list[dict[str, Any]]:
    if isinstance(model, WeibullSurvival):
        first_time, last_time = model.unique_times_[[1, -1]].tolist()
        return [
            {
                "shape": model.shape_,
                "reference": -model.intercept_,
                "times": [first_time],
                "start": 0.0,
                "end": last_time,
            }
        ]
    return [
        {
            "times": baseline.times.tolist(),
            "values": baseline.values.tolist(),
            "reference": baseline.reference_risk,
            "start": baseline.start,
            "end": baseline.follow_up,
        }
        for baseline in model.baseline_.strata.values() or [model.baseline_]
    ]


def _serialize_prototypes(
    model: YatSurvival, input_mask: np.ndarray, input_variables: list[Variable]
) -> dict[str, Any]:
    prototype_set = model.bank_
    centres = prototype_set.centres * prototype_set.relevance
    weights = model.weights_
    profiles = model.prototypes_[[variable.name for variable in input_variables]]
    descriptions = describe_prototypes(model, partial(_get_label, model))
    prototypes = [
        {
            "id": prototype,
            "centre": centres[prototype, input_mask].tolist(),
            "bias": prototype_set.bias[prototype],
            # Every patient is at 0 in a column without a field, so its squared distance is a constant.
            "epsilon": prototype_set.epsilon[prototype] + np.sum(centres[prototype, ~input_mask] ** 2),
            "weight": weights[prototype],
            "mean": model.mean_activations_[prototype],
            "added": prototype in model.added_,
            "profile": [format_value(column.iloc[prototype]) for _, column in profiles.items()],
            "sketch": descriptions[prototype],
        }
        for prototype in np.flatnonzero(weights).tolist()
    ]
    return {"relevance": prototype_set.relevance[input_mask].tolist(), "prototypes": prototypes}


def _get_spline_weights(model: SurvivalModel) -> dict[int, np.ndarray]:
    """Return the coefficients of the non-linear terms, by the index of their encoded column."""
    if not isinstance(model, SplineCoxSurvival):
        return {}
    ends = np.cumsum([len(knots) - 2 for knots in model.knots_.values()], dtype=int)
    return dict(zip(model.knots_, np.split(model.coef_[model.encoder_.width :], ends), strict=False))


def _find_used_columns(model: Any) -> np.ndarray:
    """Return the mask of the encoded columns that affect the log-risk."""
    if isinstance(model, YatSurvival):
        return model.bank_.relevance != 0
    used_mask = model.coef_[: model.encoder_.width] != 0
    for column, weights in _get_spline_weights(model).items():
        used_mask[column] |= weights.any()
    return used_mask


def _format_constant_value(variable: Variable) -> str:
    """Return the value of a variable that was constant in training, or an empty string."""
    if isinstance(variable, CategoricalVariable):
        return str(variable.levels[0]) if len(variable.levels) == 1 else ""
    return f"{variable.low:.10g}" if variable.low == variable.high else ""


def _get_label(model: SurvivalModel, name: Hashable) -> str:
    return model.provenance_.labels.get(str(name), str(name))
