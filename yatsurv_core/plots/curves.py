"""Observed curves, drawn as step functions with numbers at risk."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from yatsurv_core.survival import KaplanMeier
from yatsurv_core.tables import stack_frames

from .theme import PALETTE, escape_text, make_band_traces, make_figure

# A screen cannot resolve more.
_MAX_STEPS = 300
_AT_RISK_ROW_PIXELS = 17
_MAX_TICK_INTERVALS = 5


def plot_kaplan_meier(
    curves: Mapping[str, KaplanMeier],
    *,
    time_label: str = "Time",
    colours: Sequence[str] = PALETTE,
    height: int = 380,
) -> go.Figure:
    """Plot Kaplan-Meier curves with 95% confidence bands, and the numbers at risk under the axis.

    Parameters
    ----------
    curves : mapping of str to KaplanMeier
        The curves by legend label. Under competing risks they are drawn as cumulative incidences.
    time_label : str
        The title of the time axis.
    colours : sequence of str
        The curves' ``#RRGGBB`` colours, repeated if there are too few.
    height : int
        The figure's height in pixels, excluding the numbers at risk.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    is_competing = any(curve.competing for curve in curves.values())
    y_title, yaxis = make_probability_axis(is_competing)
    height += _AT_RISK_ROW_PIXELS * len(curves)
    figure = make_figure(x=time_label, y=y_title, height=height, yaxis=yaxis, showlegend=True)
    for (name, curve), colour in zip(curves.items(), cycle(colours)):
        add_kaplan_meier(figure, curve, name, colour)
    end = max(curve.times[-1] for curve in curves.values())
    add_numbers_at_risk(figure, list(curves.values()), colours, end)
    return figure


def stack_curves(curves: Mapping[str, KaplanMeier]) -> pd.DataFrame:
    """Return the data of ``plot_kaplan_meier`` as one table.

    Parameters
    ----------
    curves : mapping of str to KaplanMeier
        The curves. Their keys become the column ``group``.

    Returns
    -------
    DataFrame
    """
    return stack_frames({name: curve.to_frame() for name, curve in curves.items()}, "group")


def make_probability_axis(is_competing: bool) -> tuple[str, dict[str, Any]]:
    """Return the title and range settings of the y axis for observed curves."""
    if is_competing:
        return "Cumulative incidence", {"rangemode": "tozero"}
    return "Survival probability", {"range": [0, 1.02]}


def add_kaplan_meier(figure: go.Figure, curve: KaplanMeier, name: str, colour: str, **options: Any) -> None:
    """Add one curve and its band: survival, or the cumulative incidence under competing risks.

    ``options``, such as ``xaxis="x2"``, apply to both.
    """
    times = get_curve_times(curve)
    values = curve.at(times)
    low, high = curve.band_at(times)
    if curve.competing:
        values = 1 - values
        high, low = 1 - np.array([low, high])
    figure.add_traces(make_band_traces(times, low, high, colour, legendgroup=name, **options))
    figure.add_scatter(
        x=times,
        y=values,
        mode="lines",
        name=escape_text(name),
        legendgroup=name,
        line={"shape": "hv", "color": colour},
        **options,
    )


def get_curve_times(curve: KaplanMeier) -> np.ndarray:
    """Return the start, event times and end of ``curve``, downsampled for drawing."""
    return downsample_times(np.concatenate([[curve.start], curve.times[curve.events > 0], curve.times[-1:]]))


def downsample_times(times: np.ndarray) -> np.ndarray:
    """Return at most 300 of the sorted ``times``, including the first and the last."""
    return times[np.unique(np.linspace(0, len(times) - 1, _MAX_STEPS).round().astype(int))]


def add_numbers_at_risk(
    figure: go.Figure, curves: Sequence[KaplanMeier], colours: Sequence[str], end: float, *, axis: str = ""
) -> None:
    """Add one row of counts per curve under round ticks, from the earliest start to ``end``.

    ``axis`` is the suffix of a subplot's x axis, such as ``"2"``. The counts are part of the tick labels, so that
    Plotly aligns them and sizes the margin.
    """
    start = min(curve.start for curve in curves)
    min_step = max(end - start, 1e-9) / _MAX_TICK_INTERVALS
    round_steps = 10 ** np.floor(np.log10(min_step)) * np.array([1, 2, 2.5, 5, 10])
    step = round_steps[round_steps >= min_step][0]
    ticks = np.arange(np.ceil(start / step) * step, end + step * 1e-6, step)
    count_rows = [
        [f'<span style="color:{colour}">{count:,}</span>' for count in curve.at_risk_at(ticks)]
        for curve, colour in zip(curves, cycle(colours))
    ]
    labels = ["<br>".join([f"{tick:,g}", *counts]) for tick, *counts in zip(ticks, *count_rows, strict=True)]
    padding = 0.02 * (end - start)
    xaxis = figure.layout[f"xaxis{axis}"]
    xaxis.update(
        tickvals=ticks,
        ticktext=labels,
        tickangle=0,
        range=[start - padding, end + padding],
        hoverformat=",.4~g",
    )
    if xaxis.title.text:
        xaxis.title.text += ", and numbers at risk"
