"""The scores of out-of-distribution detectors on the shift probes."""

import math
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.metrics import Estimate
from yatsurv_core.prototypes import DETECTORS, PROBES, ProbeResult, ShiftReport, is_inverted

from .subplots import add_reference_line, get_axis_suffix, get_subplot_axes, make_subplot_grid
from .theme import BLUE, GREY, ORANGE, RED, apply_opacity, make_error_bars, make_row_axis

# About six pixels per bin in the narrowest subplot.
_BIN_COUNT = 36
_MAX_TICKS = 4
_DETECTOR_COLOURS = {"shift_score": RED, "kernel_max": ORANGE}
_AXIS_TITLES = {
    "shift_score": "Shift score (high is outlying)",
    "kernel_max": "Kernel-max (low is outlying)",
}


def plot_detectors(report: ShiftReport) -> go.Figure:
    """Plot each detector's AUROC with its interval, in one subplot per probe.

    An AUROC whose interval is below 0.5 is marked as inverted. It is never replaced by its complement.

    Parameters
    ----------
    report : ShiftReport
        The result of ``probe_shift``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    results = report.available
    titles = [f"<b>{PROBES[result.probe]}</b>" for result in results]
    figure = make_subplot_grid(titles, columns=4, height=220, showlegend=False)
    for index, result in enumerate(results):
        for row, (detector, label) in enumerate(DETECTORS.items()):
            if detector not in result.ordinary:
                continue
            estimate = result.auroc(detector)
            colour = _DETECTOR_COLOURS.get(detector, GREY)
            text = f"{estimate.value:.2f}"
            symbol = "circle"
            if is_inverted(estimate):
                text += " inverted"
                symbol = "x"
            figure.add_scatter(
                x=[estimate.value],
                y=[row],
                mode="markers+text",
                name=label,
                error_x=make_error_bars(estimate.value, estimate.low, estimate.high, colour, 2),
                marker={"size": 9, "color": colour, "symbol": symbol},
                text=[text],
                textfont_size=11,
                textposition=_choose_text_position(estimate.value),
                cliponaxis=False,
                hovertemplate=_format_auroc(estimate),
                **get_subplot_axes(index),
            )
        add_reference_line(figure, index, x=0.5)
    figure.update_xaxes(title="AUROC", range=[-0.02, 1.08], tickvals=[0, 0.5, 1])
    return figure.update_yaxes(make_row_axis(list(DETECTORS.values())), range=[len(DETECTORS) - 0.5, -0.8])


def plot_shift_histograms(
    results: Sequence[ProbeResult], detectors: Sequence[str] = ("kernel_max", "shift_score")
) -> go.Figure:
    """Plot histograms of ordinary and shifted patients' scores, on a log scale.

    Parameters
    ----------
    results : sequence of ProbeResult
        The probes, one per column. A single probe has its detectors in one row.
    detectors : sequence of str
        Keys of ``DETECTORS``, one per row.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    results = [result for result in results if not result.reason]
    pairs = [(result, detector) for detector in detectors for result in results]
    titles = [
        f"<b>{PROBES[result.probe]}</b><br>{_format_auroc(result.auroc(detector))}"
        for result, detector in pairs
    ]
    column_count = len(results) if len(results) > 1 else len(detectors)
    figure = make_subplot_grid(
        titles, columns=column_count, height=150, bottom_margin=62, share_y=False, showlegend=True
    )
    for index, (result, detector) in enumerate(pairs):
        _add_histograms(figure, index, result, detector)
    return figure.update_yaxes(tickformat=".0%", rangemode="tozero")


def _add_histograms(figure: go.Figure, index: int, result: ProbeResult, detector: str) -> None:
    log_scores = [np.log10(np.maximum(scores, 1e-3)) for scores in result.values(detector)]
    low, high = np.quantile(np.concatenate(log_scores), [0.002, 0.998])
    edges = np.linspace(low - 0.01, high + 0.01, _BIN_COUNT + 1)
    for name, colour, values in zip(("Ordinary", "Shifted"), (BLUE, RED), log_scores, strict=True):
        fractions = np.histogram(values.clip(low, high), edges)[0] / len(values)
        figure.add_scatter(
            x=10 ** np.repeat(edges, 2),
            y=np.pad(np.repeat(fractions, 2), 1),
            mode="lines",
            line={"color": colour, "width": 1.3},
            fill="tozeroy",
            fillcolor=apply_opacity(colour, 0.3),
            name=name,
            legendgroup=name,
            showlegend=index == 0,
            hovertemplate="%{y:.1%} near %{x:.3g}",
            **get_subplot_axes(index),
        )
    if detector == "shift_score" and 10**low < result.threshold < 10**high:
        add_reference_line(figure, index, x=result.threshold)
    title = {"text": _AXIS_TITLES.get(detector, DETECTORS[detector]), "font_size": 12, "standoff": 6}
    figure.layout[f"xaxis{get_axis_suffix(index)}"].update(
        type="log", title=title, **_make_log_ticks(low, high)
    )


def _choose_text_position(auroc: float) -> str:
    """Return a label position that crosses neither the line at 0.5 nor the subplot's edge."""
    if 0.3 < auroc < 0.5:
        return "top left"
    if auroc < 0.12 or 0.5 <= auroc < 0.6:
        return "top right"
    return "top center"


def _make_log_ticks(low: float, high: float) -> dict[str, object]:
    """Return axis settings for up to four round ticks from ``10**low`` to ``10**high``."""
    if high - low > 2.5:
        mantissas = [1.0]
    elif high - low > 1.2:
        mantissas = [1, 3]
    else:
        mantissas = [1, 1.5, 2, 3, 5, 7]
    values = np.outer(10.0 ** np.arange(np.floor(low), np.ceil(high) + 1), mantissas).ravel()
    values = values[(values >= 10**low) & (values <= 10**high)]
    if not len(values):
        return {}
    values = values[:: math.ceil(len(values) / _MAX_TICKS)]
    return {"tickvals": values, "ticktext": [f"{value:,g}" for value in values]}


def _format_auroc(estimate: Estimate) -> str:
    prefix = "Inverted:" if is_inverted(estimate) else "AUROC"
    return f"{prefix} {estimate:.2f}"
