"""Does the white-box model rank patients as well as the alternatives?"""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import (
    describe_design_columns,
    render_design_notes,
    render_model_pills,
)
from yatsurv_app.components.widgets import (
    render_chart,
    render_headline,
    render_page_title,
    render_section,
    render_table,
    set_download_context,
)
from yatsurv_app.jobs import JobArgument, get_shared_scheduler
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import build_workspace
from yatsurv_core.models import CLASSICAL_MODELS
from yatsurv_core.plots.trial import plot_differences, plot_trial
from yatsurv_core.survival import CLUSTERS, COMPETING, ENTRY, STRATA, WEIGHTS
from yatsurv_core.trial import (
    METRICS,
    describe_trial,
    get_published_concordance,
    load_recorded_trials,
    make_scoreboard,
    stream_trial,
)

DESIGN_NOTES = {
    COMPETING: "Each model is fitted per cause, and its cumulative incidence is scored. A patient with a competing "
    "event counts as a control, also in the concordance (Wolbers).",
    ENTRY: "Horizons count from entry, and concordance compares patients who are at risk together.",
    WEIGHTS: "Fits and scores are weighted.",
    STRATA: "Concordance compares patients of the same stratum.",
    CLUSTERS: "Clusters stay whole in splits and resamples.",
}

workspace = build_workspace()
cohort = workspace.cohort
render_page_title("Trial", "Does the white-box model rank patients as well as the alternatives?")
set_download_context(workspace.describe_cohort())
headline_area = st.container()
fixed_names = [name for name, model in workspace.user_models.items() if model.is_fixed]
# Only the patients given as test are known to be new to such a model, and these splits would score the others too.
excluded_names = fixed_names if workspace.user_split else []

other_names = [name for name in workspace.model_names if name not in ("yat", *excluded_names)]
names = ["yat", *render_model_pills(workspace, "trial-rivals", "Beside Yat", other_names, edited=False)]
with st.container(horizontal=True, vertical_alignment="bottom"):
    metrics = {name: metric_spec.label for name, metric_spec in METRICS.items()}
    metric = controls.render_select("view.metric", "Metric", metrics, width=260)
    published = (
        get_published_concordance(cohort.name) if cohort.as_published and metric == "concordance" else {}
    )
    if published and not controls.render_toggle("view.published-figures", "Published figures", True):
        published = {}

for label in workspace.get_labels(excluded_names).values():
    st.caption(
        escape_markdown(
            f"{label} cannot be trained afresh on these splits. Validate evaluates it on the test patients."
        )
    )

# Cox is fastest, so it is fitted first and the plot appears early.
tasks = {
    name: workspace.make_fit_task(name, split=0) for name in sorted(names, key=lambda name: name != "cox")
}
labels = {task.model: workspace.get_label(name, edited=False) for name, task in tasks.items()}
trial = workspace.stream_results(
    stream_trial,
    cohort,
    list(tasks.values()),
    progress=JobArgument.PROGRESS,
    store=JobArgument.STORE,
    progress_label="Fitting models on six splits",
)
with headline_area:
    render_headline(
        describe_trial(trial, metric, labels) if trial else "The models are being fitted on six splits."
    )
if trial is None:
    st.stop()

reference = labels[str(trial.reference)]
context = {"metric": metrics[metric]} | describe_design_columns(cohort)
classical = [labels[name] for name in names if name in CLASSICAL_MODELS]
band_note = f" The band spans the classical models: {', '.join(classical)}." if len(classical) > 1 else ""
description = "Means of six splits"
if trial.failures:
    counts = ", ".join(
        f"{labels[model]}: {trial.count_finished_splits(model)} of 6" for model in trial.models
    )
    description = f"Means of the splits that finished ({counts})"
left, right = st.columns(2, gap="large")
with left:
    render_section(
        "Performance" if set(fixed_names) & set(names) else "Held-out performance",
        f"{description}, with 95% intervals.{band_note}",
    )
    figure = plot_trial(trial, metric, published=published, labels=labels)
    render_chart(
        figure, trial.to_frame().replace({"model": labels}), "trial", context=describe_design_columns(cohort)
    )
with right:
    render_section(
        f"{reference} minus each comparator",
        "Paired on the same patients, and so more precise than comparing two intervals.",
    )
    differences = trial.differences(metric).replace({"model": labels})
    figure = plot_differences(trial, metric, labels=labels)
    render_chart(figure, differences, "differences", context=context | {"subtracted from": reference})
st.caption(
    "Each model is trained afresh on each split, without edits, unless a note below says otherwise. "
    "Intervals allow for the sampling of patients and for refitting."
)
render_design_notes(cohort, DESIGN_NOTES)
for model, splits, note in trial.remarks():
    render_note = st.warning if note.kind == "failure" else st.caption
    splits_text = (
        "every split" if len(splits) == len(trial.splits) else f"split {', '.join(map(str, splits))}"
    )
    render_note(escape_markdown(f"{labels[model]}, {splits_text}: {note}"))

if not trial.pending:
    render_section(
        "Scoreboard",
        f"{METRICS[metric].label} on every cohort run so far. Choose another cohort to add a row. "
        "“Best” goes by the means alone, which often differ by less than chance.",
    )
    # A row that is as published says so already.
    scoreboard = make_scoreboard(
        load_recorded_trials(get_shared_scheduler().fit_cache),
        metric,
        current=trial,
        labels=None if cohort.as_published else labels,
    )
    # Each row names its own cohort.
    set_download_context({})
    render_table(scoreboard, "scoreboard", context=context, decimals=3)
    set_download_context(workspace.describe_cohort())

details = controls.render_expander("view.each-split", "Scores on each split")
if details.open:
    with details:
        columns = {"model": "Model", "split": "Split"} | metrics
        render_table(
            trial.by_split().replace({"model": labels}).rename(columns=columns), "splits", decimals=4
        )
