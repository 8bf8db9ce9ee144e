"""The Patient page's form for what-if values of the covariates and the entry time."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import get_session
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.preprocessing import CategoricalVariable, NumericVariable, Variable
from yatsurv_core.survival import Outcome

# Six rows of four fields fill a screen. With more variables, the user selects which to show.
_MAX_FIELDS = 24
_FIELDS_PER_ROW = 4
# A value further from the mean is no measurement, and its square can overflow in the kernel.
_MAX_STANDARD_DEVIATIONS = 1e6


def render_covariate_form(patient: Cohort, model: YatSurvival) -> Cohort:
    """Render the form, and return the patient with its values. Return ``patient`` itself if none is changed."""
    session = get_session()
    variables = {variable.name: variable for variable in model.encoder_.variables}
    if model.strata_:
        variables[model.strata_.name] = model.strata_
    session.reject_unknown_parameters("patient.", {*map(str, variables), ".entry"})
    with controls.render_expander("view.covariates", "Covariates: change any to ask what if", True):
        st.caption(
            "The answer is the model's, for a patient with those values. It is not the effect of a treatment."
        )
        names = list(variables)
        if len(names) > _MAX_FIELDS:
            labels = {name: patient.get_label(name) for name in names}
            default = model.relevance_.index[:_FIELDS_PER_ROW]
            names = controls.render_multiselect("cohort.what-if", "Variables to change", labels, default)
        changes = _render_fields(patient, [variables[name] for name in names])
        outcome = _render_entry_field(patient)
        st.button("Back to the recorded values", on_click=session.clear_parameters, args=["patient."])
    if not changes and outcome is patient.outcome:
        return patient
    row = patient.X.copy()
    for name, value in changes.items():
        row[name] = [np.nan if value is None else value]
    if outcome.stratified_by in changes:
        outcome = outcome.with_design(strata=row[outcome.stratified_by])
    return replace(patient, X=row, y=outcome.to_array())


def _render_fields(patient: Cohort, variables: Sequence[Variable]) -> dict[Hashable, Any]:
    """Render a grid of fields, and return the values that differ from the recorded ones. None is a missing value."""
    changes: dict[Hashable, Any] = {}
    for index, variable in enumerate(variables):
        if index % _FIELDS_PER_ROW == 0:
            columns = st.columns(_FIELDS_PER_ROW, vertical_alignment="bottom")
        recorded = patient.X[variable.name].astype(object).iloc[0]
        if pd.isna(recorded):
            recorded = None
        label = escape_markdown(patient.get_label(variable.name))
        with columns[index % _FIELDS_PER_ROW]:
            if isinstance(variable, CategoricalVariable):
                is_stratum = variable.name == patient.outcome.stratified_by
                value = _render_categorical_field(variable, label, recorded, allow_missing=not is_stratum)
            else:
                value = _render_numeric_field(variable, label, recorded)
        if value != recorded:
            changes[variable.name] = value
    return changes


def _render_categorical_field(
    variable: CategoricalVariable, label: str, recorded: Any, *, allow_missing: bool
) -> Any:
    default = "" if recorded is None else recorded
    labels = {level: str(level) for level in (*variable.levels, default)}
    if allow_missing:
        labels[""] = "missing"
    level = controls.render_select(f"patient.{variable.name}", label, labels, default)
    return None if level == "" else level


def _render_numeric_field(variable: NumericVariable, label: str, recorded: Any) -> float | None:
    step = 1.0 if variable.values else 10.0 ** np.floor(np.log10(variable.sd))
    default = None if recorded is None else float(recorded)
    value = controls.render_number_input(
        f"patient.{variable.name}",
        label,
        default,
        optional=True,
        step=step,
        format="%.5g",
        placeholder="missing",
    )
    if value is not None and abs(value - variable.mean) > _MAX_STANDARD_DEVIATIONS * variable.sd:
        st.error("No patient could have this value, so the recorded one is used.")
        return default
    return value


def _render_entry_field(patient: Cohort) -> Outcome:
    """Render a field for the entry time, if the design has one. Return ``patient.outcome`` itself if unchanged."""
    outcome = patient.outcome
    if outcome.entry is None:
        return outcome
    label = escape_markdown(f"Event-free until: {patient.time_label.lower()} at entry")
    entry = controls.render_number_input(
        "patient..entry", label, float(outcome.entry[0]), format="%.5g", width=300
    )
    if entry < 0:
        st.error("No time is below 0, so the recorded one is used.")
        return outcome
    if entry == outcome.entry[0]:
        return outcome
    return replace(outcome, entry=np.array([entry]), time=np.maximum(outcome.time, 2 * entry))


def describe_patient(patient: Cohort, recorded: Cohort) -> dict[str, object]:
    """Return the patient's id and any what-if values, as constant columns for a download."""
    values = patient.X.astype(object).iloc[0]
    recorded_values = recorded.X.astype(object).iloc[0]
    changes = []
    for name in values.compare(recorded_values).index:
        text = "missing" if pd.isna(values[name]) else controls.format_parameter(values[name])
        changes.append(f"{patient.get_label(name)} = {text}")
    columns: dict[str, object] = {"patient id": patient.X.index[0]}
    if changes:
        columns["what-if values"] = "; ".join(changes)
    if patient.outcome.entry is not None:
        columns["entry time"] = patient.outcome.entry[0]
    return columns
