"""What the checks find in each column. ``selection`` decides what follows from it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from yatsurv_core.cohorts.io import (
    ColumnReader,
    ColumnValues,
    RowSelection,
    add_blank_level,
    coalesce_columns,
    is_entry_date_name,
    is_exit_date_name,
    is_follow_up_name,
)
from yatsurv_core.cohorts.messages import ColumnError, Doubt, ReadOptionError
from yatsurv_core.cohorts.read_options import ReadOptions
from yatsurv_core.exceptions import InputError
from yatsurv_core.survival import Outcome

from .identifiers import (
    COUNT_DOUBT,
    describe_row_label,
    find_count_columns,
    find_identifier,
    find_weight_column,
)
from .leakage.detector import LeakageDetector
from .leakage.findings import Finding, select_finding
from .screening import drop_missing, find_coded_values

_TICK_VALUE = re.compile(r"(?i)y(es)?|x|true|1|checked|present")
_ENTRY_REMEDY = (
    "If it is the time of delayed entry, or the start of start/stop rows, name it as the entry: "
    "leaving it out overstates survival."
)
# Up to this fraction of dates on the wrong side of the start or the end are taken for typing errors.
_DATE_ERROR_RATE = 0.02


@dataclass
class Assessment:
    """One column, read and checked. Each text follows "It" or the column's name.

    Attributes
    ----------
    values : ndarray, Categorical or None
        None if the column cannot be read.
    is_constant : bool
    is_unusable_date : bool
        A date that is not named like an entry, a diagnosis or a birth.
    row_label : str
        A whole sentence on why it certainly only labels the rows.
    leak : str
        Why its values look recorded after time 0.
    name_hint : str
        Why its name alone suggests that.
    warning : str
        A warning to show if it is used.
    design : Doubt or None
        It may be the entry, the weight or the frequency.
    identifier : Doubt or None
    content : Doubt or None
        Some cells cannot be read, or may not be measurements.
    """

    values: ColumnValues | None
    is_constant: bool = False
    is_unusable_date: bool = False
    row_label: str = ""
    leak: str = ""
    name_hint: str = ""
    warning: str = ""
    design: Doubt | None = None
    identifier: Doubt | None = None
    content: Doubt | None = None

    @property
    def follow_up_reason(self) -> str:
        """The reason why it looks recorded after time 0; empty if it does not."""
        return self.leak or self.name_hint


class Assessor:
    """Reads and checks columns in ``rows`` of one table, whose outcome is given."""

    def __init__(
        self, reader: ColumnReader, roles: ReadOptions, rows: RowSelection, outcome: Outcome
    ) -> None:
        self._reader = reader
        self._roles = roles
        self._rows = rows
        self._outcome = outcome
        self._tested_rows: RowSelection = slice(None)
        if outcome.cluster is not None:
            # Rows of one patient share covariates and often a time, which would look like a copy of the time.
            self._tested_rows = ~pd.MultiIndex.from_arrays([outcome.cluster, outcome.time]).duplicated()
        tested = outcome[self._tested_rows]
        events = [tested.event, tested.cause > 0] if tested.has_competing_events else [tested.event]
        self._detectors = [LeakageDetector(tested.to_time_since_entry().time, event) for event in events]
        self.notes: dict[str, list[str]] = {}

    def assess_columns(self, names: Iterable[str], declared: Collection[str]) -> dict[str, Assessment]:
        """Assess each column. ``declared`` are those that the user or a model names as covariates."""
        assessments = {name: self._read_column(name, is_declared=name in declared) for name in names}
        columns = {
            name: assessment.values
            for name, assessment in assessments.items()
            if assessment.values is not None
        }
        entry = {} if self._outcome.entry is None else {"the entry": self._outcome.entry}
        tested = {name: values[self._tested_rows] for name, values in (entry | columns).items()}
        detector_findings = [detector.classify_columns(tested) for detector in self._detectors]
        for name, values in columns.items():
            finding = select_finding(findings[name] for findings in detector_findings)
            self._check_column(name, values, assessments[name], finding)
        if not (self._roles.frequency or self._roles.weight):
            for name in find_count_columns(columns, self._outcome.time, self._outcome.cause):
                assessments[name].design = COUNT_DOUBT
        return assessments

    def find_time_doubts(self, names: Iterable[str]) -> dict[str, Doubt]:
        """Find missing-value codes in the columns of follow-up times that are called ``names``."""
        doubts = {}
        for name in names:
            times = self._reader.read_times(name)[self._rows]
            if doubt := find_coded_values(times, self.row_numbers, include_outliers=False):
                doubts[name] = doubt
        return doubts

    def compute_concordance(self, values: ColumnValues | None) -> float:
        """Compute Harrell's C of one column alone. It is NaN for a column that cannot be read."""
        return np.nan if values is None else self._detectors[0].compute_concordance(values[self._tested_rows])

    def _read_column(self, name: str, *, is_declared: bool) -> Assessment:
        # The notes on a column are reported only if it is used.
        reader = self._reader.collect_notes(self.notes.setdefault(name, []))
        assessment = Assessment(None)
        if is_follow_up_name(name):
            assessment.name_hint = "is named like something recorded during follow-up."
        if name not in reader.declared_types and reader.has_dates(name):
            assessment.is_unusable_date = not is_entry_date_name(name)
            if is_exit_date_name(name):
                assessment.name_hint = "is named like a date during follow-up."
        try:
            values = reader.read_covariate(name)[self._rows]
        except ColumnError as error:
            assessment.content = error.doubt
        except ReadOptionError as error:
            assessment.content = Doubt(f"cannot be read. {error.text}", role=error.options[0])
        except InputError as error:
            assessment.content = Doubt(f"cannot be read. {error}", role="drop")
        else:
            if isinstance(values, pd.Categorical) and not isinstance(self._rows, slice):
                values = values.remove_unused_categories()
            assessment.values = values
            self._check_constant(name, values, assessment, is_declared=is_declared)
        if not assessment.is_unusable_date or is_declared:
            self._reader.date_order = reader.date_order
        return assessment

    def _check_constant(
        self, name: str, values: ColumnValues, assessment: Assessment, *, is_declared: bool
    ) -> None:
        """Distinguish a constant from a tick box, which holds one value or nothing."""
        observed = drop_missing(values)
        assessment.is_constant = not len(observed) or observed.min() == observed.max()
        if (
            not assessment.is_constant
            or len(observed) in (0, len(values))
            or name in self._reader.declared_types
        ):
            return
        levels = add_blank_level(values)
        is_tick_box = is_declared or _TICK_VALUE.fullmatch(levels.categories[1])
        # Otherwise it is a constant with a few missing values.
        if is_tick_box or len(observed) < 0.9 * len(values):
            assessment.values = levels
            assessment.is_constant = False
            self.notes[name].append(f"'{name}' was read as a tick box: an empty cell is a level of its own.")
            if not is_tick_box:
                assessment.content = Doubt("has one value or none. Kept, it is read as a tick box.")

    def _check_column(
        self, name: str, values: ColumnValues, assessment: Assessment, finding: Finding
    ) -> None:
        is_numeric = isinstance(values, np.ndarray)
        is_date = is_numeric and name not in self._reader.declared_types and self._reader.has_dates(name)
        if is_date and self._roles.start and name != self._roles.start:
            finding = select_finding([self._compare_with_start(name), finding])
        assessment.row_label = "" if is_date else describe_row_label(name, values)
        # Row numbers follow the time in a file that is sorted by it.
        assessment.leak = "" if assessment.row_label and is_numeric else finding.leak
        assessment.warning = finding.warning
        if finding.may_be_entry and not self._roles.entry:
            assessment.design = Doubt(f"never exceeds the follow-up time. {_ENTRY_REMEDY}", role="entry")
        elif not assessment.leak:
            assessment.design = find_weight_column(name, values)
        assessment.identifier = find_identifier(name, values)
        if is_numeric and not is_date and not assessment.is_constant:
            assessment.content = assessment.content or find_coded_values(values, self.row_numbers)

    @cached_property
    def row_numbers(self) -> pd.Index:
        """The assessed rows, as messages name them."""
        return self._reader.table.frame.index[self._rows]

    def _compare_with_start(self, name: str) -> Finding:
        """Compare a date with each patient's start and end of follow-up."""
        try:
            start, date, *ends = self._reader.collect_notes([]).read_dates(
                [str(self._roles.start), name, *self._roles.end]
            )
        except InputError:
            return Finding()
        end = coalesce_columns(ends)
        if np.mean((date > start)[self._rows]) <= _DATE_ERROR_RATE:
            return Finding()
        is_within = np.mean(((date >= start) & (date < end))[self._rows]) >= 1 - _DATE_ERROR_RATE
        if is_within and is_entry_date_name(name):
            return Finding(may_be_entry=True)
        return Finding(f"is a date after '{self._roles.start}'.")
