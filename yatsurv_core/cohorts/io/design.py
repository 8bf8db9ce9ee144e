"""Reading the columns of a study's design: entry times, weights, frequencies, clusters and strata."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.cohorts.limits import compute_max_rows
from yatsurv_core.cohorts.messages import ReadOptionError, format_list, format_row_numbers
from yatsurv_core.cohorts.read_options import ReadOptions

from .columns import ColumnReader
from .name_patterns import is_count_name, is_entry_time_name, is_sampling_weight_name
from .outcomes import RowSelection, read_follow_up, tie_rounded_times

_NAME_TESTS = {"entry": is_entry_time_name, "weight": is_sampling_weight_name, "frequency": is_count_name}


def repeat_counted_rows(reader: ColumnReader, name: str, rows: RowSelection) -> tuple[np.ndarray, int]:
    """Repeat the index of each of ``rows`` by its count in column ``name``. Also count the rows of frequency 0."""
    counts = reader.read_numbers(name)[rows]
    is_invalid = ~((counts >= 0) & (counts % 1 == 0))
    if is_invalid.any():
        location = format_row_numbers(reader.table.frame.index[rows][is_invalid])
        raise ReadOptionError(
            f"The frequency '{name}' is not a whole number of at least 0 in {location}. "
            "Correct these or, if it is a sampling weight, name it as the weight.",
            "frequency",
            "weight",
        )
    max_patients = compute_max_rows(len(reader.table.columns))
    if not 0 < counts.sum() <= max_patients:
        raise ReadOptionError(
            f"The frequency '{name}' counts {counts.sum():,.0f} patients, and a cohort may have 1 to "
            f"{max_patients:,}. As a weight it gives the same estimates, with wider intervals.",
            "frequency",
            "weight",
        )
    indices = np.arange(len(reader.table.frame))[rows]
    return np.repeat(indices, counts.astype(np.intp)), int(np.sum(counts == 0))


def read_design(
    reader: ColumnReader,
    roles: ReadOptions,
    rows: RowSelection,
    time: np.ndarray,
    event: np.ndarray,
    unit: str | None,
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return ``time`` with rounding errors tied, and the design of ``rows`` as arguments of ``make_outcome``."""

    def check_rows(role: str, is_invalid: np.ndarray, problem: str, remedy: str) -> None:
        if is_invalid.any():
            location = format_row_numbers(reader.table.frame.index[rows][is_invalid].unique())
            raise ReadOptionError(
                f"The {role} '{getattr(roles, role)}' {problem} in {location}. {remedy}", role
            )

    design: dict[str, Any] = {}
    if roles.entry:
        entry = read_entry_times(reader, roles, unit)[rows]
        check_rows(
            "entry", ~(entry >= 0), "is empty or negative", "Give 0 for a patient followed from the start."
        )
        entry, time = np.split(tie_rounded_times(np.append(entry, time)), 2)
        check_rows("entry", entry >= time, "is at or after the end of follow-up", "Correct or remove these.")
        design["entry"] = entry
    else:
        time = tie_rounded_times(time)
    if roles.weight:
        weight = reader.read_numbers(roles.weight)[rows]
        check_rows(
            "weight", ~(weight >= 0), "is empty or negative", "Give every patient a weight of at least 0."
        )
        if not weight[event].any():
            check_rows("weight", event, "is 0 for every event,", "Check the column.")
        design["weight"] = weight
    if roles.cluster:
        cluster = reader.read_ids(roles.cluster)[rows]
        check_rows(
            "cluster", cluster.isna(), "is empty", "Give a patient who is in none a cluster of their own."
        )
        if cluster.nunique() < 2:
            raise ReadOptionError(
                f"All patients are in one cluster of '{roles.cluster}'. Name no cluster.", "cluster"
            )
        design["cluster"] = cluster
    if roles.strata:
        levels = reader.read_categories(roles.strata)[rows].remove_unused_categories()
        check_rows(
            "strata", levels.isna(), "is empty", "Give these a stratum, such as 'unknown', or remove them."
        )
        lacks_events = np.bincount(levels.codes, event)[levels.codes] == 0
        problem = f"has no event at {format_list(list(levels[lacks_events].unique()))},"
        check_rows("strata", lacks_events, problem, "Merge such a level with another.")
        design["strata"] = pd.Series(levels, name=str(reader.needed.get(roles.strata, roles.strata)))
    return time, design


def list_unused_design_names(roles: ReadOptions, names: Iterable[str]) -> list[str]:
    """Warn of unread columns that are named like an entry, a weight or a frequency that ``roles`` lacks."""
    return [
        f"'{name}' is named like the study's {role}, and is not used. If it is that, name it as the {role}."
        for name in sorted(names)
        for role, has_name in _NAME_TESTS.items()
        if has_name(name) and not getattr(roles, role)
    ]


def read_entry_times(reader: ColumnReader, roles: ReadOptions, unit: str | None) -> np.ndarray:
    """Read ``roles.entry``: numbers on the scale of the time, or dates that are counted from ``roles.start``."""
    name = str(roles.entry)
    if reader.get_column(name).dtype.kind == "m":
        return read_follow_up(reader, ReadOptions(time=(name,)), unit)[0]
    if not reader.has_dates(name):
        return reader.read_numbers(name)
    if not roles.start:
        message = f"The entry '{name}' holds dates. Give the origin and the end as dates too."
        raise ReadOptionError(message, "start", "end")
    return read_follow_up(reader, ReadOptions(start=roles.start, end=(name,)), unit)[0]
