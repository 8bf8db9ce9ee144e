"""One patient: the terms of their score, their predicted curves, and their score within the cohort."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.cohorts import Cohort, sample_row_indices
from yatsurv_core.prototypes import LabelFunction, PatientPrognosis, ScoreBreakdown
from yatsurv_core.tables import format_value

from .curves import add_numbers_at_risk
from .theme import (
    BLUE,
    GREY,
    LOWERS_RISK,
    PALETTE,
    RAISES_RISK,
    RED,
    REFERENCE_LINE,
    Trace,
    annotate_sample_size,
    apply_opacity,
    escape_text,
    format_model_name,
    get_model_colour,
    make_band_traces,
    make_figure,
)

# Smaller terms are pooled, so that the chart fits the first screen.
_MAX_TERMS = 8
_HEIGHT_PIXELS = 330
# More markers overlap too much to be selected by a click.
_MAX_CLICKABLE_POINTS = 1000


def plot_waterfall(account: ScoreBreakdown, label: LabelFunction = str) -> go.Figure:
    """Plot the factors from the average patient's hazard to this patient's: the eight largest, then the rest pooled.

    Parameters
    ----------
    account : ScoreBreakdown
        The result of ``score_breakdown``.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
        Its x values are log hazard ratios, and its tick labels are hazard ratios.
    """
    largest = account.by_size[:_MAX_TERMS]
    pooled = account.by_size[_MAX_TERMS:]
    descriptions = {
        resemblance.prototype: escape_text(resemblance.describe(label)).replace(". ", ".<br>")
        for resemblance in account.leading
    }
    terms = account.terms[largest].tolist()
    names = [
        f"{'Like' if account.alike[prototype] else 'Unlike'} prototype {prototype}" for prototype in largest
    ]
    hover_texts = [descriptions.get(prototype, "") for prototype in largest]
    if pooled:
        terms.append(float(account.terms[pooled].sum()))
        names.append(f"The other {len(pooled)}")
        hover_texts.append(f"Prototypes {', '.join(map(str, sorted(pooled)))}")
    waterfall = {
        "type": "waterfall",
        "orientation": "h",
        "measure": [*["relative"] * len(terms), "total"],
        "x": [*terms, 0.0],
        "y": [*names, "<b>This patient</b>"],
        "text": [*(f"× {np.exp(term):.2f}" for term in terms), format_value(account.hazard_ratio)],
        "hovertext": [*hover_texts, "All the factors together"],
        "hoverinfo": "text",
        "textposition": "outside",
        "cliponaxis": False,
        "increasing": {"marker": {"color": RAISES_RISK}},
        "decreasing": {"marker": {"color": LOWERS_RISK}},
        "totals": {"marker": {"color": GREY}},
        "connector": {"line": {"color": apply_opacity(GREY, 0.6), "width": 1}},
    }
    return make_figure(
        [waterfall],
        x="Hazard ratio to the average patient",
        height=_HEIGHT_PIXELS,
        xaxis=_make_hazard_ratio_axis(np.cumsum([0.0, *terms])),
        yaxis={"autorange": "reversed", "showgrid": False},
    )


def _make_hazard_ratio_axis(log_ratios: np.ndarray) -> dict[str, Any]:
    """Return an axis that spans ``log_ratios``, with padding for labels and ticks at round hazard ratios."""
    padding = 0.3 * max(np.ptp(log_ratios), 0.05)
    low = log_ratios.min() - padding
    high = log_ratios.max() + padding
    step = (high - low) / 4
    ratios = [float(f"{ratio:.2g}") for ratio in np.exp(step * np.arange(np.ceil(low / step), high / step))]
    return {"range": [low, high], "tickvals": np.log(ratios), "ticktext": list(map(format_value, ratios))}


def plot_outlook[Name: str](
    outlook: PatientPrognosis,
    curves: Mapping[Name, np.ndarray],
    *,
    time_label: str = "Time",
    dotted: Mapping[str, np.ndarray] | None = None,
    band: np.ndarray | None = None,
    threshold: float | None = None,
) -> go.Figure:
    """Plot one patient's predicted probability of the event with the cohort's observed curve.

    Parameters
    ----------
    outlook : PatientPrognosis
        The times, the horizon and the cohort's curve.
    curves : mapping of model name to ndarray of shape (times,)
        Each model's probabilities at ``outlook.times``. The first has a thick line.
    time_label : str
        The title of the time axis.
    dotted : mapping of str to ndarray of shape (times,), optional
        Other curves of the first model, such as the one before an edit.
    band : ndarray of shape (2, times), optional
        The lower and upper limits of the first model's curve.
    threshold : float, optional
        A probability to mark with a line.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    times = outlook.times
    first_colour = get_model_colour(next(iter(curves)))
    traces = [] if band is None else make_band_traces(times, band[0], band[1], first_colour)

    def add_curve(name: str, values: np.ndarray, **style: Any) -> None:
        line = {"shape": "hv", **style}
        traces.append(
            {"x": times, "y": values, "name": format_model_name(name), "mode": "lines", "line": line}
        )

    add_curve("Cohort", 1 - outlook.cohort.at(times), color=GREY)
    for index, (model, curve) in enumerate(curves.items()):
        add_curve(model, curve, color=get_model_colour(model, index), width=3 if index == 0 else 1.3)
    for (name, curve), dash in zip((dotted or {}).items(), cycle(["dot", "dash"])):
        add_curve(name, curve, color=first_colour, dash=dash, width=1.5)
    y_title = "Cumulative incidence" if outlook.cohort.competing else "Probability of the event"
    figure = _make_probability_figure(traces, outlook.horizon, time_label, y_title, threshold)
    add_numbers_at_risk(figure, [outlook.cohort], [GREY], times[-1])
    return figure


