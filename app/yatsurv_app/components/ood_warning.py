"""The warning that a patient is out of the training distribution."""

import numpy as np
import pandas as pd
import streamlit as st

from yatsurv_app.components.widgets import render_caption
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace
from yatsurv_core.models.yat import OOD_ALPHA
from yatsurv_core.preprocessing import NumericVariable, Variable
from yatsurv_core.tables import format_value


def render_ood_warning(workspace: Workspace, patient: pd.DataFrame, caption: str) -> None:
    """Render ``caption``, and if the one row of ``patient`` is out-of-distribution, a warning that says why."""
    model = workspace.require_yat_model(edited=False)
    pvalue = model.shift_pvalue(patient)[0]
    if np.isinf(model.shift_.threshold):
        render_caption(f"{caption} With fewer than 20 training patients, nobody can be called unusual.")
        return
    if pvalue >= OOD_ALPHA:
        render_caption(
            f"{caption} Not unusual: {pvalue:.0%} of the training patients are at least as atypical."
        )
        return
    render_caption(caption)
    variables = {variable.name: variable for variable in model.encoder_.variables}
    reasons = model.shift_reasons(patient)
    lines = [
        f"Unlike the training patients (out-of-distribution, p = {pvalue:.2g}), so trust this prediction less.",
        "",
    ]
    for name, is_unseen in reasons["unseen"].items():
        label = workspace.cohort.get_label(name)
        description = _describe_value(variables[name], patient[name].iloc[0], is_unseen)
        lines.append(f"- **{escape_markdown(label)}**: {escape_markdown(description)}")
    if reasons["pvalue_without"].iloc[-1] < OOD_ALPHA:
        lines.append("- The patient is still unusual without these.")
    st.warning("\n".join(lines), icon=":material/radar:")


def _describe_value(variable: Variable, value: object, is_unseen: bool) -> str:
    if pd.isna(value):
        return "missing, and the imputed value is atypical beside the other values"
    text = format_value(value)
    if is_unseen:
        return f"{text} was never seen in training"
    if isinstance(variable, NumericVariable) and not variable.low <= float(str(value)) <= variable.high:
        return f"{text} is outside the training range, {format_value(variable.low)} to {format_value(variable.high)}"
    return f"{text} is rare, alone or beside the other values"
