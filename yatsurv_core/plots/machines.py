"""A Random Machines fit: kernel weights, machine scores and the comparison with other models."""

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.models.svm import MachinesSummary
from yatsurv_core.trial import ENSEMBLE, MachinesComparison, format_single_kernel_name

from .theme import (
    GREY,
    REFERENCE_LINE,
    apply_opacity,
    escape_text,
    get_model_colour,
    make_figure,
    make_row_axis,
)
from .trial import plot_intervals

_ENSEMBLE_COLOUR = get_model_colour(ENSEMBLE)


def plot_kernel_weights(summary: MachinesSummary, *, crop: float | None = None) -> go.Figure:
    """Plot each kernel's weight, as estimated on the holdout rows. Dropped kernels are grey.

    Parameters
    ----------
    summary : MachinesSummary
        A fitted ensemble's ``summary_``.
    crop : float, optional
        The weight at or below which a kernel is dropped, to mark with a line.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    weights = summary.holdout_weights
    dropped_mask = summary.probabilities == 0
    figure = _make_kernel_figure(summary, "Weight")
    figure.add_bar(
        x=weights,
        y=np.arange(len(weights)),
        orientation="h",
        width=0.6,
        text=[
            f"{weight:.0%}, dropped" if is_dropped else f"{weight:.0%}"
            for weight, is_dropped in zip(weights, dropped_mask, strict=True)
        ],
        textposition="outside",
        cliponaxis=False,
        marker_color=[GREY if is_dropped else _ENSEMBLE_COLOUR for is_dropped in dropped_mask],
        hovertext=[f"Concordance {value:.3f} on the holdout rows" for value in summary.holdout_concordance],
        hoverinfo="text",
    )
    if crop:
        figure.add_vline(
            crop, line=REFERENCE_LINE, layer="below", annotation_text="crop", annotation_position="top"
        )
    return figure.update_xaxes(tickformat=".0%", range=[0, 1.3 * max(weights.max(), crop or 0)])


def plot_machine_scores(summary: MachinesSummary) -> go.Figure:
    """Plot each machine's out-of-bag concordance, with a line at the ensemble's.

    Parameters
    ----------
    summary : MachinesSummary
        A fitted ensemble's ``summary_``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    figure = _make_kernel_figure(summary, "Out-of-bag concordance")
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(summary.machine_kernels))
    figure.add_scatter(
        x=summary.machine_concordance,
        y=summary.machine_kernels + jitter,
        mode="markers",
        marker={"size": 8, "color": apply_opacity(_ENSEMBLE_COLOUR, 0.7)},
        customdata=summary.machine_weights,
        hovertemplate="Concordance %{x:.3f}, weight %{customdata:.1%}<extra></extra>",
    )
    if np.isfinite(summary.oob_concordance):
        label = f"ensemble {summary.oob_concordance:.3f}"
        figure.add_vline(
            summary.oob_concordance, line=REFERENCE_LINE, annotation_text=label, annotation_position="top"
        )
    return figure


def plot_machines_comparison(comparison: MachinesComparison, *, gaps: bool = False) -> go.Figure:
    """Plot the held-out concordance of the ensemble and of each comparator. Single kernels are grey.

    Parameters
    ----------
    comparison : MachinesComparison
        The models' scores on the same patients.
    gaps : bool
        Plot the paired differences instead: the ensemble minus each comparator.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    estimates = comparison.get_estimates("concordance")
    if gaps:
        figure = plot_intervals(
            comparison.get_differences("concordance"), "Above 0 favours the ensemble", spec="+.3f"
        )
        figure.add_vline(0, line=REFERENCE_LINE, layer="below")
    else:
        figure = plot_intervals(estimates, "Concordance (Harrell's C); higher is better")
    for kernel in comparison.kernels:
        selector = {"name": escape_text(format_single_kernel_name(kernel))}
        figure.update_traces(marker_color=GREY, error_x_color=GREY, selector=selector)
    return figure.update_layout(height=90 + 40 * len(estimates))


def _make_kernel_figure(summary: MachinesSummary, x_title: str) -> go.Figure:
    labels = [escape_text(kernel) for kernel in summary.kernels]
    height = max(110 + 36 * len(labels), 200)
    return make_figure(
        x=x_title, height=height, xaxis={"showgrid": True}, yaxis=make_row_axis(labels), showlegend=False
    )
