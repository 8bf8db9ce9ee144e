"""Errors about a user's table, and formatting of the values in their messages."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from yatsurv_core.exceptions import InputError

STATUS_ARGUMENTS = ("event_value", "censored_value", "competing_value")
FORMAT_ARGUMENTS = ("categorical", "missing", "decimal", "date_order", "drop")
"""Roles of a column that cannot be read as it is, so that ``keep`` is no answer."""

# A longer list would scroll the instructions out of a terminal's history. ``Question.doubts`` is always whole.
_MAX_LISTED_CANDIDATES = 500
_MAX_VALUE_LENGTH = 60


class ReadOptionError(InputError):
    """Invalid or ambiguous input that an option of ``read_cohort`` can correct.

    ``str(error)`` adds the Python and command-line spellings of ``options`` to ``text``.

    Attributes
    ----------
    text : str
        The message, as a form shows it.
    options : tuple of str
        The names of the arguments of ``read_cohort`` that apply.
    """

    def __init__(self, text: str, *options: str) -> None:
        super().__init__(text, *options)
        self.text = text
        self.options = options

    def __str__(self) -> str:
        spellings = "; ".join(f"{name}= or --{name.replace('_', '-')}" for name in self.options)
        return f"{self.text} ({spellings})" if spellings else self.text


@dataclass(frozen=True)
class Doubt:
    """Why only the user can decide on a column.

    Attributes
    ----------
    reason : str
        A sentence whose subject is the column. Empty for a candidate covariate that passes every check.
    values : tuple of str
        Values in the column that may mean "missing"; or, for the event column, those that are undeclared.
    role : str
        The argument of ``read_cohort``, such as ``"entry"``, that may be the answer.
    suspect : bool
        The column looks recorded after time 0, or like an identifier.
    concordance : float
        Harrell's C of the column alone, where the question is which columns were known at time 0.
    """

    reason: str = ""
    values: tuple[str, ...] = ()
    role: str = ""
    suspect: bool = False
    concordance: float = math.nan

    @property
    def remedies(self) -> tuple[str, ...]:
        """The arguments of ``read_cohort`` that answer it."""
        if self.role in STATUS_ARGUMENTS:
            return STATUS_ARGUMENTS
        arguments = [self.role] if self.role else []
        if self.values:
            arguments.append("missing")
        if self.role not in FORMAT_ARGUMENTS:
            arguments.append("keep")
        return (*arguments, "drop")


class ColumnError(ReadOptionError):
    """A column whose cells cannot be read. For a covariate, ``doubt`` becomes part of a ``Question``."""

    def __init__(self, column: str, doubt: Doubt) -> None:
        super().__init__(
            f"'{column}' {doubt.reason}", "missing" if doubt.role == "categorical" else doubt.role
        )
        self.doubt = doubt
        self.args = (column, doubt)


class Question(ReadOptionError):
    """Everything about a table that the data cannot decide.

    Attributes
    ----------
    doubts : dict
        Column -> its ``Doubt``.
    follow_up_columns : list of str
        Columns that look recorded after time 0. If there are any, the question is which columns were known at
        time 0, and ``doubts`` lists every candidate covariate, the suspect ones first.
    suggested_covariates : list of str
        The candidates that are not suspect, for the user to check and pass as ``covariates``.
    """

    def __init__(
        self,
        doubts: Mapping[str, Doubt],
        follow_up_columns: Sequence[str] = (),
        suggested_covariates: Sequence[str] = (),
    ) -> None:
        self.doubts = dict(doubts)
        self.follow_up_columns = list(follow_up_columns)
        self.suggested_covariates = list(suggested_covariates)
        remedies = dict.fromkeys(name for doubt in doubts.values() for name in doubt.remedies)
        options = sorted(remedies, key=lambda name: (name == "drop", name == "keep"))
        if follow_up_columns:
            super().__init__(self._format_checklist(), "covariates", *options)
        else:
            sentences = [f"'{name}' {doubt.reason}" for name, doubt in doubts.items()]
            if "keep" in remedies:
                sentences.append("Keep a column only if it is a covariate known at time 0, or else drop it.")
            super().__init__(" ".join(sentences), *options)
        self.args = (doubts, follow_up_columns, suggested_covariates)

    def _format_checklist(self) -> str:
        lines = [
            "This table seems to hold data from after time 0, such as "
            f"{format_list(self.follow_up_columns, max_count=3)}, and the checks cannot find all of it. "
            "Which columns were known at time 0? C is the concordance of each column alone."
        ]
        for name, doubt in list(self.doubts.items())[:_MAX_LISTED_CANDIDATES]:
            concordance = "C n/a " if math.isnan(doubt.concordance) else f"C {doubt.concordance:.2f}"
            lines.append(f"  {concordance}  '{name}' {doubt.reason}".rstrip())
        if len(self.doubts) > _MAX_LISTED_CANDIDATES:
            lines.append(f"  and {len(self.doubts) - _MAX_LISTED_CANDIDATES:,} more.")
        elif self.suggested_covariates:
            lines.append("This list omits the suspect columns. Delete any other that was recorded later:")
            lines.append(f"  covariates={json.dumps(self.suggested_covariates, ensure_ascii=False)}")
            lines.append(f"  {_format_covariate_flags(self.suggested_covariates)}")
        lines.append(
            'covariates="all" takes every column that is not suspect or dropped. '
            "A suspect covariate must also be named in keep."
        )
        return "\n".join(lines)


def _format_covariate_flags(names: Sequence[str]) -> str:
    """Spell ``names`` for a shell. A name that contains a comma needs a flag of its own."""
    groups = names if any("," in name for name in names) else [",".join(names)]
    return " ".join(f"--covariates={shlex.quote(group)}" for group in groups)


def format_form_error(error: InputError) -> str:
    """Return the message of ``error`` without the names of arguments and flags."""
    return error.text if isinstance(error, ReadOptionError) else str(error)


def format_value(value: object) -> str:
    """Format a cell as it would be typed: 2.0 is ``2`` and True is ``true``."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    text = str(value)
    return text.lower() if text in ("True", "False") else text


def format_list(values: Sequence[object], *, max_count: int = 6, quote: str = "'") -> str:
    """List the first ``max_count`` of ``values``, each between two ``quote`` marks, and count the rest."""
    text = ", ".join(f"{quote}{_truncate_text(format_value(value))}{quote}" for value in values[:max_count])
    return text if len(values) <= max_count else f"{text} and {len(values) - max_count:,} more"


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 1]}…"


def format_row_numbers(rows: Sequence[object]) -> str:
    return f"{'rows' if len(rows) > 1 else 'row'} {format_list(rows, max_count=10, quote='')}"


def format_leak_warnings(kept_leaks: Mapping[str, str]) -> list[str]:
    return [
        f"'{name}' is kept, but may make metrics optimistically biased. {reason}"
        for name, reason in kept_leaks.items()
    ]
