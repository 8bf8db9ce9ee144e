"""Reading a user's table as a checked cohort, or as covariates to predict for."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import to_list
from yatsurv_core.survival import Outcome, make_outcome

from .checks.assessment import Assessment, Assessor
from .checks.patients import check_patients, check_repeats
from .checks.screening import check_width
from .checks.selection import NOT_DECLARED, Declaration, Selection, select_covariates
from .cohort import Cohort
from .io.cells import ColumnValues
from .io.columns import ColumnNames, ColumnReader, MissingCodes
from .io.design import list_unused_design_names, read_design, read_entry_times, repeat_counted_rows
from .io.formats import Source, open_table
from .io.name_patterns import is_patient_id_name
from .io.outcomes import RowSelection, read_follow_up, select_rows_with_outcome
from .io.statuses import CENSORED, COMPETING, EVENT, read_status_levels, read_statuses
from .io.table import Table
from .messages import Doubt, ReadOptionError, format_leak_warnings, format_list
from .read_options import ReadOptions

_ROLE_REASONS = {
    "cluster": "It is the cluster.",
    "frequency": "It is the number of patients in each row.",
    "weight": "It is the sampling weight.",
    "entry": "It is the time of entry.",
    "id": "It is the patient id.",
}


def read_cohort(
    source: Source,
    *,
    event: str | None = None,
    time: ColumnNames | None = None,
    event_value: object = None,
    censored_value: object = None,
    competing_value: object = None,
    covariates: ColumnNames | None = None,
    start: str | None = None,
    end: ColumnNames | None = None,
    time_unit: str | None = None,
    id: str | None = None,
    entry: str | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    separate_units: bool = False,
    drop: ColumnNames = (),
    keep: ColumnNames = (),
    like: Any = None,
    needed: ColumnNames = (),
    categorical: ColumnNames = (),
    numeric: ColumnNames = (),
    missing: MissingCodes = (),
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Cohort:
    """Read and check a table with one row per patient. Nothing is written to disk.

    What the data cannot decide raises ``Question``, a subclass of ``InputError`` that lists every doubt at once.
    If any column looks recorded after time 0, it asks which were known at time 0: answer with ``covariates``.

    Parameters
    ----------
    source : path, data frame or binary file with a ``name``
        CSV, TSV, Excel, Parquet, SAS, SPSS or Stata, told apart by the file extension.
    event : str
        The column that says who had the event.
    time, start, end : str
        The length of follow-up, or else its dates. For ``time`` and ``end``, the first filled of a list counts.
    event_value, censored_value, competing_value : value or list of values
        The values of ``event`` that are the event, censoring and competing events. Not needed for 0/1,
        true/false, yes/no or dead/alive. For 1/2 and 0/1/2, ``event_value`` is enough. Any other value must be
        listed, unless ``censored_value="none"`` says that nobody is censored, so that all the rest compete.
    covariates : names or "all"
        The columns known at time 0, as a list or as ``"age + stage"``. Only these are read and checked.
        ``"all"`` is every column that passes the checks; the others are listed in ``excluded``.
    time_unit : str
        The unit of ``time``, or the unit to count in between dates, where the default is days.
    id : str
        The column that identifies patients. It becomes the index of ``X``.
    entry : str
        When each patient came under observation, on the scale of ``time`` or as a date after ``start``.
    weight : str
        The column of sampling weights. Their scale changes nothing.
    frequency : str
        The column that says how many patients each row stands for. The cohort repeats the row that many times.
    strata, cluster : str
        Columns of levels that each get a baseline hazard; and of labels that rows share when they are not
        independent. With clusters, ids may repeat.
    separate_units : bool
        Confirms that rows which look like one patient's visits are separate units, such as two eyes.
    drop, keep : names
        Columns to leave out, and covariates to use as they are although a check objects.
    like : fitted model, or list of them
        Read the table as the model's own was read, except where an argument says otherwise. Implies ``needed``.
    needed : names
        A model's columns. Those present are never left out, take these spellings and keep their levels' case.
    categorical, numeric : names
        Columns to read as categories, and as numbers.
    missing : values, or mapping of column to values
        Further values that mean "missing", such as 999.
    decimal, date_order, sheet, encoding : str
        Needed only where the file is ambiguous. An order of dates is "dmy", "mdy" or "ymd".

    Returns
    -------
    Cohort
    """
    role_arguments = {
        "event": event,
        "time": time,
        "start": start,
        "end": end,
        "id": id,
        "entry": entry,
        "weight": weight,
        "frequency": frequency,
        "strata": strata,
        "cluster": cluster,
    }
    expected = [name for names in role_arguments.values() for name in to_list(names)] or _list_model_columns(
        like
    )
    table = open_table(source, sheet=sheet, encoding=encoding, decimal=decimal, expected=expected)
    numeric, categorical = _require_disjoint_columns(table, numeric=numeric, categorical=categorical)
    reader = ColumnReader(
        table,
        missing=missing,
        date_order=date_order,
        numeric=numeric,
        categorical=categorical,
        needed=needed,
        like=like,
    )
    roles = _resolve_roles(reader, role_arguments, separate_units=separate_units)
    declaration = _parse_declaration(reader, roles, covariates, keep=keep, drop=drop)

    times, unit = read_follow_up(reader, roles, time_unit)
    event_column = str(roles.event)
    status_values = {
        EVENT: to_list(event_value),
        CENSORED: to_list(censored_value),
        COMPETING: to_list(competing_value),
    }
    levels = read_status_levels(reader, event_column, list(chain(*status_values.values())))
    statuses = read_statuses(reader, event_column, levels, status_values)
    rows, dropped_rows = select_rows_with_outcome(reader, times, levels, statuses.cause == 1)
    if roles.frequency:
        rows, zero_count = repeat_counted_rows(reader, roles.frequency, rows)
        if zero_count:
            dropped_rows["Frequency 0"] = zero_count
    cause = statuses.cause[rows]
    times, design = read_design(reader, roles, rows, times[rows], cause == 1, unit)
    competing = np.maximum(cause - 1, 0) if statuses.cause_names else None
    y = make_outcome(times, cause == 1, competing=competing, **design)

    status_doubts = {event_column: statuses.doubt} if statuses.doubt else {}
    index, selection = _read_columns(reader, roles, rows, Outcome.of(y), declaration, status_doubts)
    columns = {reader.needed.get(name, name): values for name, values in selection.covariates.items()}
    if roles.strata:
        columns[design["strata"].name] = design["strata"].array
    X = pd.DataFrame(columns, index, copy=not table.from_file)
    _add_format_options(reader, replace(roles, **statuses.declared)).attach_to_frame(X)
    reported_leaks = {
        name: reason for name, reason in selection.kept_leaks.items() if declaration.is_reported(name)
    }
    return Cohort(
        table.name,
        X,
        y,
        time_unit=unit,
        labels=_select_unique_labels(table, X.columns),
        excluded=selection.excluded,
        dropped_rows=dropped_rows,
        warnings=(*dict.fromkeys(reader.notes), *format_leak_warnings(reported_leaks)),
        ignores_competing_event=statuses.ignores_competing_event,
        causes=statuses.cause_names,
        kept_leaks=selection.kept_leaks,
    )


def read_covariates(
    source: Source,
    *,
    like: Any = None,
    id: str | None = None,
    numeric: ColumnNames = (),
    categorical: ColumnNames = (),
    missing: MissingCodes = (),
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read patients to predict for: every row in order, and every column.

    Parameters
    ----------
    source : path, data frame or binary file with a ``name``
        In any format that ``read_cohort`` accepts.
    like : fitted model, or list of them
        Read the model's columns as they were read for training, however few rows there are.
    id : str
        The column that identifies patients.
    numeric, categorical : names
        Columns to read as numbers, and as categories. Those that are absent are ignored. A column that neither
        these nor ``like`` name is left as text if it cannot be read.
    missing : values, or mapping of column to values
        Further values that mean "missing", such as 999.
    decimal, date_order, sheet, encoding : str
        Needed only where the file is ambiguous, as in ``read_cohort``.

    Returns
    -------
    DataFrame
        Indexed by id, or from 1. ``attrs["warnings"]`` holds the warnings about the named columns.
    """
    numeric = to_list(numeric)
    categorical = to_list(categorical)
    expected = [*numeric, *categorical, *_list_model_columns(like)]
    table = open_table(source, sheet=sheet, encoding=encoding, decimal=decimal, expected=expected)
    reader = ColumnReader(
        table,
        missing=missing,
        date_order=date_order,
        numeric=numeric,
        categorical=categorical,
        needed=expected,
        like=like,
    )
    # Neither a model's options nor the warnings apply to the columns that are not named.
    unnamed_reader = ColumnReader(table, missing=missing, date_order=date_order) if expected else reader
    id = reader.model_options.id if id is None else table.require_column(id)
    columns = {}
    for name in table.columns:
        if name in reader.needed:
            columns[reader.needed[name]] = reader.read_covariate(name)
        elif name == reader.model_options.entry:
            model_name = to_list(like)[0].encoder_.reading.entry
            columns[model_name] = read_entry_times(reader, reader.model_options, None)
        elif name != id and name not in table.column_errors:
            columns[name] = _read_unnamed_column(unnamed_reader, name)
    if table.from_file and table.frame.index[-1] - table.frame.index[0] >= len(table.frame):
        reader.notes.append("Empty rows were skipped, so results do not line up with the file's rows.")
    frame = pd.DataFrame(columns, reader.read_ids(id), copy=not table.from_file)
    frame.attrs["warnings"] = tuple(dict.fromkeys(reader.notes))
    return frame


