"""Does it depend on a lucky setting?"""

from dataclasses import replace
from functools import partial

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import describe_design_columns, render_design_notes
from yatsurv_app.components.surrogate import render_twin_notice
from yatsurv_app.components.training import render_training_history
from yatsurv_app.components.widgets import (
    render_caption,
    render_chart,
    render_headline,
    render_page_title,
    render_section,
    render_table,
    set_download_context,
)
from yatsurv_app.jobs import JobArgument
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import build_workspace
from yatsurv_core.cohorts import sample_cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.plots.sweeps import plot_frontier, plot_sweep
from yatsurv_core.survival import COMPETING, WEIGHTS
from yatsurv_core.trial import SEEDINGS, SIZES, locality_grid, parse_sizes, size_grid, stream_sweep

# A sweep has about fifty fits, and more patients than this seldom change which setting wins.
MAX_PATIENTS = 30_000
DESIGN_NOTES = {
    COMPETING: "Scores are those of the cumulative incidence, as on the Trial page. Prototypes and training "
    "are those of the event of interest's own hazard.",
    WEIGHTS: "Fits, scores and selectivity are weighted.",
}
COLUMNS = {
    "seeding": "Seeding",
    "requested": "Asked for",
    "prototypes": "Most kept",
    "concordance": "Mean concordance",
    "concordance_gap": "Minus the best",
    "low": "95% low",
    "high": "95% high",
    "integrated_brier": "Mean integrated Brier",
    "integrated_brier_gap": "Minus the best's Brier",
}

full_workspace = build_workspace()
cohort = full_workspace.run_sync(sample_cohort, full_workspace.cohort, MAX_PATIENTS)
workspace = replace(full_workspace, cohort=cohort, user_split=None)
yat_settings = workspace.make_fit_task("yat").settings
locality = yat_settings.get("locality", 0.0)
teacher = yat_settings.get("teacher")
teacher_name = workspace.get_teacher_name("yat")
context = workspace.describe_model("yat", edited=False)
set_download_context(
    workspace.describe_cohort() | {"patients used": len(cohort)} | describe_design_columns(cohort)
)

render_page_title("Sweeps", "Does it depend on a lucky setting?")
headline_area = st.container()
render_twin_notice(workspace, "yat")
if teacher_name and teacher_name in workspace.user_models and workspace.user_models[teacher_name].is_fixed:
    st.warning(
        escape_markdown(
            f"{workspace.get_label(teacher_name)} cannot be trained again on each split. If any of these patients "
            "trained it, every score below is optimistic."
        )
    )
if workspace.yat_name != "yat":
    render_caption(
        f"These sweeps train new Yat models. They do not describe {workspace.get_label(workspace.yat_name)}."
    )
if len(cohort) < len(full_workspace.cohort):
    st.caption(
        f"Fitted on a random {len(cohort):,} of the {len(full_workspace.cohort):,} patients, so these models and their "
        "prototypes are not those of the other pages."
    )
with controls.render_row():
    help_text = "Whole numbers, separated by commas. Each is a maximum: training drops unused prototypes."
    sizes = controls.render_text_input(
        "view.sizes", "Numbers of prototypes", ", ".join(map(str, SIZES)), help=help_text, width=300
    )
    seedings = controls.render_pills("view.seedings", "Seeding", SEEDINGS, SEEDINGS)

run_sweep = partial(
    workspace.stream_results,
    stream_sweep,
    cohort,
    teacher=teacher,
    progress=JobArgument.PROGRESS,
    store=JobArgument.STORE,
)
size_sweep = None
try:
    grid = size_grid(cohort, parse_sizes(sizes), seedings, locality=locality)
    size_sweep = run_sweep(grid, progress_label="Fitting each setting on six splits")
except InputError as error:
    st.warning(escape_markdown(error))
if size_sweep:
    with headline_area:
        render_headline(
            f"{context['model']}: {size_sweep.verdict()}" if yat_settings else size_sweep.verdict()
        )

render_design_notes(cohort, DESIGN_NOTES)

view, tab = controls.render_tabs("view.sweeps", ["Number of prototypes", "Locality", "Training"])
with tab:
    if view == "Number of prototypes" and size_sweep:
        render_section(
            "Accuracy against the number of prototypes",
            "Each setting minus the one with the best mean concordance, on the same split. A small dot is one "
            "split, and a line joins the means. The best is selected on these same splits, so its score is slightly "
            "optimistic.",
        )
        render_caption(*size_sweep.remarks())
        render_chart(plot_sweep(size_sweep), size_sweep.paired, "sweep", context=context)
        means = size_sweep.comparison()[list(COLUMNS)].replace({"seeding": SEEDINGS}).rename(columns=COLUMNS)
        render_table(means, "sweep-means", context=context, decimals=4, height="content")
    elif view == "Locality":
        render_section(
            "What local edits cost",
            "Selectivity is how much more a prototype's term moves its own patients than the rest. Points are means "
            "over six splits, and whiskers span the splits.",
        )
        if frontier := run_sweep(locality_grid(), progress_label="Fitting each locality on six splits"):
            st.markdown(escape_markdown(frontier.describe_frontier()))
            # Each row has its own locality, so the label has none.
            model = f"Yat (twin of {workspace.get_label(teacher_name)})" if teacher_name else "Yat"
            render_chart(plot_frontier(frontier), frontier.to_frame, "frontier", context={"model": model})
            render_caption(*frontier.remarks())
    elif view == "Training":
        render_training_history(workspace)
