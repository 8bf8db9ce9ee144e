"""The COHORT argument that commands share: a built-in name, or a file and how to read it."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yatsurv_app.cli.terminal import print_warnings
from yatsurv_core.exceptions import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from yatsurv_core.cohorts import Cohort
    from yatsurv_core.cohorts.io import Table

_DESIGN_OPTIONS = {
    "entry": "when each patient came under observation (delayed entry)",
    "weight": "sampling weights",
    "frequency": "how many patients each row stands for",
    "strata": "levels that each get a baseline hazard",
    "cluster": "labels shared by rows that are not independent",
}
_VALUE_LIST_OPTIONS = {
    "event_value": "what counts as the event, if not 1, yes or dead",
    "censored_value": "what counts as censoring, besides 0 or alive; or none, if all other values compete",
    "competing_value": "what counts as a competing event",
}
_OUTCOME_OPTIONS = (
    "time",
    "event",
    *_VALUE_LIST_OPTIONS,
    "start",
    "end",
    "time_unit",
    *_DESIGN_OPTIONS,
    "separate_units",
)
_COLUMN_LIST_OPTIONS = {
    "covariates": "the columns known at time 0; or all, for every column that passes the checks",
    "drop": "columns to leave out",
    "keep": "columns to use although a check objects",
    "categorical": "columns to read as categories",
    "numeric": "columns to read as numbers",
}
_FILE_OPTIONS = ("id", "missing", "decimal", "date_order", "sheet", "encoding")


def add_cohort_arguments(parser: argparse.ArgumentParser) -> None:
    """Add COHORT, and the options for reading it from a file."""
    parser.add_argument("cohort", metavar="COHORT", help="a built-in cohort, such as whas500, or a file")
    parser.add_argument(
        "--as-published", action="store_true", help="a built-in cohort as in the published trial"
    )
    group = parser.add_argument_group("the outcome and covariates of a file")
    group.add_argument(
        "--time", action="append", metavar="COL[,COL]", help="length of follow-up: the first that is filled"
    )
    group.add_argument("--event", metavar="COL", help="who had the event")
    for name, help_text in _VALUE_LIST_OPTIONS.items():
        group.add_argument(_format_flag(name), action="append", metavar="V[,V]", help=help_text)
    group.add_argument("--start", metavar="COL", help="date on which follow-up starts, in place of --time")
    group.add_argument(
        "--end", action="append", metavar="COL[,COL]", help="date of the event, or else of last contact"
    )
    group.add_argument(
        "--time-unit", metavar="UNIT", help="unit of --time, or to count in between dates (default: days)"
    )
    for name, help_text in _DESIGN_OPTIONS.items():
        group.add_argument(f"--{name}", metavar="COL", help=help_text)
    group.add_argument(
        "--separate-units", action="store_true", help="rows that look like one patient's visits are not"
    )
    for name, help_text in _COLUMN_LIST_OPTIONS.items():
        group.add_argument(f"--{name}", action="append", metavar="COL[,COL]", help=help_text)
    add_file_arguments(parser)


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that any table may need, with or without an outcome."""
    title = "reading a file (CSV, TSV, Excel, Parquet, SAS, SPSS or Stata)"
    group = parser.add_argument_group(title)
    group.add_argument("--id", metavar="COL", help="patient id")
    group.add_argument(
        "--missing", action="append", metavar="[COL=]V", help="a value that means missing, such as age=999"
    )
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="decimal mark, '.' or ','")
    group.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="order of day, month and year")
    group.add_argument("--sheet", metavar="NAME", help="sheet of a workbook")
    group.add_argument("--encoding", metavar="NAME", help="text encoding, such as cp1251")


def open_table_argument(
    path: str, arguments: argparse.Namespace, expected: Sequence[object] = ()
) -> tuple[Table, dict[str, Any]]:
    """Return the table at ``path``, and the options from ``add_file_arguments`` that its reader still needs."""
    from yatsurv_core.cohorts.io import open_table, parse_missing_entries

    table = open_table(
        path, sheet=arguments.sheet, encoding=arguments.encoding, decimal=arguments.decimal, expected=expected
    )
    missing = parse_missing_entries(table, arguments.missing or ())
    return table, {"id": arguments.id, "missing": missing, "date_order": arguments.date_order}