def _read_unnamed_column(reader: ColumnReader, name: str) -> ColumnValues:
    try:
        return reader.read_dates([name])[0] if reader.has_dates(name) else reader.read_covariate(name)
    except InputError:
        return reader.read_categories(name)


def _list_model_columns(like: Any) -> list[Any]:
    return [name for model in to_list(like) for name in model.feature_names_in_]


def _require_disjoint_columns(table: Table, **arguments: ColumnNames) -> tuple[set[str], set[str]]:
    """Resolve the column names of two ``arguments``, which must have none in common."""
    first, second = (set(map(table.require_column, to_list(names))) for names in arguments.values())
    if common := sorted(first & second):
        raise InputError(f"{format_list(common)} is under both {format_list(list(arguments))}. Choose one.")
    return first, second


def _resolve_roles(
    reader: ColumnReader, arguments: Mapping[str, Any], *, separate_units: bool
) -> ReadOptions:
    """Resolve the columns of the outcome, the id and the design. A model's options fill in omitted ``arguments``."""
    overrides: dict[str, Any] = {}
    for role, argument in arguments.items():
        if names := tuple(map(reader.table.require_column, to_list(argument))):
            overrides[role] = names if role in ("time", "end") else names[0]
    defaults = reader.model_options
    if "start" in overrides or "end" in overrides:
        defaults = replace(defaults, time=())
    elif "time" in overrides:
        defaults = replace(defaults, start=None, end=())
    roles = replace(defaults, **overrides)
    has_only_times = roles.time and not (roles.start or roles.end)
    has_only_dates = roles.start and roles.end and not roles.time
    if not roles.event or not (has_only_times or has_only_dates):
        message = (
            "Name either the column of follow-up times, or a start and an end date; and the event column."
        )
        raise ReadOptionError(message, "time", "start", "end", "event")
    if roles.frequency and "id" in overrides:
        message = "A row that stands for several patients has no patient id. Name only one."
        raise ReadOptionError(message, "frequency", "id")
    used_names = [name for role in arguments if role != "cluster" for name in to_list(getattr(roles, role))]
    if len(set(used_names)) < len(used_names):
        raise InputError(
            "The time, the event, the id and each part of the design need a column of their own: "
            f"{format_list(used_names)}."
        )
    return replace(roles, separate_units=separate_units or (roles.separate_units and bool(roles.cluster)))


