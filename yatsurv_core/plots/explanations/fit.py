"""Performance over time, ROC curves and residuals."""

from typing import Literal

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from yatsurv_core.cohorts import sample_row_indices
from yatsurv_core.explain import Performance, Residuals, RocCurves, is_numeric
from yatsurv_core.plots.curves import downsample_times
from yatsurv_core.plots.theme import (
    BLUE,
    GREEN,
    MAX_POINTS,
    RED,
    annotate_sample_size,
    escape_text,
    format_model_name,
    get_model_colour,
    make_band_traces,
    make_figure,
)

from .components import (
    Label,
    compute_axis_coordinates,
    make_line_trace,
    make_reference_trace,
    make_zero_line_axis,
)

RESIDUAL_LABELS = {"deviance": "Deviance", "martingale": "Martingale", "cox_snell": "Cox-Snell"}


def plot_performance(
    result: Performance, metric: Literal["brier", "auc"] = "brier", *, time_label: str = "Time"
) -> go.Figure:
    """Plot each model's Brier score or AUC over time, with that of the null model.

    Parameters
    ----------
    result : Performance
        The result of ``Explainer.performance`` or ``compare_performance``.
    metric : {"brier", "auc"}
        The metric to plot.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    traces = [
        make_line_trace(result.times, values, format_model_name(name), get_model_colour(name, index))
        for index, (name, values) in enumerate(zip(result.models, getattr(result, metric), strict=True))
    ]
    if metric == "brier":
        traces.append(make_reference_trace(result.times, result.null_brier, "One risk for everyone"))
        y_title = "Brier score; lower is better"
    else:
        traces.append(make_reference_trace(result.times, np.full(len(result.times), 0.5), "Chance"))
        y_title = "AUC; higher is better"
    return make_figure(traces, x=time_label, y=y_title, hovermode="x unified")


def plot_roc(result: RocCurves) -> go.Figure:
    """Plot each model's ROC curve, with its AUC in the legend.

    Parameters
    ----------
    result : RocCurves
        The result of ``Explainer.roc`` or ``compare_roc``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    traces = [make_reference_trace([0, 1], [0, 1], "Chance", showlegend=False)]
    for index, (name, curve) in enumerate(result.curves.items()):
        rows = downsample_times(np.arange(len(curve)))
        false_positive_rate, true_positive_rate = curve.iloc[rows].to_numpy().T
        legend = f"{format_model_name(name)}, AUC {result.auc[name]:.3f}"
        traces.append(
            make_line_trace(false_positive_rate, true_positive_rate, legend, get_model_colour(name, index))
        )
    return make_figure(traces, x="False positive rate", y="True positive rate", showlegend=True)


def plot_residuals(
    result: Residuals,
    kind: str = "deviance",
    against: pd.Series | None = None,
    *,
    label: Label = str,
    time_label: str = "Time",
) -> go.Figure:
    """Plot one kind of residual against follow-up time or against a variable.

    Parameters
    ----------
    result : Residuals
        The result of ``Explainer.residuals``.
    kind : {"deviance", "martingale", "cox_snell"}
        The residual to plot.
    against : Series, optional
        A column of ``explainer.X``, in its row order. A numeric column also shows the mean residual by decile.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    rows = sample_row_indices(len(result.time), MAX_POINTS)
    x, xaxis = compute_axis_coordinates(
        pd.Series(result.time[rows]) if against is None else against.iloc[rows]
    )
    residuals = getattr(result, kind)[rows]
    event = result.event[rows]
    traces = [
        {
            "x": x[mask],
            "y": residuals[mask],
            "name": name,
            "mode": "markers",
            "marker": {"color": colour, "symbol": symbol, "size": 6, "opacity": 0.8},
            "hovertext": [f"Patient {escape_text(patient)}" for patient in result.patients[rows[mask]]],
        }
        for name, mask, colour, symbol in (
            ("Event", event, RED, "circle"),
            ("Censored", ~event, BLUE, "circle-open"),
        )
    ]
    if against is not None and is_numeric(against):
        trend = result.trend(against, kind)
        traces.append(
            make_line_trace(trend.index.to_numpy(), trend.to_numpy(), "Mean by decile", GREEN, width=3)
        )
    x_title = time_label if against is None else label(against.name)
    figure = make_figure(
        traces, x=x_title, y=f"{RESIDUAL_LABELS[kind]} residual", xaxis=xaxis, yaxis=make_zero_line_axis()
    )
    annotate_sample_size(figure, len(rows), len(result.time))
    return figure


def plot_cox_snell(result: Residuals) -> go.Figure:
    """Plot the cumulative hazard of the Cox-Snell residuals, which follows the diagonal under a correct model.

    Parameters
    ----------
    result : Residuals
        The result of ``Explainer.residuals``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    curve = result.cox_snell_curve()
    x = downsample_times(np.append(0.0, curve.times[(curve.survival > 0) & (curve.events > 0)]))
    # The lower limit of survival is the upper limit of the cumulative hazard.
    observed, high, low = -np.log(np.maximum([curve.at(x), *curve.band_at(x)], 1e-12))
    name = "Observed, with 95% band"
    traces = [
        *make_band_traces(x, low, high, BLUE, legendgroup=name),
        make_line_trace(x, observed, name, BLUE, steps=True),
        make_reference_trace(x[[0, -1]], x[[0, -1]], "Correct model"),
    ]
    return make_figure(traces, x="Cox-Snell residual", y="Cumulative hazard of the residuals")
