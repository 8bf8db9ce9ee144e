"""Permutation importance."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from yatsurv_core.explain import LOSS_LABELS, Importance
from yatsurv_core.plots.subplots import add_reference_line
from yatsurv_core.plots.theme import (
    GREY,
    PALETTE,
    format_model_name,
    get_model_colour,
    make_band_traces,
    make_error_bars,
    make_figure,
    truncate_labels,
)

from .components import (
    MAX_BARS,
    Label,
    make_bar_trace,
    make_line_trace,
    make_reference_trace,
    make_row_figure,
    make_zero_line_axis,
)

_DEFAULT_LINE_COUNT = 6
_TITLE_TEMPLATES = {
    "difference": "Rise in {}",
    "ratio": "{}, shuffled over intact",
    "raw": "{} after shuffling",
}


def plot_importance[Name: str](
    results: Importance | Mapping[Name, Importance], *, label: Label = str
) -> go.Figure:
    """Plot the integrated permutation importance, with error bars for its range over the rounds.

    Parameters
    ----------
    results : Importance, or mapping of model name to Importance
        Results of ``Explainer.importance``. The 15 variables with the largest mean over the models are drawn.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    by_model: dict[Any, Importance] = dict(results) if isinstance(results, Mapping) else {"model": results}
    first_result = next(iter(by_model.values()))
    summaries = {name: result.summary() for name, result in by_model.items()}
    importances = [summary["importance"] for summary in summaries.values()]
    mean_importance = pd.concat(importances, axis=1).mean(axis=1)
    variables = mean_importance.sort_values(ascending=False, kind="stable").index[:MAX_BARS]
    # Use the first model's order, to agree with describe_importance.
    variables = importances[0].reindex(variables).sort_values(ascending=False, kind="stable").index
    # A bar starts at the value that means no effect.
    base = 1.0 if first_result.kind == "ratio" else 0.0
    traces = []
    for index, (name, summary) in enumerate(summaries.items()):
        mean, low, high = summary.reindex(variables)[["importance", "low", "high"]].to_numpy().T
        trace = make_bar_trace(
            mean - base,
            get_model_colour(name, index),
            base=base,
            name=format_model_name(name),
            error_x=make_error_bars(mean, low, high, GREY),
        )
        traces.append(trace)
    figure = make_row_figure(
        traces,
        truncate_labels(map(label, variables)),
        _format_title(first_result),
        total_count=len(mean_importance),
        showlegend=len(by_model) > 1,
    )
    if base:
        add_reference_line(figure, x=base)
    return figure


def plot_importance_over_time(
    result: Importance,
    variables: Sequence[Hashable] | None = None,
    *,
    label: Label = str,
    time_label: str = "Time",
) -> go.Figure:
    """Plot permutation importance over time, as its mean and range over the rounds.

    Parameters
    ----------
    result : Importance
        The result of ``Explainer.importance``. With ``loss="concordance"`` it is drawn by ``plot_importance``.
    variables : list of names, optional
        The variables to draw; by default the six most important.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    if result.loss == "concordance":
        return plot_importance(result, label=label)
    if variables is None:
        variables = list(result.summary().index[:_DEFAULT_LINE_COUNT])
    values = result.values
    traces = []
    for variable, name, colour in zip(variables, truncate_labels(map(label, variables)), cycle(PALETTE)):
        rounds = values[result.variables.index(variable)]
        traces += make_band_traces(
            result.times, rounds.min(axis=0), rounds.max(axis=0), colour, shape="linear", legendgroup=name
        )
        traces.append(make_line_trace(result.times, rounds.mean(axis=0), name, colour))
    if result.kind == "raw":
        traces.append(make_reference_trace(result.times, result.intact, "Nothing shuffled"))
    if result.kind == "ratio":
        traces.append(make_reference_trace(result.times[[0, -1]], [1, 1], "No change"))
    return make_figure(
        traces,
        x=time_label,
        y=_format_title(result),
        yaxis=make_zero_line_axis(),
        showlegend=True,
        height=440,
    )


def _format_title(result: Importance) -> str:
    return _TITLE_TEMPLATES[result.kind].format(LOSS_LABELS[result.loss])
