"""One patient's predicted probabilities and curves, with their uncertainty."""

import numpy as np
import pandas as pd
import streamlit as st

from yatsurv_app.components.model_selection import get_horizon_label
from yatsurv_app.components.widgets import render_caption, render_chart, render_section
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.predictors import make_predictor
from yatsurv_core.plots.patient import plot_causes, plot_outlook
from yatsurv_core.plots.theme import ModelLabel
from yatsurv_core.prototypes import PatientPrognosis, format_duration, format_percent
from yatsurv_core.tables import format_value
from yatsurv_core.validation import Refits

UNEDITED_CURVE = "Unedited"
RECORDED_CURVE = "As recorded"


def render_prognosis_metrics(
    workspace: Workspace,
    prognosis: PatientPrognosis,
    hazard_ratio: float,
    band: np.ndarray | None,
    unedited_curve: np.ndarray | None,
) -> None:
    """Render the row of metrics. If there are edits, ``band`` belongs to ``unedited_curve``."""
    unit = workspace.cohort.time_unit
    has_competing_risks = bool(workspace.cohort.causes)
    observed = prognosis.observed
    observed_note = _format_interval(observed.low, observed.high) if np.isfinite(observed.low) else None
    if np.isfinite(prognosis.median):
        median = format_duration(prognosis.median, unit)
    else:
        median = f"over {format_duration(prognosis.times[-1], unit)}"
    mean_note = f"of the first {format_value(prognosis.horizon)}"
    if has_competing_risks:
        mean_note += ", of any cause"
    metrics = [
        (
            "Cumulative incidence" if has_competing_risks else "Probability",
            format_percent(prognosis.probability),
            _describe_probability(prognosis.horizon_index, band, unedited_curve),
        ),
        ("Cohort, observed", format_percent(observed.value), observed_note),
        (
            "Cause-specific hazard ratio" if has_competing_risks else "Hazard ratio",
            format_value(hazard_ratio),
            "times the average",
        ),
        ("Mean time event-free", format_duration(prognosis.restricted_mean, unit), mean_note),
        ("Median time event-free", median, "free of any cause" if has_competing_risks else None),
    ]
    with st.container(horizontal=True, key="outlook", gap="medium"):
        for label, value, note in metrics:
            st.metric(
                label, escape_markdown(value), note, delta_color="off", delta_arrow="off", width="content"
            )


def _format_interval(low: float, high: float) -> str:
    return f"95%: {format_percent(low)} to {format_percent(high)}"


def _describe_probability(
    time_index: int, band: np.ndarray | None, unedited_curve: np.ndarray | None
) -> str | None:
    interval = None if band is None else _format_interval(*band[:, time_index])
    if unedited_curve is None:
        return interval
    text = f"unedited {format_percent(unedited_curve[time_index])}"
    return f"{text} ({interval})" if interval else text


def render_threshold_crossing(
    workspace: Workspace, refits: Refits, patient: Cohort, horizon: float, threshold: float
) -> None:
    """Render the fraction of ``refits`` that put the patient's risk on the other side of ``threshold``."""
    instability = workspace.run(refits.instability, horizon, patient, progress_label="Counting the refits")
    if not instability:
        return
    is_above = instability.risk.iloc[0] > threshold
    side = "above" if is_above else "at or below"
    other_side = "below" if is_above else "above"
    is_edited = workspace.require_yat_model() is not workspace.require_yat_model(edited=False)
    subject = "The unedited model" if is_edited else "The model"
    st.markdown(
        f"{subject} puts this patient {side} the threshold of {100 * threshold:.3g}%. Of its {len(refits.models)} "
        f"refits to resampled patients, **{instability.crossing(threshold).iloc[0]:.0%}** put them {other_side} it."
    )


def render_patient_curves(
    workspace: Workspace,
    prognosis: PatientPrognosis,
    patient: Cohort,
    band: np.ndarray | None,
    reference_curves: dict[str, np.ndarray],
    threshold: float | None,
    comparator_names: list[str],
) -> None:
    """Render the patient's curve beside those of the comparators. The ``reference_curves`` are dotted."""
    cohort = workspace.cohort
    estimator = "Aalen-Johansen" if cohort.causes else "Kaplan-Meier"
    population = "training patients"
    if patient.outcome.entry is not None:
        population += f" event-free at {format_value(patient.outcome.entry[0])}"
    description = f"Grey is the {estimator} curve of the {population}. Curves end before too few are at risk."
    if band is not None and UNEDITED_CURVE in reference_curves:
        description += " The band is the unedited model's."
    render_section("Over time", description)
    chart_area = st.container()
    curves = {workspace.get_label(workspace.yat_name): prognosis.incidence}
    curves |= _predict_comparator_curves(workspace, comparator_names, patient, prognosis.times)

    def make_frame() -> pd.DataFrame:
        bounds = {} if band is None else {"low, before any edit": band[0], "high, before any edit": band[1]}
        observed = {"cohort": 1 - prognosis.cohort.at(prognosis.times)}
        return pd.DataFrame({"time": prognosis.times} | curves | reference_curves | bounds | observed)

    figure = plot_outlook(
        prognosis,
        curves,
        time_label=get_horizon_label(cohort),
        dotted=reference_curves,
        band=band,
        threshold=threshold,
    )
    context = workspace.describe_model(workspace.yat_name) | {"horizon": prognosis.horizon}
    if threshold is not None:
        context["threshold"] = threshold
    with chart_area:
        render_chart(figure, make_frame, "patient-survival", context=context)


def _predict_comparator_curves(
    workspace: Workspace, names: list[str], patient: Cohort, times: np.ndarray
) -> dict[ModelLabel, np.ndarray]:
    """Return each comparator's event probabilities at ``times``, and render the reason for any that has none."""
    curves = {}
    for label, model in workspace.get_models(names).items():
        predictor = make_predictor(model, patient.X)
        if not predictor.has_curves:
            render_caption(f"{label} is not drawn. {predictor.unavailable_reason}")
        elif workspace.cohort.causes and not predictor.has_competing_risks:
            render_caption(f"{label} is not drawn. It ignores the competing event.")
        else:
            curves[label] = predictor.forecast(patient.X, times, patient.outcome.entry).event_risk()[0]
    return curves


def render_cause_incidences(workspace: Workspace, prognosis: PatientPrognosis) -> None:
    cohort = workspace.cohort
    incidences = prognosis.incidences[:, prognosis.horizon_index]
    by_cause = ", ".join(
        f"{format_percent(incidence)} {cause}"
        for cause, incidence in zip(cohort.causes, incidences, strict=True)
    )
    render_section(
        "Every cause",
        f"Cumulative incidences, stacked. Within {format_duration(prognosis.horizon, cohort.time_unit)}: {by_cause}, "
        f"and {format_percent(1 - incidences.sum())} no event.",
    )
    frame = pd.DataFrame(prognosis.incidences.T, pd.Index(prognosis.times, name="time"), cohort.causes)
    figure = plot_causes(prognosis, cohort.causes, time_label=get_horizon_label(cohort))
    render_chart(figure, frame, "patient-causes", context=workspace.describe_model(workspace.yat_name))
