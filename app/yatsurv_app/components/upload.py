"""The form that turns an uploaded file into a cohort, or into patients to predict for."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.open_file import render_file_uploader
from yatsurv_app.components.upload_questions import DESIGN_CHOICES, render_question
from yatsurv_app.components.upload_statuses import render_status_controls
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.server import DeltaGenerator
from yatsurv_app.state import OpenFile
from yatsurv_core.cohorts import (
    DAYS_PER_UNIT,
    Cohort,
    Question,
    format_form_error,
    parse_time_unit,
    read_cohort,
    read_covariates,
)
from yatsurv_core.cohorts.io import (
    ColumnReader,
    ColumnSuggestion,
    Table,
    list_sheet_names,
    open_table,
    parse_missing_entries,
    read_status_levels,
    suggest_columns,
)
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import SurvivalModel

_DECIMAL_MARKS = {".": "Point", ",": "Comma"}
_ENCODINGS = ("utf-8", "cp1252", "cp1250", "cp1251", "shift_jis", "gb18030")
_DATE_ORDERS = {"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"}
_COLUMN_OPTIONS = {
    "covariates": ("Use only", "The covariates, known at time 0. Other columns are then not read."),
    "drop": ("Leave out", "Columns that should not be covariates."),
    "keep": ("Keep as it is", "Puts back a column that a check left out, or objects to."),
    "categorical": ("Read as a category", "For numbers that are codes, such as a centre."),
    "numeric": ("Read as a number", "For labelled values whose codes are the measurement."),
}


def render_cohort_uploader(key: str, *, like: SurvivalModel | None = None) -> Cohort | None:
    """Render the form, and return the cohort once it can be read. An ``InputError`` is rendered in the form.

    The same object is returned until the file or an option changes. ``like`` is passed to ``read_cohort``.
    """
    return _render_uploader(
        f"{key}-file", "A table with one row per patient", like, _UploadForm.render_cohort
    )


def render_patients_uploader(key: str, *, like: SurvivalModel) -> pd.DataFrame | None:
    """Render the form without an outcome, and return the covariates once they can be read."""
    return _render_uploader(key, "Patients to predict for", like, _UploadForm.render_patients)


def _render_uploader[Result](
    key: str, label: str, like: SurvivalModel | None, render_form: Callable[[_UploadForm], Result]
) -> Result | None:
    open_file = render_file_uploader(key, label)
    if open_file is None:
        return None
    try:
        return render_form(_UploadForm(key, open_file, like))
    except InputError as error:
        st.error(escape_markdown(format_form_error(error)))
        return None


class _UploadForm:
    """The controls for one file. Parameter names include the file's id, so another file starts from its defaults."""

    def __init__(self, key: str, open_file: OpenFile, like: SurvivalModel | None) -> None:
        self._file = open_file["file"]
        # Results are cached beside the file, and so are dropped with it.
        self._cache = open_file
        self._like = like
        self._prefix = f"file.{key}-{self._file.file_id}"
        self._source_key: object = like and (like.training_.digest, repr(like.encoder_.reading))

    def render_cohort(self) -> Cohort | None:
        outcome_area, column_area, table, options = self._render_file_options(
            "Columns, missing values and formats"
        )
        with column_area:
            options |= self._render_column_options(table)
        with outcome_area:
            outcome_options = self._render_outcome_options(table, options["missing"])
        return None if outcome_options is None else self._read_cohort(table, options | outcome_options)

    def render_patients(self) -> pd.DataFrame:
        main_area, _, table, options = self._render_file_options("Missing values and formats")
        with main_area:
            options["id"] = self._render_optional_column(
                "Patient id", table, self._suggest_columns(table).id, width=300
            )
        return self._get_or_compute(
            "read", options, lambda: read_covariates(table, like=self._like, **options)
        )

    def _read_cohort(self, table: Table, options: dict[str, Any], round_index: int = 0) -> Cohort | None:
        """Return the cohort once every question is answered. An answer can raise a further question."""
        try:
            return self._get_or_compute(
                f"read-{round_index}", options, lambda: read_cohort(table, like=self._like, **options)
            )
        except Question as question:
            model_columns = self._like.encoder_.names if self._like else ()
            answered = render_question(self._make_parameter_name("answer"), question, options, model_columns)
        self._cache.pop(f"read-{round_index + 2}", None)
        if answered is None:
            return None
        if answered["covariates"] and not options["covariates"]:
            # The checklist puts suspect columns first, and the cohort keeps the order of the file.
            answered["covariates"] = sorted(answered["covariates"], key=pd.Index(table.columns).get_loc)
        return self._read_cohort(table, answered, round_index + 1)

    def _suggest_columns(self, table: Table) -> ColumnSuggestion:
        return self._get_or_compute("suggestion", (), lambda: suggest_columns(table, self._like))

    def _make_parameter_name(self, suffix: str) -> str:
        return f"{self._prefix}-{suffix}"

    def _get_or_compute[Result](self, slot: str, inputs: object, compute: Callable[[], Result]) -> Result:
        """Compute once per file and ``inputs``. Each ``slot`` caches only its latest result or ``InputError``."""
        cache_key = (self._prefix, self._source_key, inputs)
        if slot not in self._cache or self._cache[slot][0] != cache_key:
            self._cache.pop(slot, None)
            with st.spinner("Reading the file"):
                try:
                    self._cache[slot] = (cache_key, compute())
                except InputError as error:
                    self._cache[slot] = (cache_key, copy(error))
        _, result = self._cache[slot]
        if isinstance(result, InputError):
            raise copy(result)  # A raised exception references its frames, and through them the table.
        return result

    def _render_select(
        self,
        label: str,
        choices: Sequence[str | None],
        default: str | None = None,
        variant: object = "",
        **options: Any,
    ) -> str | None:
        """Render a selection. Each ``variant`` has a separate parameter, and so starts from its ``default``."""
        name = self._make_parameter_name(f"{label}-{variant}")
        return controls.render_select(name, label, choices, default, **options)

    def _render_optional_column(
        self, label: str, table: Table, default: str | None, **options: Any
    ) -> str | None:
        column = self._render_select(
            label, ["", *table.columns], default or "", format_func=lambda name: name or "None", **options
        )
        return column or None

    def _render_file_options(
        self, title: str
    ) -> tuple[DeltaGenerator, DeltaGenerator, Table, dict[str, Any]]:
        """Render the sheet and format controls, and open the table.

        Return containers for the main controls and the column controls, the table, and the format options.
        """
        main_area = st.container()
        expander = controls.render_expander(self._make_parameter_name("more"), title)
        column_area = expander.container()
        format_area = expander.container(horizontal=True)
        sheet = None
        with main_area:
            sheets = self._get_or_compute("sheets", (), lambda: list_sheet_names(self._file))
            if len(sheets) > 1:
                sheet = controls.render_select(self._make_parameter_name("sheet"), "Sheet", sheets, width=300)
        with format_area:
            formats = self._render_format_options()
        table_options = {"sheet": sheet, "encoding": formats.pop("encoding")}
        table = self._get_or_compute("table", table_options, lambda: open_table(self._file, **table_options))
        # Another sheet resets the controls below. Another encoding only invalidates the cache.
        self._prefix = f"{self._prefix}-{sheet}"
        self._source_key = (self._source_key, table_options)
        formats["missing"] = parse_missing_entries(table, formats["missing"])
        return main_area, column_area, table, formats

    def _render_format_options(self) -> dict[str, Any]:
        missing: list[str] = controls.render_multiselect(
            self._make_parameter_name("missing"),
            "Also means missing",
            [],
            accept_new_options=True,
            placeholder="Such as age=999",
            help="Type a value for every column, or a column, an equals sign and a value.",
        )
        render_select = partial(self._render_select, placeholder="From the file")
        return {
            "missing": missing,
            "decimal": render_select("Decimal mark", list(_DECIMAL_MARKS), format_func=_DECIMAL_MARKS.get),
            "date_order": render_select("Order of dates", list(_DATE_ORDERS), format_func=_DATE_ORDERS.get),
            "encoding": render_select("Encoding", _ENCODINGS, accept_new_options=True),
        }

    def _render_column_options(self, table: Table) -> dict[str, Any]:
        options: dict[str, Any] = {}
        with st.container(horizontal=True):
            for name, (label, help_text) in _COLUMN_OPTIONS.items():
                options[name] = controls.render_multiselect(
                    self._make_parameter_name(name), label, table.columns, help=help_text, placeholder="None"
                )
        options["covariates"] = options["covariates"] or None
        options["separate_units"] = controls.render_toggle(
            self._make_parameter_name("separate-units"),
            "Rows that look like one patient's visits are separate units, such as two eyes",
            widget=st.checkbox,
        )
        return options

    def _render_outcome_options(self, table: Table, missing: dict[Any, list[str]]) -> dict[str, Any] | None:
        """Render the controls for the outcome and the design. Return their options once all required ones are set."""
        suggestion = self._suggest_columns(table)
        uses_dates = controls.render_toggle(
            self._make_parameter_name("dated"),
            "Follow-up is between two dates",
            bool(suggestion.end and not suggestion.time),
        )
        with st.container(horizontal=True):
            time_options, time_unit = self._render_time_options(table, suggestion, uses_dates)
            event = self._render_select("Event", table.columns, suggestion.event)
            id_column = self._render_optional_column("Patient id", table, suggestion.id)
        status_area = st.container()
        reader = ColumnReader(table, missing=missing, like=self._like)
        design = self._render_design_options(table, reader)
        if event is None or None in time_options.values():
            st.info("Choose the columns that hold the follow-up and the event.")
            return None
        levels = self._get_or_compute(
            "levels", (event, missing), lambda: read_status_levels(reader, event).categories.tolist()
        )
        with status_area:
            prefix = self._make_parameter_name(f"status-{event}-{levels}")
            statuses = render_status_controls(prefix, reader, event, levels)
        if statuses is None:
            return None
        return time_options | statuses | design | {"event": event, "time_unit": time_unit, "id": id_column}

    def _render_time_options(
        self, table: Table, suggestion: ColumnSuggestion, uses_dates: bool
    ) -> tuple[dict[str, Any], str | None]:
        """Render the controls for follow-up. Return ``time``, or ``start`` and ``end``, and the time unit."""
        options: dict[str, Any] = {}
        default_unit: str | None
        if uses_dates:
            options["start"] = self._render_select("Start date", table.columns, suggestion.start)
            column = self._render_select("End date", table.columns, suggestion.end)
            model_unit = self._like.provenance_.time_unit if self._like else None
            default_unit = model_unit if model_unit in DAYS_PER_UNIT else "days"
        else:
            column = self._render_select("Time", table.columns, suggestion.time)
            default_unit = parse_time_unit(column or "")
        fallback_column = self._render_optional_column(
            "Where that is empty",
            table,
            suggestion.fallback if column in (suggestion.time, suggestion.end) else None,
            help="A second column, such as the last contact beside the time of death.",
            variant=column,
        )
        options["end" if uses_dates else "time"] = column and list(filter(None, (column, fallback_column)))
        time_unit = self._render_select(
            "Time unit", list(DAYS_PER_UNIT), default_unit, variant=default_unit, placeholder="Not stated"
        )
        return options, time_unit

    def _render_design_options(self, table: Table, reader: ColumnReader) -> dict[str, str | None]:
        """Render a selection for each design role. One that the model was fitted with cannot be left empty."""
        st.caption("The study's design, if it has any of these:")
        options = {}
        with st.container(horizontal=True):
            for role, (label, help_text) in DESIGN_CHOICES.items():
                if model_column := getattr(reader.model_options, role):
                    options[role] = self._render_select(
                        label, table.columns, model_column, variant=model_column, help=help_text
                    )
                else:
                    options[role] = self._render_optional_column(label, table, None, help=help_text)
        return options
