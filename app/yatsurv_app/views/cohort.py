"""What is in the data, is anything wrong with it, and how do I load mine?"""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.cohort_checks import (
    estimate_subgroup_curves,
    render_cohort_loader,
    render_findings,
)
from yatsurv_app.components.hazard_ratios import render_hazard_ratios
from yatsurv_app.components.widgets import (
    render_caption,
    render_chart,
    render_headline,
    render_page_title,
    render_section,
    render_table,
    set_download_context,
)
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import build_workspace
from yatsurv_core.cohorts import (
    characteristics,
    describe_cohort,
    follow_up,
    format_curve_caption,
    missingness,
)
from yatsurv_core.cohorts.datasets import COHORT_TITLES
from yatsurv_core.inference.sample_size import sample_size
from yatsurv_core.plots.cohort import MAX_BARS, plot_follow_up, plot_missingness
from yatsurv_core.plots.curves import plot_kaplan_meier, stack_curves

# A longer table scrolls, so that what follows it can be found.
MAX_UNSCROLLED_ROWS = 30

workspace = build_workspace()
cohort = workspace.cohort
render_page_title("Cohort", "What is in the data, is anything wrong with it, and how do I load mine?")
headline_area = st.container()

with st.container(border=True):
    render_section("Load your own")
    upload = render_cohort_loader(workspace.session)
set_download_context(workspace.describe_cohort())

summary = workspace.require_result(follow_up, cohort, progress_label="Describing the cohort")
with headline_area:
    title = COHORT_TITLES[cohort.name] if cohort.is_builtin else cohort.name
    render_headline(f"{title}: {describe_cohort(cohort, summary)}")
    if cohort.credit:
        render_caption(f"{cohort.description} Source: {cohort.credit}")

if (
    workspace.session.open_files.get("own-file")
    and upload is not (workspace.first_cause_workspace or workspace).cohort
):
    st.info(
        escape_markdown(f"What follows describes {title} as it is in the sidebar, and not the file above.")
    )
render_section("Checks")
render_findings(cohort, "cohort")

render_section(
    "Is it large enough?",
    "For developing a model of all the covariates, by the criteria of Riley et al. (2019).",
)
size = workspace.run(sample_size, cohort, progress_label="Working out the sample size")
if size is not None:
    render_verdict = st.markdown if size.enough else st.warning
    render_verdict(escape_markdown(size.verdict()))
    render_table(size.to_frame(), "sample-size", height="content", row_height=28)

left, right = st.columns([3, 2], gap="large")
with left:
    render_section("Cumulative incidence" if cohort.causes else "Survival", format_curve_caption(cohort))
    labels = {name: cohort.get_label(name) for name in cohort.X}
    covariate = controls.render_select(
        "cohort.split-by", "Split by", labels, None, placeholder="All patients", width=300
    )
    subgroup_curves = None
    if covariate is not None:
        subgroup_curves = workspace.run(
            estimate_subgroup_curves, cohort, covariate, progress_label="Splitting"
        )
    context = {"split by": labels[covariate]} if subgroup_curves else None
    curves = subgroup_curves or {"All patients": summary.survival}
    figure = plot_kaplan_meier(curves, time_label=cohort.time_label)
    render_chart(figure, lambda: stack_curves(curves), "survival", context=context)
with right:
    render_section(
        "Follow-up",
        "How long patients would have been followed had none had any event (reverse Kaplan-Meier).",
    )
    time_label = cohort.time_label if cohort.outcome.entry is None else f"{cohort.time_label} since entry"
    render_chart(plot_follow_up(summary, time_label=time_label, height=465), summary.to_frame, "follow-up")

description = (
    "Percentages are of the known values. The outcome columns ignore how long each patient was followed."
)
if cohort.outcome.weight is not None:
    description += " Nothing here is weighted: it describes the rows in the file."
render_section("Characteristics", description)
characteristics_table = workspace.run(characteristics, cohort, progress_label="Summarising")
if characteristics_table is not None:
    height = "content" if len(characteristics_table) <= MAX_UNSCROLLED_ROWS else 28 * MAX_UNSCROLLED_ROWS
    render_table(characteristics_table, "characteristics", height=height, row_height=28)

missing_counts = workspace.run(missingness, cohort, progress_label="Counting missing values")
if missing_counts is not None and missing_counts.empty:
    render_section("Missing values", "No value is missing.")
elif missing_counts is not None:
    description = "A model imputes each missing value with its training rows' median or most common level."
    if len(missing_counts) > MAX_BARS:
        description += f" These are the {MAX_BARS} covariates with the most missing values."
    render_section("Missing values", description)
    render_chart(plot_missingness(missing_counts), missing_counts, "missingness")

render_hazard_ratios(workspace)
