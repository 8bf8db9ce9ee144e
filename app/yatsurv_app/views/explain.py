"""Which variables drive any of the models, and when?"""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.cox_table import find_cox_models, render_cox_tables
from yatsurv_app.components.explain_fit import render_performance, render_residuals
from yatsurv_app.components.explain_variables import (
    MAX_PERMUTED_VARIABLES,
    TOP_VARIABLE_COUNT,
    compute_importances,
    render_importance,
    render_pairs,
    render_profiles,
    render_survshap,
)
from yatsurv_app.components.explainers import Explainers, list_explainable_models
from yatsurv_app.components.model_selection import (
    describe_evaluation_patients,
    find_unsupported_models,
    render_design_notes,
    render_model_notes,
    render_unsupported_models,
)
from yatsurv_app.components.widgets import render_caption, render_headline, render_page_title
from yatsurv_app.state import build_workspace
from yatsurv_core.explain import describe_importance
from yatsurv_core.survival import CLUSTERS, COMPETING, ENTRY, STRATA, WEIGHTS

VIEWS = {
    "Importance": render_importance,
    "Profiles": render_profiles,
    "Pairs": render_pairs,
    "SurvSHAP(t)": render_survshap,
    "Performance": render_performance,
    "Residuals": render_residuals,
}
DESIGN_NOTES = {
    COMPETING: "Curves are cumulative incidences, which a variable can also move through a competing event. "
    "Risk, C and residuals are those of the event of interest's own hazard, with the others as censoring.",
    ENTRY: "Horizons count from entry, and the time of entry is explained as one more variable.",
    WEIGHTS: "Scores are weighted, and patients are drawn by their weights, so one may appear twice.",
    STRATA: "The stratum is one more variable. It moves the curves, but not the risk.",
    CLUSTERS: "Intervals come from resampling whole clusters.",
}


def describe_explained_patients(explainers: Explainers) -> str:
    workspace = explainers.workspace
    names = [label.name for label in explainers.by_model]
    test_count = len(workspace.test)
    explained_count = len(explainers.first.X)
    excluded_count = explainers.first.left_out
    text = "On the" if explained_count == test_count else f"On {explained_count:,} of the"
    text += f" {test_count:,} {describe_evaluation_patients(workspace, *names)}"
    if explained_count + excluded_count < test_count:
        text += ", drawn at random"
    if excluded_count:
        text += f"; {excluded_count:,} are left out, as the model has no curve for their entry or stratum"
    text += ". These describe the model, not causal effects."
    if "cox" in names:
        text += " Cox is fitted on the training patients, so its table below differs from the Cohort page's."
    return text


workspace = build_workspace()
cohort = workspace.cohort
render_page_title("Explain", "Which variables drive any of the models, and when?")
headline_area = st.container()

with controls.render_row():
    labels = list_explainable_models(workspace)
    default_name = next((name for name in labels if name in workspace.user_models), workspace.yat_name)
    model_name = controls.render_select("view.explain-model", "Model", labels, default_name, width=220)
    comparator_labels = {name: label for name, label in labels.items() if name != model_name}
    comparator_name = controls.render_select(
        "view.explain-rival", "Compare with", comparator_labels, None, placeholder="No other model", width=220
    )
render_unsupported_models(find_unsupported_models(workspace, workspace.model_names))

if workspace.test.event.sum() < 2:
    with headline_area:
        render_headline("The test patients have fewer than two events, too few to explain a model on.")
    st.stop()
models = workspace.get_models([model_name, comparator_name] if comparator_name else [model_name])
model_label = labels[model_name]
if model_label not in models:
    st.stop()
explainers = Explainers.from_models(workspace, models, workspace.test)
importance = compute_importances(Explainers(workspace, {model_label: explainers.first})).get(model_label)
if importance is None:
    st.stop()

time_unit = cohort.time_unit
if time_unit and cohort.outcome.entry is not None:
    time_unit += " after entry"
with headline_area:
    render_headline(describe_importance(importance, model_label, cohort.get_label, time_unit))
st.caption(describe_explained_patients(explainers))
variable_count = len(explainers.first.variables)
if variable_count > MAX_PERMUTED_VARIABLES:
    st.caption(
        f"Of {variable_count:,} variables, importance is measured for the {TOP_VARIABLE_COUNT} that move the risk "
        "score most."
    )
render_design_notes(cohort, DESIGN_NOTES)
render_model_notes(workspace, models)
for label, explainer in explainers.by_model.items():
    if not explainer.has_curves:
        render_caption(f"Only risk is explained, because of {label}. {explainer.unavailable_reason}")

common_variables = set.intersection(*(set(explainer.variables) for explainer in explainers.by_model.values()))
ranked_variables = dict.fromkeys([*importance.summary().index, *explainers.first.variables])
ranking = [variable for variable in ranked_variables if variable in common_variables]
views = VIEWS | ({"Cox table": render_cox_tables} if find_cox_models(explainers) else {})
view, tab = controls.render_tabs("view.explain", views)
with tab:
    if ranking or view in ("Importance", "Performance", "Cox table"):
        views[view](explainers, ranking)
    else:
        st.info("These two models have no variable in common.")
