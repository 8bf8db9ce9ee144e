"""Prototypes compared with real patients."""

from collections.abc import Callable, Hashable, Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from yatsurv_core.prototypes import Plausibility
from yatsurv_core.tables import format_value

from .theme import (
    GREY,
    REFERENCE_LINE,
    apply_opacity,
    escape_text,
    format_model_name,
    get_model_colour,
    make_figure,
    make_row_axis,
    truncate_labels,
)

# More rows would not fit a screen.
MAX_VARIABLES = 25


def plot_ranges[Name: str](
    results: Mapping[Name, Plausibility], *, label: Callable[[Hashable], str] = str
) -> go.Figure:
    """Plot the prototypes' values relative to the observed range, for the 25 variables most often out of range.

    Parameters
    ----------
    results : mapping of model name to Plausibility
        Results of ``plausibility``, all for the same variables.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    out_of_range_counts = pd.concat([result.outside for result in results.values()]).sum()
    order = np.argsort(-out_of_range_counts.to_numpy(), kind="stable")
    variables = out_of_range_counts.index[np.sort(order[:MAX_VARIABLES])]
    yaxis = make_row_axis(truncate_labels(map(label, variables))) | {"showgrid": True}
    figure = make_figure(height=110 + 26 * len(variables), yaxis=yaxis, showlegend=True)
    for index, (model, result) in enumerate(results.items()):
        offset = 0.36 * (index - (len(results) - 1) / 2)
        values = result.values[variables]
        is_out_of_range = result.outside[variables].to_numpy().ravel()
        colour = get_model_colour(model, index)
        hover_texts = [
            f"Prototype {prototype}: {escape_text(format_value(value))}"
            for prototype, *row in values.itertuples()
            for value in row
        ]
        figure.add_scatter(
            x=result.positions[variables].to_numpy().ravel(),
            y=np.tile(np.arange(len(variables)) + offset, len(values)),
            hovertext=hover_texts,
            mode="markers",
            name=format_model_name(model),
            hoverinfo="text",
            marker={"color": colour, "size": 6, "opacity": 0.7, "line": {"width": 1.5, "color": colour}},
            marker_symbol=np.where(is_out_of_range, "x-thin", "circle"),
        )
    figure.add_shape(
        type="rect",
        x0=0,
        x1=1,
        y0=0,
        y1=1,
        yref="paper",
        layer="below",
        fillcolor=apply_opacity(GREY),
        line_width=0,
    )
    return figure.update_xaxes(
        tickvals=[0, 1], ticktext=["Lowest<br>observed", "Highest<br>observed"], tickangle=0
    )


def plot_nearest_patients[Name: str](results: Mapping[Name, Plausibility], *, height: int = 380) -> go.Figure:
    """Plot each prototype's distance to its nearest patient, with a line at the typical distance between patients.

    Parameters
    ----------
    results : mapping of model name to Plausibility
        Results of ``plausibility``, all for the same patients.
    height : int
        The figure's height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    figure = make_figure(y="Distance to the nearest patient (z-scores)", height=height, showlegend=False)
    for index, (model, result) in enumerate(results.items()):
        hover_texts = [
            f"Prototype {prototype}, patient {escape_text(patient)}"
            for prototype, patient in enumerate(result.nearest)
        ]
        figure.add_box(
            y=result.distances,
            name=format_model_name(model),
            hovertext=hover_texts,
            boxpoints="all",
            pointpos=0,
            jitter=0.6,
            marker_color=get_model_colour(model, index),
            line_width=1,
            fillcolor=apply_opacity(GREY, 0.08),
            hoveron="points",
        )
    figure.add_hline(next(iter(results.values())).spacing, line=REFERENCE_LINE)
    return figure.update_yaxes(rangemode="tozero")
