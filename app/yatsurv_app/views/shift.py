"""Does it notice a patient unlike those it has seen?"""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import (
    describe_evaluation_patients,
    render_design_notes,
    render_model_notes,
)
from yatsurv_app.components.shift import (
    make_shift_probes,
    render_extrapolation_probe,
    render_other_cohort_probe,
)
from yatsurv_app.components.widgets import render_chart, render_headline, render_page_title, render_section
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import build_workspace
from yatsurv_core.plots.shift import plot_detectors, plot_shift_histograms
from yatsurv_core.prototypes import MAX_PROBED_PATIENTS, PROBES, ShiftReport
from yatsurv_core.survival import CLUSTERS, COMPETING, ENTRY, STRATA, WEIGHTS

DESIGN_NOTES = {
    COMPETING: "The prototypes are those of the event of interest.",
    ENTRY: "The time of entry is no covariate, so an unusual one is not noticed.",
    WEIGHTS: "Ordinary means like the rows that were sampled: case weights do not count here.",
    STRATA: "The stratum is no covariate. A new one is rejected when predicting.",
    CLUSTERS: "Rows count as independent here, so intervals may be too narrow, and more than 5% of the "
    "patients of new clusters may be flagged.",
}

workspace = build_workspace()
cohort = workspace.cohort
render_page_title("Shift", "Does it notice a patient unlike those it has seen?")
model = workspace.require_yat_model(edited=False)
label = workspace.get_label(workspace.yat_name, edited=False)
probes = workspace.require_result(
    make_shift_probes, model, workspace.train, workspace.test, progress_label="Preparing the detectors"
)
context = {"model": label}
synthetic_results = [
    workspace.require_result(probe, progress_label="Running the probes")
    for probe in (probes.shuffle, probes.far_tail)
]
render_headline(ShiftReport(tuple(synthetic_results)).verdict())
render_model_notes(workspace, {label: model})
render_design_notes(cohort, DESIGN_NOTES)

view, tab = controls.render_tabs("view.shift", ["Probes", "Push the cohort"])
if view != "Probes":
    with tab:
        render_extrapolation_probe(probes, context)
    st.stop()

with tab:
    toolbar = st.container(horizontal=True)
    variable = None
    if probes.continuous:
        with toolbar:
            labels = {name: cohort.get_label(name) for name in probes.continuous}
            variable = controls.render_select("cohort.top-decile", "Top decile of", labels, width=320)
    report = ShiftReport(
        (
            *synthetic_results,
            probes.top_decile(variable),
            *render_other_cohort_probe(workspace, probes, toolbar),
        )
    )
    for result in report.results:
        if result.reason:
            st.info(escape_markdown(f"{PROBES[result.probe]}: {result.reason}"))
    if not report.available:
        st.stop()

    render_section(
        "Five detectors on each probe",
        "AUROC is the chance that a shifted patient scores as more atypical than an ordinary one, with its 95% "
        "interval. If all of that is below 0.5, the detector is inverted: it finds the shifted patients "
        "more typical.",
    )
    render_chart(plot_detectors(report), report.to_frame, "detectors", context=context)
    render_section(
        f"Ordinary {describe_evaluation_patients(workspace, workspace.yat_name)} against shifted ones",
        "A shift score past the dashed line is flagged, at p < 0.05. Kernel-max is a patient's largest prototype "
        "activation. It need not fall with distance from the training data, so it flags nobody.",
    )
    render_chart(plot_shift_histograms(report.results), report.scores, "shift-scores", context=context)
    sampling_note = (
        f" Each side has a random {MAX_PROBED_PATIENTS:,} patients at most."
        if len(workspace.test) > MAX_PROBED_PATIENTS
        else ""
    )
    st.caption(
        "**Shuffled**: every variable on its own, so only the combinations are wrong. **Far tail**: every continuous "
        "variable moved 3 to 5 standard deviations. **Top decile**: real patients against the rest; the model has "
        f"seen their like. Editing prototypes changes none of these scores.{sampling_note}"
    )
