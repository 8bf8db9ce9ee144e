"""The Cox table of a cohort."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.widgets import render_caption, render_chart, render_section, render_table
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort
from yatsurv_core.inference.hazard_ratios import hazard_ratios
from yatsurv_core.plots.cohort import plot_hazard_ratios
from yatsurv_core.preprocessing import CategoricalVariable, fit_encoder

# A Cox table has no more terms than this.
_MAX_CATEGORICAL_COVARIATES = 100


def render_hazard_ratios(workspace: Workspace) -> None:
    cohort = workspace.cohort
    render_section(
        f"Cause-specific hazard ratios for {cohort.causes[0]}" if cohort.causes else "Hazard ratios",
        "One Cox model with every covariate, on all patients, with 95% intervals. They are associations, not causes.",
    )
    reference = _render_reference_selects(workspace)
    result = workspace.run(hazard_ratios, cohort, reference=reference, progress_label="Fitting the Cox model")
    if result is None:
        return
    st.markdown(escape_markdown(result.verdict()))
    context = {"model": "Cox, on all patients"}
    render_table(
        result.as_text(),
        "hazard-ratios",
        data=result.to_frame,
        context=context,
        height="content",
        row_height=28,
    )
    st.caption(
        "The last column is the p-value of R's cox.zph against proportional hazards, for the whole covariate."
    )
    render_caption(*result.notes)
    st.caption("The plot compares patients one standard deviation apart in each measurement.")
    render_chart(
        plot_hazard_ratios(result),
        result.to_frame().assign(plotted_step=result.steps),
        "hazard-ratio-steps",
        context=context,
    )


def _render_reference_selects(workspace: Workspace) -> dict[Hashable, object]:
    """Render a selection for each categorical covariate, and return the reference levels that are not the default."""
    cohort = workspace.cohort
    references = {}
    levels = workspace.run_sync(_find_levels_with_events, cohort)
    workspace.session.reject_unknown_parameters("cohort.reference-", set(map(str, levels)))
    if 0 < len(levels) <= _MAX_CATEGORICAL_COVARIATES:
        with controls.render_expander("view.references", "Reference levels"), st.container(horizontal=True):
            for name, choices in levels.items():
                label = escape_markdown(cohort.get_label(name))
                level = controls.render_select(
                    f"cohort.reference-{name}", label, choices, format_func=str, width=240
                )
                if level != choices[0]:
                    references[name] = level
    return references


def _find_levels_with_events(cohort: Cohort) -> dict[Hashable, list[Any]]:
    """Return each categorical covariate's levels that have events. Only these can be the reference level."""
    X = cohort.X
    levels_by_name = {}
    for variable in fit_encoder(X, "none").variables:
        if isinstance(variable, CategoricalVariable) and variable.name != cohort.outcome.stratified_by:
            codes = np.unique(variable.get_codes(X[variable.name])[cohort.event])
            levels_by_name[variable.name] = [variable.levels[code] for code in codes if code >= 0]
    return {name: levels for name, levels in levels_by_name.items() if len(levels) > 1}