def load_cohort_argument(
    arguments: argparse.Namespace, *, like: Sequence[Any] = (), quiet: bool = False
) -> Cohort:
    """Load COHORT, and print its warnings unless ``quiet``. A file is read to match the models in ``like``."""
    from yatsurv_core.cohorts.datasets import COHORT_TITLES, load_cohort

    option_names = (*_OUTCOME_OPTIONS, *_COLUMN_LIST_OPTIONS, *_FILE_OPTIONS)
    flags = [_format_flag(name) for name in option_names if getattr(arguments, name)]
    file_exists = Path(arguments.cohort).expanduser().exists()
    if arguments.cohort.strip().lower() in COHORT_TITLES and not (flags and file_exists):
        if flags:
            raise InputError(f"{flags[0]} is for a file, and {arguments.cohort} is a built-in cohort.")
        cohort = load_cohort(arguments.cohort, as_published=arguments.as_published)
    elif file_exists:
        cohort = _read_cohort_file(arguments, like)
    else:
        raise InputError(
            f"There is no file or built-in cohort '{arguments.cohort}'. "
            f"The built-in cohorts are {', '.join(COHORT_TITLES)}."
        )
    if not quiet:
        print_warnings(cohort.warnings)
    if not (quiet or like or cohort.is_builtin):
        from yatsurv_core.cohorts.checks import NOT_DECLARED

        print_warnings(
            f"Left out '{name}'. {reason}"
            for name, reason in cohort.excluded.items()
            if name != cohort.X.index.name and reason != NOT_DECLARED
        )
    return cohort


def _read_cohort_file(arguments: argparse.Namespace, like: Sequence[Any]) -> Cohort:
    from yatsurv_core.cohorts import read_cohort
    from yatsurv_core.cohorts.io import ColumnReader

    if arguments.as_published:
        raise InputError("--as-published is for a built-in cohort, not a file.")
    expected_columns = [name for name in (arguments.event, arguments.start) if name]
    expected_columns += [
        name for name in (*(arguments.time or ()), *(arguments.end or ())) if "," not in name
    ]
    if like and not expected_columns:
        expected_columns = list(like[0].encoder_.names)
    table, options = open_table_argument(arguments.cohort, arguments, expected_columns)
    model_options = ColumnReader(table, like=like).model_options
    event_column = arguments.event or model_options.event
    has_time = any(
        getattr(model_options, role) or getattr(arguments, role) for role in ("time", "start", "end")
    )
    if not (event_column and has_time):
        raise InputError(_describe_missing_outcome(table))
    options |= {name: getattr(arguments, name) for name in _OUTCOME_OPTIONS}
    for name in (*_COLUMN_LIST_OPTIONS, "time", "end"):
        options[name] = _split_on_commas(getattr(arguments, name), table.columns)
    options["covariates"] = options["covariates"] or None
    for name in _VALUE_LIST_OPTIONS:
        if any("," in value for value in options[name] or ()):
            statuses = table.get_column(table.require_column(event_column)).dropna().unique()
            options[name] = _split_on_commas(options[name], statuses)
    # Columns that form a validation's subgroups are read like the model's own.
    subgroup_columns = vars(arguments).get("by") if like else None
    return read_cohort(table, like=like, needed=subgroup_columns or (), **options)


def _format_flag(option_name: str) -> str:
    return f"--{option_name.replace('_', '-')}"


def _split_on_commas(values: list[str] | None, literals: Sequence[object]) -> list[str]:
    """Split each of a flag's ``values`` on commas, unless it is one of the file's names or values, ``literals``."""
    literal_texts = {str(literal).strip().lower() for literal in literals}
    items = []
    for value in values or ():
        items += [value] if value.strip().lower() in literal_texts else value.split(",")
    return [item for item in items if item]


def _describe_missing_outcome(table: Table) -> str:
    from yatsurv_core.cohorts import format_list
    from yatsurv_core.cohorts.io import suggest_columns

    suggestion = suggest_columns(table)
    follow_up = ",".join(filter(None, (suggestion.time or suggestion.end, suggestion.fallback)))
    time_flags = {"start": suggestion.start, "end": follow_up} if suggestion.end else {"time": follow_up}
    flags = time_flags | {"event": suggestion.event}
    if all(flags.values()):
        hint = f"Perhaps: {' '.join(f'--{flag} {shlex.quote(str(name))}' for flag, name in flags.items())}"
    else:
        hint = f"The columns are {format_list(table.columns, max_count=20)}."
    return f"A file needs --event, and either --time or --start and --end. {hint}"
