"""The comparison of the prototypes with the training patients, for both training configurations."""

import streamlit as st

from yatsurv_app.components.widgets import make_number_column, render_chart, render_table, stack_by_model
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.plots.plausibility import MAX_VARIABLES, plot_nearest_patients, plot_ranges
from yatsurv_core.plots.theme import ModelLabel, get_model_colour
from yatsurv_core.prototypes import Plausibility
from yatsurv_core.prototypes.plausibility import plausibility
from yatsurv_core.trial import Setting, make_yat_task

_COLUMNS = {
    "model": "Model",
    "prototype": "Prototype",
    "in_range": "In range",
    "possible": "Possible patient",
    "nearest_patient": st.column_config.TextColumn("Nearest patient"),
    "distance": make_number_column("Distance", "%.2f"),
    "out_of_range": "Out of range",
    "between_levels": "Between levels",
}


def render_plausibility(workspace: Workspace) -> None:
    """Render the comparison. The model with the other ``recipe`` is fitted in the background."""
    cohort = workspace.cohort
    st.caption(
        "The prototypes against the training patients, deleted ones included, beside the other recipe's."
    )
    models = {
        workspace.get_label(workspace.yat_name, edited=False): workspace.require_yat_model(edited=False)
    }
    setting = Setting("default" if cohort.as_published else "published")
    other_model = workspace.fit_model(make_yat_task(cohort, setting, workspace.split))
    if other_model is not None:
        other_label = ModelLabel(
            f"Yat, {setting.recipe} recipe", setting.recipe, get_model_colour("yat-published")
        )
        models[other_label] = other_model
    results = workspace.run_per_model(
        _assess_plausibility, models, workspace.train, progress_label="Checking"
    )
    if not results:
        return
    for label, result in results.items():
        st.markdown(f"**{escape_markdown(label)}**: {escape_markdown(result.summary())}")
    left, right = st.columns([2, 1], gap="large")
    with left:
        ranges_figure = plot_ranges(results, label=cohort.get_label)
        render_chart(ranges_figure, lambda: stack_by_model(results, Plausibility.by_variable), "ranges")
        caption = "A cross is out of range. A category is at a real level only at an edge of the band."
        if cohort.X.shape[1] > MAX_VARIABLES:
            caption += f" Only the {MAX_VARIABLES} variables most often out of range are drawn."
        st.caption(caption)
    rows = stack_by_model(results, lambda result: result.to_frame().reset_index())
    with right:
        figure = plot_nearest_patients(results, height=max(ranges_figure.layout.height, 320))
        render_chart(figure, rows, "nearest-patients")
        st.caption("The dashed line is the median distance from a real patient to the nearest other one.")
    render_table(rows.astype({"nearest_patient": str}), "plausibility", column_config=_COLUMNS, height=280)


def _assess_plausibility(model: YatSurvival, train: Cohort) -> Plausibility:
    return plausibility(model, train.X)
