"""Can I believe its probabilities?"""

from functools import partial

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.calibration import get_curve_labels, render_subgroups
from yatsurv_app.components.model_selection import (
    describe_design_columns,
    describe_evaluation_patients,
    get_horizon_label,
    render_design_notes,
    render_model_notes,
    render_model_pills,
)
from yatsurv_app.components.widgets import (
    make_number_column,
    render_caption,
    render_chart,
    render_headline,
    render_page_title,
    render_section,
    render_table,
    set_download_context,
    stack_by_model,
)
from yatsurv_app.state import build_workspace
from yatsurv_core.cohorts import sample_cohort
from yatsurv_core.metrics import MIN_TEST_GROUP_SIZE
from yatsurv_core.models.predictors import make_predictor
from yatsurv_core.plots.calibration import plot_d_calibration, plot_reliability
from yatsurv_core.survival import CLUSTERS, COMPETING, ENTRY, STRATA, WEIGHTS
from yatsurv_core.validation import assess_calibration, describe_calibration_shortfall

# With this many, the calibration error expected by chance is under half a percentage point.
MAX_PATIENTS = 30_000
DESIGN_NOTES = {
    COMPETING: "Every probability is the cumulative incidence of the event of interest.",
    ENTRY: "Times count from each patient's entry.",
    WEIGHTS: "Curves and mean predictions are weighted; the numbers of patients count rows.",
    STRATA: "Each patient's prediction uses their own stratum's baseline hazard.",
    CLUSTERS: "Bands and the error expected by chance come from resampling whole clusters.",
}
COLUMNS = {
    "model": "Model",
    "gap": make_number_column("Calibration error"),
    "chance_gap": make_number_column("Error expected by chance"),
    "gap_pvalue": make_number_column("Calibration error p-value"),
    "d_statistic": make_number_column("D-calibration χ²", "%.1f"),
    "d_pvalue": make_number_column("D-calibration p-value"),
}

workspace = build_workspace()
cohort = workspace.cohort
test = workspace.run_sync(sample_cohort, workspace.test, MAX_PATIENTS)
render_page_title("Calibration", "Can I believe its probabilities?")
if shortfall := describe_calibration_shortfall(test):
    render_headline(shortfall)
    st.stop()
headline_area = st.container()
comparator_names = render_model_pills(workspace, "calibration-rivals", "Beside", workspace.model_names[1:])
names = [workspace.yat_name, *comparator_names]
patients_label = describe_evaluation_patients(workspace, *names)
if len(test) < len(workspace.test):
    st.caption(f"On a random {len(test):,} of the {len(workspace.test):,} {patients_label}.")
models = workspace.get_models(sorted(names, key=lambda name: name not in workspace.user_models))
for label, model in list(models.items()):
    predictor = make_predictor(model, test.X)
    if not predictor.has_curves:
        render_caption(f"{label} is left out. {predictor.unavailable_reason}")
        del models[label]
render_model_notes(workspace, models)
results = workspace.run_per_model(assess_calibration, models, test, progress_label="Assessing calibration")
if not results:
    st.stop()
set_download_context(
    workspace.describe_split() | workspace.describe_edits(names) | describe_design_columns(cohort)
)
main_label = next(iter(results))
with headline_area:
    render_headline(results[main_label].verdict(main_label))

render_design_notes(cohort, DESIGN_NOTES)
distributions = {label: result.distribution for label, result in results.items() if result.has_distribution}
views = ["Risk thirds", "D-calibration", "Subgroups"] if distributions else ["Risk thirds", "Subgroups"]
view, tab = controls.render_tabs("view.calibration", views)
with tab:
    if view == "Risk thirds":
        probability, estimator = get_curve_labels(cohort)
        tertiles = {label: result.thirds for label, result in results.items()}
        evaluated_count = tertiles[main_label].by_group()["patients"].sum()
        description = (
            f"{evaluated_count:,} {patients_label}, in tertiles of each model's risk. Lines are {estimator} curves "
            "with 95% bands, and circles are mean predictions. The calibration error is their mean absolute difference."
        )
        if evaluated_count < len(test):
            description += (
                f" Another {len(test) - evaluated_count:,} have no prediction as far as the last circle."
            )
            if cohort.outcome.entry is not None:
                description += " They entered too late, or before enough training patients were at risk."
        render_section(f"Predicted against observed {probability}", description)
        figure = plot_reliability(tertiles, time_label=get_horizon_label(cohort))
        render_chart(figure, partial(stack_by_model, tertiles), "thirds")
    elif view == "D-calibration":
        render_section(
            "D-calibration",
            "A true model puts a tenth of the patients in each bin. Tall bars on the right mean that events come "
            "sooner than predicted. Censoring evens the bars out, so a high p-value is weak evidence of calibration.",
        )
        render_chart(
            plot_d_calibration(distributions), partial(stack_by_model, distributions), "d-calibration"
        )
    else:
        render_subgroups(workspace, models, test)
if view != "Subgroups":
    render_section(
        "Calibration metrics",
        "A small p-value is evidence of miscalibration. Each describes this fit, on these patients.",
    )
    summary = stack_by_model(results)
    if not distributions:
        summary = summary.drop(columns=["d_statistic", "d_pvalue"])
    render_table(summary, "calibration", column_config=COLUMNS)
    notes = list(dict.fromkeys(result.distribution.reason for result in results.values()))
    if summary["gap_pvalue"].isna().any():
        notes.insert(
            0, f"The calibration error's p-value needs {MIN_TEST_GROUP_SIZE} patients in each tertile."
        )
    render_caption(" ".join(notes).strip())
