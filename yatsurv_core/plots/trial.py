"""Forest plots of a model comparison by repeated holdout."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.metrics import Estimate
from yatsurv_core.models import MODEL_LABELS
from yatsurv_core.trial import METRICS, Labels, TrialResult, get_trial_label

from .theme import (
    GREY,
    REFERENCE_LINE,
    apply_opacity,
    format_model_name,
    get_model_colour,
    make_error_bars,
    make_figure,
    make_row_axis,
)

# A longer reason would not fit across the plot.
_MAX_REASON_LENGTH = 69


def plot_trial(
    trial: TrialResult,
    metric: str = "concordance",
    *,
    published: Mapping[str, float] | None = None,
    labels: Labels = None,
) -> go.Figure:
    """Plot each model's mean score and interval, over the envelope of the classical models.

    Parameters
    ----------
    trial : TrialResult
        The result of ``run_trial``.
    metric : {"concordance", "auc", "integrated_brier", "log_likelihood"}
        The metric to plot.
    published : mapping of model name to float, optional
        Published scores, drawn as open markers.
    labels : mapping of model name to str, optional
        The models' display names.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    direction = "higher" if METRICS[metric].higher_is_better else "lower"
    model_labels = _get_ordered_labels(trial, labels)
    estimates = {label: trial.estimate(model, metric) for model, label in model_labels.items()}
    figure = plot_intervals(estimates, f"{METRICS[metric].label}; {direction} is better")
    if envelope := trial.envelope(metric):
        figure.add_shape(
            type="rect",
            x0=envelope[0],
            x1=envelope[1],
            y0=0,
            y1=1,
            yref="paper",
            fillcolor=apply_opacity(GREY, 0.22),
            line={"width": 1, "color": apply_opacity(GREY, 0.4)},
            layer="below",
        )
    published = published or {}
    published_by_row = {row: published[model] for row, model in enumerate(model_labels) if model in published}
    if published_by_row:
        figure.add_scatter(
            x=list(published_by_row.values()),
            y=[row + 0.24 for row in published_by_row],
            mode="markers",
            marker={"symbol": "triangle-up-open", "size": 10, "color": GREY, "line_width": 2},
            name="Published (Bouhsine 2026)",
            hovertemplate="Published: %{x:.4f}<extra></extra>",
            showlegend=True,
        )
    return figure


def plot_differences(trial: TrialResult, metric: str = "concordance", *, labels: Labels = None) -> go.Figure:
    """Plot the reference model's score minus each comparator's, with paired intervals.

    Parameters
    ----------
    trial, metric, labels
        As in ``plot_trial``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    reference = trial.reference
    differences = {}
    reference_label = "it"
    if reference:
        reference_label = get_trial_label(trial, reference, labels)
        differences = {
            label: trial.difference(reference, model, metric)
            for model, label in _get_ordered_labels(trial, labels).items()
            if model != reference
        }
    side = "right" if METRICS[metric].higher_is_better else "left"
    figure = plot_intervals(
        differences, f"Difference; {side} of the line favours {reference_label}", spec="+.3f"
    )
    return figure.add_vline(0, line=REFERENCE_LINE, layer="below")


def plot_intervals(estimates: Mapping[str, Estimate], title: str, *, spec: str = ".3f") -> go.Figure:
    """Plot a point, an interval and a value for each model, from the top down.

    Parameters
    ----------
    estimates : mapping of model name to Estimate
        An estimate whose value is NaN is shown by its ``reason``.
    title : str
        The x axis title.
    spec : str
        The format specification of the values.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    figure = make_figure(x=title, height=340, showlegend=True, margin={"r": 58})
    for row, (model, estimate) in enumerate(estimates.items()):
        if np.isnan(estimate.value):
            reason = estimate.reason if len(estimate.reason) <= _MAX_REASON_LENGTH else "Unavailable"
            figure.add_annotation(text=reason, x=0.5, xref="paper", y=row, showarrow=False, font_color=GREY)
            continue
        figure.add_annotation(
            text=f"{estimate.value:{spec}}",
            x=1,
            xref="paper",
            xanchor="left",
            xshift=6,
            y=row,
            showarrow=False,
        )
        colour = get_model_colour(model, row)
        figure.add_scatter(
            x=[estimate.value],
            y=[row],
            error_x=make_error_bars(estimate.value, estimate.low, estimate.high, colour, 2.5),
            mode="markers",
            marker={"size": 12, "color": colour},
            name=format_model_name(model),
            hovertemplate=f"{estimate:{spec}}",
            showlegend=False,
        )
    yaxis = make_row_axis([format_model_name(model) for model in estimates])
    return figure.update_yaxes(yaxis).update_xaxes(showgrid=True)


def _get_ordered_labels(trial: TrialResult, labels: Labels) -> dict[str, str]:
    """Return the label of each of the trial's models: the registered ones in their order, then the others."""
    models = [model for model in dict.fromkeys([*MODEL_LABELS, *trial.models]) if model in trial.models]
    return {model: (labels or {}).get(model, model) for model in models}