def plot_causes(outlook: PatientPrognosis, causes: Sequence[str], *, time_label: str = "Time") -> go.Figure:
    """Plot one patient's stacked cumulative incidences. The remainder up to 1 is survival.

    Parameters
    ----------
    outlook : PatientPrognosis
        The patient's predicted incidence of each cause.
    causes : sequence of str
        The causes' names, in the order of ``outlook.incidences``.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    traces = [
        {
            "x": outlook.times,
            "y": incidence,
            "name": escape_text(cause),
            "stackgroup": "causes",
            "line": {"shape": "hv", "color": colour, "width": 1},
        }
        for cause, incidence, colour in zip(causes, outlook.incidences, cycle([RED, BLUE, *PALETTE[2:]]))
    ]
    return _make_probability_figure(traces, outlook.horizon, time_label, "Cumulative incidence")


def _make_probability_figure(
    traces: list[Trace], horizon: float, x_title: str, y_title: str, threshold: float | None = None
) -> go.Figure:
    lines = [{"x0": horizon, "x1": horizon, "y0": 0, "y1": 1, "yref": "paper"}]
    if threshold is not None:
        lines.append({"x0": 0, "x1": 1, "xref": "paper", "y0": threshold, "y1": threshold})
    return make_figure(
        traces,
        x=x_title,
        y=y_title,
        height=_HEIGHT_PIXELS,
        yaxis={"tickformat": ".1~%", "hoverformat": ".1%", "rangemode": "tozero"},
        shapes=[{"type": "line", "line": REFERENCE_LINE, "layer": "below", **line} for line in lines],
        showlegend=True,
    )


def plot_patients(cohort: Cohort, risk: np.ndarray, *, chosen: float | None = None) -> go.Figure:
    """Plot each patient's follow-up time against their score. A point's ``customdata`` is its row index.

    Parameters
    ----------
    cohort : Cohort
        The patients. More than 1,000 are subsampled.
    risk : ndarray of shape (patients,)
        Log hazard ratios to the average patient.
    chosen : float, optional
        A score to mark with a line.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    figure = make_figure(
        x="Log hazard ratio to the average patient",
        y=cohort.time_label,
        height=280,
        clickmode="event+select",
        dragmode="pan",
    )
    sample = sample_row_indices(len(cohort), _MAX_CLICKABLE_POINTS)
    for name, cause, colour, symbol in (
        ("Event", 1, RED, "circle"),
        ("Competing event", 2, GREY, "x"),
        ("Censored", 0, BLUE, "circle-open"),
    ):
        rows = sample[cohort.outcome.cause[sample].clip(0, 2) == cause]
        figure.add_scatter(
            x=risk[rows],
            y=cohort.time[rows],
            customdata=rows.tolist(),
            text=[escape_text(patient) for patient in cohort.X.index[rows]],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 8, "opacity": 0.75},
            hovertemplate="Patient %{text}<br>%{x:.2f}",
        )
    if chosen is not None:
        figure.add_vline(chosen, line=REFERENCE_LINE, layer="below")
    annotate_sample_size(figure, len(sample), len(cohort))
    return figure
