"""Convert the components that all models share, the encoder and the baseline hazard, to file fields and back."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import structs

from yatsurv_core.cohorts import MAX_WIDE_COLUMNS, ReadOptions
from yatsurv_core.exceptions import InputError
from yatsurv_core.preprocessing import CategoricalVariable, Encoder, NumericVariable, Variable
from yatsurv_core.survival import BaselineHazard

from . import schema
from .schema import Array, check_consistency, to_json_value


def serialize_variable(variable: Variable) -> schema.Number | schema.Category:
    """Return the file record of one encoded variable."""
    if not isinstance(variable.name, str | int | np.integer):
        raise InputError(f"Column {variable.name!r} needs a name that is text before the model can be saved.")
    name = to_json_value(variable.name)
    if isinstance(variable, NumericVariable):
        return schema.Number(**vars(variable) | {"name": name})
    return schema.Category(
        name,
        to_json_value(variable.levels),
        variable.fill,
        tuple(variable.centre.tolist()),
        tuple(variable.scale.tolist()),
        variable.known_fraction,
        variable.withheld_fraction,
    )


def deserialize_encoder(
    variables: Iterable[schema.Number | schema.Category], reading: schema.Reading
) -> Encoder:
    """Return the encoder that these file records describe."""
    encoder = Encoder(tuple(map(_deserialize_variable, variables)), ReadOptions(**structs.asdict(reading)))
    check_consistency(len(set(encoder.names)) == len(encoder.names), "two variables share a name")
    check_consistency(encoder.width <= MAX_WIDE_COLUMNS, "it has too many columns")
    return encoder


def _deserialize_variable(record: schema.Number | schema.Category) -> Variable:
    if isinstance(record, schema.Number):
        return NumericVariable(**structs.asdict(record))
    level_count = len(record.levels)
    width = len(record.centre)
    check_consistency(
        0 < width == len(record.scale)
        and level_count - width in (0, 1)
        and record.fill < level_count
        and len(set(record.levels)) == level_count,
        "a category's levels do not match its columns",
    )
    return CategoricalVariable(
        record.name,
        record.levels,
        record.fill,
        np.array(record.centre),
        np.array(record.scale),
        record.known_fraction,
        record.withheld_fraction,
    )


def serialize_baseline(baseline: BaselineHazard) -> Any:
    """Return the ``schema.Strata`` of a stratified baseline hazard, and otherwise its ``schema.Baseline``."""
    if baseline.strata:
        return schema.Strata(
            {level: serialize_baseline(stratum) for level, stratum in baseline.strata.items()}
        )
    return schema.Baseline(
        Array.from_values(baseline.times),
        Array.from_values(baseline.values),
        baseline.reference_risk,
        baseline.follow_up,
        start=baseline.start,
    )


def deserialize_baseline(record: schema.Baseline | schema.Strata) -> BaselineHazard:
    """Return the baseline hazard in a file record."""
    if isinstance(record, schema.Strata):
        strata = {level: deserialize_baseline(stratum) for level, stratum in record.baselines.items()}
        return BaselineHazard.from_strata(strata)
    # In a stratum, a competing cause may have no event at all.
    times = record.times.to_numpy(0 if record.times.shape == (0,) else None)
    values = record.cumulative_hazard.to_numpy(len(times))
    is_increasing = (np.diff(times) > 0).all() and (np.diff(values, prepend=0) >= 0).all()
    is_within_follow_up = ((times >= 0) & (times <= record.follow_up)).all()
    check_consistency(is_increasing and is_within_follow_up, "its baseline hazard is out of order")
    return BaselineHazard(times, values, record.reference_risk, record.follow_up, start=record.start)
