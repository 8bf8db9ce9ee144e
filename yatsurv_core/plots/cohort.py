"""Figures that describe a cohort."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from yatsurv_core.tables import format_value

from .curves import get_curve_times
from .theme import BLUE, GREY, RED, make_error_bars, make_figure, make_row_axis, truncate_labels

if TYPE_CHECKING:
    from yatsurv_core.cohorts import FollowUp
    from yatsurv_core.inference import HazardRatios

# More would not fit a screen.
MAX_BARS = 25
_RATIO_TICKS = [0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 4, 10, 20, 100, 1000]


def plot_follow_up(summary: FollowUp, *, time_label: str = "Time", height: int = 380) -> go.Figure:
    """Plot the reverse Kaplan-Meier curve: the fraction still in follow-up if there had been no events.

    Parameters
    ----------
    summary : FollowUp
        The cohort's follow-up. Under delayed entry its times count from each patient's entry.
    time_label : str
        The title of the time axis.
    height : int
        The figure's height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    curve = summary.observation
    times = get_curve_times(curve)
    figure = make_figure(x=time_label, y="Fraction still followed", height=height)
    figure.add_scatter(x=times, y=curve.at(times), mode="lines", line={"shape": "hv", "color": GREY}, name="")
    return figure.update_yaxes(range=[0, 1.02])


def plot_missingness(table: pd.DataFrame) -> go.Figure:
    """Plot each variable's fraction of missing values among patients with the event and among the censored.

    Parameters
    ----------
    table : DataFrame
        One row per variable, with columns ``share_of_events`` and ``share_of_censored``. The first 25 are drawn.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    table = table.iloc[:MAX_BARS]
    figure = _make_row_figure(table.index.tolist(), x_title="Fraction missing", row_pixels=34)
    for column, name, colour in (
        ("share_of_events", "Had the event", RED),
        ("share_of_censored", "Censored", BLUE),
    ):
        figure.add_bar(
            x=table[column], y=np.arange(len(table)), orientation="h", name=name, marker_color=colour
        )
    return figure.update_xaxes(tickformat=".1~%", hoverformat=".1%")


def plot_hazard_ratios(result: HazardRatios) -> go.Figure:
    """Plot the hazard ratio for a typical increment of each term, which makes different units comparable.

    Parameters
    ----------
    result : HazardRatios
        The result of ``hazard_ratios``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    names = [
        f"{covariate}: {'+' + format_value(step) if contrast == 'per unit' else contrast}"
        for covariate, contrast, step in zip(result.covariates, result.contrasts, result.steps, strict=True)
    ]
    log_ratio = result.coefficients * result.steps
    margin = result.margins * result.steps
    ratio, low, high = np.exp([log_ratio, log_ratio - margin, log_ratio + margin])
    figure = _make_row_figure(names, x_title=result.measure, row_pixels=28)
    figure.add_vline(1, line={"color": GREY, "width": 1})
    figure.add_scatter(
        x=ratio,
        y=np.arange(len(names)),
        mode="markers",
        marker={"color": BLUE, "size": 8},
        error_x=make_error_bars(ratio, low, high, BLUE, 2),
        customdata=np.column_stack([low, high]),
        hovertemplate="%{x:.3~r} (%{customdata[0]:.3~r} to %{customdata[1]:.3~r})<extra></extra>",
    )
    # On a wide axis, the labels of the two ticks next to 1 would overlap it.
    is_wide = np.nanmax(high, initial=1) > 4 * np.nanmin(low, initial=1)
    ticks = [tick for tick in _RATIO_TICKS if not (is_wide and tick in (0.75, 1.5))]
    return figure.update_xaxes(type="log", tickvals=ticks, tickformat="~g", tickangle=0)


def _make_row_figure(names: list[str], *, x_title: str, row_pixels: int) -> go.Figure:
    yaxis = make_row_axis(truncate_labels(names, 48))
    return make_figure(x=x_title, height=110 + row_pixels * len(names), yaxis=yaxis)