def _parse_declaration(
    reader: ColumnReader,
    roles: ReadOptions,
    covariates: ColumnNames | None,
    *,
    keep: ColumnNames,
    drop: ColumnNames,
) -> Declaration:
    table = reader.table
    drop_names, keep_names = _require_disjoint_columns(table, drop=drop, keep=keep)
    names = to_list(covariates)
    accepts_all = names == ["all"] and (isinstance(covariates, str) or table.find_column("all") is None)
    listed_names = None
    if covariates is not None and not accepts_all:
        if isinstance(covariates, str) and table.find_column(covariates) is None:
            names = [term.strip() for term in covariates.split("+")]
        listed_names = tuple(dict.fromkeys(map(table.require_column, names)))
        _require_disjoint_columns(table, covariates=listed_names, drop=drop_names)
        if outcome_names := [name for name in listed_names if name in (roles.event, *roles.time, *roles.end)]:
            message = f"{format_list(outcome_names)} is the outcome, and cannot be a covariate."
            raise ReadOptionError(message, "covariates")
    return Declaration(
        listed_names, accepts_all, frozenset(keep_names), frozenset(drop_names), frozenset(reader.needed)
    )


def _read_columns(
    reader: ColumnReader,
    roles: ReadOptions,
    rows: RowSelection,
    outcome: Outcome,
    declaration: Declaration,
    status_doubts: dict[str, Doubt],
) -> tuple[pd.Index, Selection]:
    """Check that each row is a patient and select the covariates. Also return the patients' ids."""
    role_reasons = {
        getattr(roles, role): reason for role, reason in _ROLE_REASONS.items() if getattr(roles, role)
    }
    # The id, the start date and the design may be covariates too, by name. The outcome never is.
    reserved = {roles.start, *role_reasons} - declaration.named
    reserved |= {roles.event, *roles.time, *roles.end, roles.strata}
    names = [name for name in reader.table.columns if name not in reserved]
    unnamed = [name for name in names if name not in declaration.named]
    id_names = [
        name for name in unnamed if is_patient_id_name(name) and name not in reader.table.column_errors
    ]
    index, are_identified = check_patients(reader, roles, rows, outcome, set(id_names) - declaration.drop)

    unread = dict.fromkeys(id_names, "It is named like a patient id.")
    if declaration.covariates is not None:
        unread = dict.fromkeys(unnamed, NOT_DECLARED) | unread
        reader.notes += list_unused_design_names(roles, set(unnamed) - declaration.drop)
    ordered_names = dict.fromkeys((*(declaration.covariates or ()), *names))
    candidates = [name for name in ordered_names if name not in reserved and name not in unread]
    assessor = Assessor(reader, roles, rows, outcome)
    assessments = assessor.assess_columns(candidates, declaration.named)
    if not are_identified:
        check_repeats(_select_baseline_values(assessments), outcome, assessor.row_numbers)

    time_doubts = assessor.find_time_doubts(name for name in roles.time if name not in declaration.keep)
    selection = select_covariates(assessor, assessments, declaration, status_doubts | time_doubts)
    reasons = selection.excluded | unread
    selection.excluded = {name: reason for name, reason in reversed(role_reasons.items()) if name in reserved}
    selection.excluded |= {name: reasons[name] for name in names if name in reasons}
    if not selection.covariates:
        examples = "".join(f" '{name}': {reason}" for name, reason in list(selection.excluded.items())[:5])
        raise ReadOptionError(
            f"No covariate is left to predict from.{examples} Add one, or keep one.", "keep"
        )
    check_width(selection.covariates, len(outcome))
    for name in filter(declaration.is_reported, selection.covariates):
        reader.notes += assessor.notes[name]
    return index, selection


def _select_baseline_values(assessments: Mapping[str, Assessment]) -> dict[str, ColumnValues]:
    """Omit leaks, which are equal in rows with equal times. Repeated free text may be an id, and stays."""
    return {
        name: assessment.values
        for name, assessment in assessments.items()
        if assessment.values is not None and (assessment.row_label or not assessment.leak)
    }


def _add_format_options(reader: ColumnReader, roles: ReadOptions) -> ReadOptions:
    """Return ``roles`` with the missing-value codes, decimal mark and date order that ``reader`` used."""
    missing_in = {
        str(reader.needed.get(name, name)): codes for name, codes in reader.missing_codes.items() if name
    }
    return replace(
        roles,
        missing=reader.missing_codes.get(None, ()),
        missing_in=missing_in,
        decimal=reader.table.decimal,
        date_order=reader.date_order,
    )


def _select_unique_labels(table: Table, names: Iterable[str]) -> dict[Hashable, str]:
    """Map ``names`` to their labels in the file, unless another column has the same label or name."""
    counts = Counter([*table.labels.values(), *table.columns])
    return {name: table.labels[name] for name in names if counts[table.labels.get(name, "")] == 1}
