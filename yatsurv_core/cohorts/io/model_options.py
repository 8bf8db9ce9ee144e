"""What fitted models remember about how their cohort was read, applied to another table."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from yatsurv_core.cohorts.names import DAYS_PER_UNIT
from yatsurv_core.cohorts.read_options import ReadOptions

from .table import Table

_SINGLE_COLUMN_ROLES = ("event", "start", "id", "entry", "weight", "frequency", "strata", "cluster")


def match_model_options(table: Table, models: Sequence[Any]) -> ReadOptions:
    """Return the first model's options, with columns as ``table`` spells them and without those that it lacks."""
    options = models[0].encoder_.reading if models else ReadOptions()
    roles: dict[str, Any] = {role: table.find_column(getattr(options, role)) for role in _SINGLE_COLUMN_ROLES}
    time = tuple(table.match_columns(options.time))
    end = tuple(table.match_columns(options.end))
    return replace(options, time=time, end=end, **roles)


def get_model_levels(models: Sequence[Any]) -> dict[Hashable, Sequence[str]]:
    """Map each column of ``models`` to its levels, which are empty for a number. The first model has priority."""
    return {
        variable.name: getattr(variable, "levels", ())
        for model in reversed(models)
        for variable in (*model.encoder_.variables, model.strata_)
        if variable
    }


def get_model_time_unit(models: Sequence[Any]) -> str:
    """Return the unit in which to count between dates: the first that one of ``models`` has, or else days."""
    units = (model.provenance_.time_unit for model in models)
    return next((unit for unit in units if unit in DAYS_PER_UNIT), "days")


def iterate_model_missing_codes(
    table: Table, models: Sequence[Any]
) -> Iterator[tuple[str | None, tuple[str, ...]]]:
    """Yield each column, or None for every column, with the missing-value codes that a model has for it."""
    for model in models:
        options = model.encoder_.reading
        for name, codes in options.missing_in.items():
            yield table.find_column(name) or name, codes
        yield None, options.missing
