"""What does a model, saved or fitted here, say of new patients?"""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_files import (
    describe_model_entry,
    render_download_model,
    render_model_select,
    render_model_uploader,
)
from yatsurv_app.components.new_data import render_units_confirmation
from yatsurv_app.components.upload import render_patients_uploader
from yatsurv_app.components.widgets import (
    render_caption,
    render_download_csv,
    render_headline,
    render_page_title,
    set_download_context,
)
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import build_workspace
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models import SurvivalModel, predict_patients
from yatsurv_core.survival import ENTRY
from yatsurv_core.times import parse_times
from yatsurv_core.validation import choose_default_horizon

# More rows would be slow to send. The download has all.
MAX_DISPLAYED_ROWS = 1000
# Summaries need each patient's whole curve, which takes about a second for this many.
MAX_AUTOMATIC_SUMMARIES = 5000


def choose_default_time(model: SurvivalModel, cohort: Cohort | None, has_delayed_entry: bool) -> float:
    """Return the default horizon on ``cohort``, or one from the model's event times if no cohort is compatible."""
    if cohort is not None:
        return choose_default_horizon(model, cohort)
    time = model.training_.median_event_time
    if has_delayed_entry:
        # Where age is the time scale, events come long after 0, and follow-up covers a small part of that range.
        time = (time - model.unique_times_[1]) / 4
    return float(f"{time:.2g}")


workspace = build_workspace()
render_page_title("Predict", "What does a model, saved or fitted here, say of new patients?")
headline_area = st.container()
left, right = st.columns(2, gap="large")
with left:
    render_model_uploader(workspace.session)
    model_entry = render_model_select(workspace, native_only=True)
    predictor = model_entry.predictor
    estimator = predictor.get_estimator()
    assert estimator is not None
    assert predictor.provenance is not None
    with st.container(horizontal=True, vertical_alignment="center"):
        render_download_model(workspace, estimator, model_entry.label)
with right:
    patients = render_patients_uploader("new-patients", like=estimator)
if patients is None:
    with headline_area:
        render_headline(
            f"The {model_entry.label} model is ready. Upload patients to predict for; no outcome is needed."
        )
    st.stop()

has_delayed_entry = ENTRY in predictor.design
# The typed times are preserved for another model or cause on the same time scale.
scope = f"file.predict-{predictor.provenance.cohort}-{predictor.time_unit}-{has_delayed_entry}"
default_time = choose_default_time(
    estimator, workspace.cohort if model_entry.is_compatible else None, has_delayed_entry
)
with controls.render_row():
    label = f"Predict at times ({predictor.time_unit})" if predictor.time_unit else "Predict at times"
    times_text = controls.render_text_input(
        f"{scope}-times",
        escape_markdown(label),
        f"{default_time:.10g}",
        help="Separate them with a comma and a space.",
        width=260,
    )
    numeric_columns = patients.select_dtypes("number").columns.tolist()
    has_entry_column = predictor.entry_column in numeric_columns
    entry_column = controls.render_select(
        f"{scope}-entry-{has_entry_column}",
        "Time already survived",
        numeric_columns,
        predictor.entry_column if has_entry_column else None,
        placeholder="Choose a column" if has_delayed_entry else "None",
        help="A column on the model's time scale. The times then count from it.",
        width=260,
    )
    is_small = len(patients) <= MAX_AUTOMATIC_SUMMARIES
    summaries = controls.render_toggle(
        f"{scope}-summaries-{is_small}", "Median and restricted mean", is_small
    )
if has_delayed_entry and entry_column is None:
    st.info("This model was fitted with delayed entry. Choose the column with each patient's time of entry.")
    st.stop()
times = list(parse_times(times_text))
same_units = render_units_confirmation(workspace, predictor, patients)
predictions = workspace.require_result(
    predict_patients,
    estimator,
    patients,
    times,
    entry=entry_column,
    summaries=summaries,
    same_units=same_units,
    progress_label="Predicting",
)

row_count = len(predictions.table)
patients_label = "1 patient" if row_count == 1 else f"{row_count:,} patients"
headline = f"These are the predictions of the {model_entry.label} model for {patients_label}."
if predictor.causes:
    headline += f" The event of interest is “{predictor.causes[0]}”."
if "before_supported_entry" in predictions.table:
    early_count = predictions.table["before_supported_entry"].sum()
    headline += (
        f" There are no probabilities for {early_count:,} who entered before the model's curves start."
    )
with headline_area:
    render_headline(headline)
caption = "“risk” is no probability: it is a score, and only differences between patients mean anything."
if "prototype_1" in predictions.table:
    caption += " Each contribution is how far being like or unlike that prototype moves it from the average."
render_caption(caption, *predictions.notes)
st.dataframe(predictions.table.head(MAX_DISPLAYED_ROWS), key="predictions", placeholder="–")
if row_count > MAX_DISPLAYED_ROWS:
    st.caption(f"The first {MAX_DISPLAYED_ROWS:,} of {row_count:,} patients. The download has them all.")
context = describe_model_entry(workspace, model_entry)
if predictor.causes:
    context["event of interest"] = predictor.causes[0]
if entry_column is not None:
    context["time already survived"] = entry_column
set_download_context(context)
render_download_csv(predictions.table, "predictions")
