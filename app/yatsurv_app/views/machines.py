"""Which kernels work on this cohort?"""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.machine_settings import render_machine_settings, train_machines
from yatsurv_app.components.model_selection import (
    describe_evaluation_patients,
    find_unsupported_models,
    render_design_notes,
    render_model_notes,
    render_model_pills,
)
from yatsurv_app.components.widgets import (
    make_number_column,
    render_caption,
    render_chart,
    render_headline,
    render_page_link,
    render_page_title,
    render_section,
    render_table,
    set_download_context,
)
from yatsurv_app.jobs import JobArgument
from yatsurv_app.state import build_workspace
from yatsurv_core.plots.machines import plot_kernel_weights, plot_machine_scores, plot_machines_comparison
from yatsurv_core.survival import COMPETING
from yatsurv_core.trial import compare_machines, describe_machines

DESIGN_NOTES = {
    COMPETING: "This page ranks patients by the event of interest's own hazard, with competing events as censoring. "
    "The Trial page scores the cumulative incidence, so its concordance differs."
}
COLUMNS = {
    "kernel": "Kernel",
    "holdout_concordance": make_number_column("Holdout C"),
    "weight": make_number_column("Weight"),
    "dropped": "Dropped",
    "probability": make_number_column("Sampling probability"),
    "machines": "Machines",
    "oob_concordance": make_number_column("Mean out-of-bag C"),
    "share": make_number_column("Fraction of the ensemble"),
}

workspace = build_workspace()
render_page_title("Random Machines", "Which kernels work on this cohort?")
if reason := find_unsupported_models(workspace, ["machines"]).get("machines"):
    render_headline(f"Random Machines {reason}, so it is left out for this cohort.")
    render_page_link("trial", "Compare the models that can")
    st.stop()
headline_area = st.container()
settings = render_machine_settings(workspace.session)
if settings is None or settings.get("kernels") == {}:
    with headline_area:
        render_headline(
            "The settings have changed. Press Train." if settings is None else "Choose at least one kernel."
        )
    st.stop()

study = workspace.require_result(
    train_machines,
    settings,
    workspace.split,
    workspace.train,
    workspace.test,
    progress=JobArgument.PROGRESS,
    progress_label="Training machines",
    is_long=True,
)
summary = study.summary
changed_settings = "; ".join(f"{name} = {value}" for name, value in settings.items())
set_download_context(workspace.describe_split() | {"Random Machines settings": changed_settings or "default"})
ensemble_context = {"model": "Random Machines"}
ensemble_comparison = workspace.require_result(compare_machines, study, progress_label="Scoring")
with headline_area:
    render_headline(describe_machines(summary, ensemble_comparison))

render_design_notes(workspace.cohort, DESIGN_NOTES)

left, right = st.columns(2, gap="large")
with left:
    render_section(
        "Kernel weights",
        "One SVM per kernel is scored on holdout rows. Machines then sample kernels by weight.",
    )
    render_chart(
        plot_kernel_weights(summary, crop=study.crop),
        summary.to_frame,
        "kernel-weights",
        context=ensemble_context,
    )
with right:
    render_section(
        "Out-of-bag scores", "A dot is one machine, scored on the patients outside its bootstrap sample."
    )
    render_chart(plot_machine_scores(summary), summary.machines, "machine-scores", context=ensemble_context)

other_names = [name for name in workspace.model_names if name != "machines"]
names = render_model_pills(
    workspace, "machines-rivals", "Other models", other_names, defaults=("cox", "forest", "yat")
)
comparators = workspace.get_models(names)
comparison = (
    workspace.run(compare_machines, study, comparators, progress_label="Scoring") or ensemble_comparison
)
metric = "Cause-specific concordance" if workspace.cohort.causes else "Concordance"
context = workspace.describe_edits(names) | {"metric": metric}
left, right = st.columns(2, gap="large")
with left:
    render_section(
        f"On the {describe_evaluation_patients(workspace, *names)}",
        "This split only, with 95% intervals. The Trial page uses all six.",
    )
    render_chart(
        plot_machines_comparison(comparison), comparison.to_frame, "machines-comparison", context=context
    )
with right:
    render_section(
        "Ensemble minus each comparator",
        "Paired on the same patients, so more precise than two separate intervals.",
    )
    render_chart(
        plot_machines_comparison(comparison, gaps=True), comparison.to_frame, "machines-gaps", context=context
    )
render_model_notes(workspace, comparators)
render_caption(*study.notes)
if settings:
    st.caption("These settings apply to this page. The other pages use the default mix.")

with controls.render_expander("view.kernels", "Kernels in numbers"):
    render_table(summary.to_frame(), "kernels", context=ensemble_context, column_config=COLUMNS)
