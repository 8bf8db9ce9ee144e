"""Would it pass a reviewer, on this cohort or another?"""

from dataclasses import replace
from functools import partial

import streamlit as st

from yatsurv_app.components.development import (
    is_cohort_supported,
    render_development_link,
    render_instability,
    render_update_controls,
)
from yatsurv_app.components.model_files import (
    describe_model_entry,
    render_download_model,
    render_model_select,
    render_model_uploader,
)
from yatsurv_app.components.model_selection import describe_evaluation_patients
from yatsurv_app.components.validation_controls import (
    render_comparator_select,
    render_validation_cohort_select,
    render_validation_options,
)
from yatsurv_app.components.validation_jobs import run_validation_jobs
from yatsurv_app.components.validation_results import (
    render_centre_results,
    render_comparison_table,
    render_horizons_table,
    render_metrics_table,
    render_subgroup_results,
    render_validation_curves,
)
from yatsurv_app.components.widgets import (
    render_caption,
    render_download_button,
    render_headline,
    render_page_title,
    render_section,
    set_download_context,
)
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import build_workspace
from yatsurv_core.report import validation_report
from yatsurv_core.validation import summary

workspace = build_workspace()
render_page_title("Validate", "Would it pass a reviewer, on this cohort or another?")
headline_area = st.container()
left, right = st.columns(2, gap="large")
with right:
    render_model_uploader(workspace.session)
with left:
    original = render_model_select(workspace)
cohort = render_validation_cohort_select(workspace, original)
is_test_set = cohort is workspace.test
is_external = not is_test_set and cohort is not workspace.cohort
if is_test_set and original.name not in workspace.user_models:
    render_development_link(workspace)
if is_test_set and not cohort.event.any():
    st.info(
        f"This split holds out {len(cohort):,} of the {len(workspace.cohort):,} patients, and no event, so there "
        "is nothing to validate on. Train on all patients, or upload another cohort."
    )
    st.stop()

original = replace(original, predictor=workspace.run_sync(original.predictor.match_causes, cohort))
options_area = st.container()
entry, confirmations = render_update_controls(workspace, original, cohort)
is_updated = entry is not original
# Like the original, the models of this cohort have no baseline hazard for new strata or much earlier entries.
is_comparable = not is_updated or workspace.run_sync(is_cohort_supported, original.predictor, cohort)
with options_area:
    horizons, options = render_validation_options(
        workspace, (original if is_comparable else entry).predictor, cohort
    )
    comparators = render_comparator_select(workspace, original, cohort) if is_comparable else {}
if is_updated and is_comparable:
    comparators = {f"{original.label} as it was": original.predictor} | comparators
options |= confirmations | {"rivals": comparators, "refit_cox": not comparators}

jobs_area = st.container()
download_area = st.container(horizontal=True, vertical_alignment="center")
with jobs_area:
    state = run_validation_jobs(workspace, entry.predictor, cohort, horizons, options)
with download_area:
    make_report = partial(
        validation_report,
        state.results,
        entry.predictor,
        cohort,
        set_aside=len(workspace.cohort) - len(cohort) if is_test_set else 0,
        refits=state.bootstrap_refits,
    )
    render_download_button(
        "Download report",
        make_report,
        "validation.html",
        "report",
        "description",
        mime="text/html",
        type="primary",
        disabled=not state.is_complete,
        help="One HTML file that opens offline and lists no patients. It is ready when all that is below is.",
    )
    if estimator := entry.predictor.get_estimator():
        render_download_model(workspace, estimator, entry.label, horizons if state.results else ())
if not state.results:
    st.stop()

result = state.results[0]
page_context: dict[str, object] = workspace.describe_split() if is_test_set else {"cohort name": cohort.name}
if cohort.causes:
    page_context["event of interest"] = cohort.causes[0]
if result.threshold is not None:
    page_context["risk threshold"] = result.threshold
if result.internal:
    page_context["corrected by"] = str(result.internal)
set_download_context(page_context | describe_model_entry(workspace, entry))
with headline_area:
    render_headline(summary.describe_validation(result))
for note in result.notes:
    if note.kind == "apparent":
        st.warning(escape_markdown(note))
    elif not (is_external and note.kind == "cohort"):
        render_caption(note)

if is_test_set:
    source = "Those given as test" if workspace.user_split else f"Split {workspace.split}"
    patients_label = describe_evaluation_patients(workspace, entry.name)
else:
    source = f"All of {cohort.name}"
    patients_label = "patients"
event = f"the event “{cohort.causes[0]}”" if cohort.causes else "an event"
title = "Apparent performance" if result.apparent else "Performance"
render_section(
    f"{title} at {result.horizon_text}",
    f"{source}: {result.patients:,} {patients_label}, {result.events:,} with {event} by then. "
    f"Intervals are from {result.n_bootstrap:,} resamples.",
)
context = {"model": entry.label, "horizon": horizons[0]}
render_metrics_table(result, context)
render_horizons_table(state.results, {"model": entry.label})
render_validation_curves(result, context)
render_centre_results(result, context)
if state.bootstrap_refits:
    render_instability(workspace, state.bootstrap_refits, result)
render_subgroup_results(result, context)
render_comparison_table(result, context)
