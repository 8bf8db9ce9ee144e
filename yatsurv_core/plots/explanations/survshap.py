"""SurvSHAP(t), for one patient and for many."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from yatsurv_core.cohorts import sample_row_indices
from yatsurv_core.explain import SurvShap, is_numeric, make_grid
from yatsurv_core.plots.theme import (
    BLUE,
    GREY,
    MAX_POINTS,
    PALETTE,
    Trace,
    annotate_sample_size,
    escape_text,
    make_band_traces,
    make_figure,
    make_tick_axis,
    truncate_labels,
)
from yatsurv_core.tables import format_value

from .components import (
    MAX_BARS,
    OUTPUT_TITLES,
    SEQUENTIAL,
    Label,
    compute_axis_coordinates,
    find_nearest_time,
    format_change_title,
    format_levels,
    format_patient_values,
    get_risk_colours,
    get_value_colours,
    make_bar_trace,
    make_line_trace,
    make_multiline_trace,
    make_row_figure,
    make_side_legend,
    make_zero_line_axis,
)

# With the pooled line this makes eight, the size of the palette.
_MAX_LINES = 7
# More lines or markers overlap completely.
_MAX_PATIENTS = 500
# More rows would make the waterfall taller than the figure from plot_survshap, which is shown beside it.
_MAX_WATERFALL_STEPS = 10
_BEESWARM_BIN_COUNT = 50


def plot_survshap(
    result: SurvShap, patient: int = 0, *, label: Label = str, time_label: str = "Time"
) -> go.Figure:
    """Plot one patient's Shapley values over time, with 95% bands if they are sampled.

    Parameters
    ----------
    result : SurvShap
        The result of ``Explainer.survshap``. With ``output="risk"`` it is drawn by ``plot_survshap_at``.
    patient : int
        The patient's index in ``result``.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    if result.output == "risk":
        return plot_survshap_at(result, patient=patient, label=label)
    values = result.values[patient]
    order = np.argsort(-result.summary("absolute_integral").iloc[patient].to_numpy(), kind="stable")
    names = format_patient_values(result.patients.iloc[[patient]], label)
    traces = []
    for colour, index in zip(PALETTE, order[:_MAX_LINES], strict=False):
        curve = values[index]
        if result.standard_errors is not None:
            margin = 1.96 * result.standard_errors[patient, index]
            traces += make_band_traces(
                result.times, curve - margin, curve + margin, colour, legendgroup=names[index]
            )
        traces.append(make_line_trace(result.times, curve, names[index], colour, steps=True))
    pooled = order[_MAX_LINES:]
    if len(pooled):
        curve = values[pooled].sum(axis=0)
        traces.append(
            make_line_trace(result.times, curve, f"The other {len(pooled)}", GREY, steps=True, dash="dot")
        )
    return make_figure(
        traces,
        x=time_label,
        y=format_change_title(result.output),
        yaxis=make_zero_line_axis(),
        showlegend=True,
        height=430,
    )


def plot_survshap_at(
    result: SurvShap, time: float | None = None, patient: int = 0, *, label: Label = str
) -> go.Figure:
    """Plot a waterfall of Shapley values at one time, from the background mean to the patient's prediction.

    Parameters
    ----------
    result, patient, label
        As in ``plot_survshap``.
    time : float, optional
        The nearest of the result's times is drawn; by default the middle one.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    time_index, time_suffix = find_nearest_time(result.times, time)
    values = result.values[patient, :, time_index]
    order = np.argsort(-np.abs(values), kind="stable")
    largest, pooled = np.split(order, [_MAX_WATERFALL_STEPS])
    all_names = format_patient_values(result.patients.iloc[[patient]], label)
    names = [all_names[index] for index in largest]
    steps = values[largest]
    if len(pooled):
        names.append(f"The other {len(pooled)}")
        steps = np.append(steps, values[pooled].sum())
    totals = result.baseline[time_index] + np.append(0.0, steps.cumsum())
    options = {"hoverinfo": "text", "hovertemplate": None, "cliponaxis": False}
    bars = make_bar_trace(
        steps,
        get_risk_colours(steps, result.output),
        base=totals[:-1],
        y=np.arange(1, len(totals)),
        text=[f"{step:+.3f}" for step in steps],
        textposition="outside",
        **options,
    )
    endpoints = {
        "x": totals[[0, -1]],
        "y": [0, len(totals)],
        "text": [f" {total:.3f} " for total in totals[[0, -1]]],
        "mode": "markers+text",
        "textposition": "middle right",
        "marker": {"color": GREY, "size": 11},
        **options,
    }
    labels = ["<b>Background mean</b>", *names, "<b>This patient</b>"]
    figure = make_row_figure(
        [bars, endpoints], labels, OUTPUT_TITLES[result.output] + time_suffix, showlegend=False
    )
    padding = 0.4 * max(np.ptp(totals), 0.01)
    return figure.update_layout(
        height=430, xaxis={"range": [totals.min() - padding, totals.max() + padding], "zeroline": False}
    )


def plot_shap_importance(
    result: SurvShap, how: str = "absolute_integral", *, label: Label = str
) -> go.Figure:
    """Plot each variable's mean absolute Shapley value over the patients.

    Parameters
    ----------
    result : SurvShap
        The result of ``Explainer.survshap``.
    how : str
        The aggregation over time, as in ``SurvShap.summary``.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    importance = result.importance(how)
    largest = importance.iloc[:MAX_BARS]
    labels = truncate_labels(map(label, largest.index))
    return make_row_figure(
        [make_bar_trace(largest, BLUE)], labels, "Mean absolute change", total_count=len(importance)
    )


def plot_beeswarm(result: SurvShap, *, label: Label = str) -> go.Figure:
    """Plot the time-averaged Shapley value of each patient and variable, coloured by the rank of the patient's value.

    Parameters
    ----------
    result : SurvShap
        The result of ``Explainer.survshap``.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    variables = result.importance().index[:MAX_BARS]
    rows = sample_row_indices(len(result.patients), _MAX_PATIENTS)
    summary = result.summary().iloc[rows]
    axis_span = float(np.ptp(summary.to_numpy()))
    traces = []
    for index, variable in enumerate(variables):
        column = result.patients[variable].iloc[rows]
        x = summary[variable].to_numpy()
        ranks = _compute_scaled_ranks(column)
        is_missing = np.isnan(ranks)
        trace = {
            "x": x,
            "y": index + _compute_beeswarm_offsets(x, axis_span),
            "mode": "markers",
            "marker": {
                "size": 5,
                "color": ranks,
                "coloraxis": "coloraxis",
                "symbol": np.where(is_missing, "x-thin", "circle"),
                "line": {"color": GREY, "width": np.where(is_missing, 1.5, 0.0)},
            },
            "hovertext": format_levels(column),
            "hovertemplate": "%{hovertext}: %{x:.3g}<extra></extra>",
        }
        traces.append(trace)
    colour_bar = make_tick_axis(["Low or<br>first level", "High or<br>last level"]) | {"thickness": 10}
    figure = make_row_figure(
        traces,
        truncate_labels(map(label, variables)),
        _format_average_title(result),
        total_count=summary.shape[1],
        showlegend=False,
        coloraxis={"colorscale": SEQUENTIAL, "cmin": 0, "cmax": 1, "colorbar": colour_bar},
    )
    annotate_sample_size(figure, len(rows), len(result.patients))
    return figure


def plot_shap_dependence(result: SurvShap, variable: Hashable, *, label: Label = str) -> go.Figure:
    """Plot each patient's time-averaged Shapley value against their value. Vertical scatter indicates interaction.

    Parameters
    ----------
    result : SurvShap
        The result of ``Explainer.survshap``.
    variable : name
        The variable to plot.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    rows = sample_row_indices(len(result.patients), MAX_POINTS)
    column = result.patients[variable].iloc[rows]
    x, xaxis = compute_axis_coordinates(column)
    trace = {
        "x": x,
        "y": result.summary()[variable].to_numpy()[rows],
        "mode": "markers",
        "name": "",
        "marker": {"color": BLUE, "size": 6, "opacity": 0.7},
        "hovertext": [f"Patient {escape_text(patient)}" for patient in column.index],
    }
    figure = make_figure(
        [trace], x=label(variable), y=_format_average_title(result), xaxis=xaxis, yaxis=make_zero_line_axis()
    )
    annotate_sample_size(figure, len(rows), len(result.patients))
    return figure


def plot_shap_curves(
    result: SurvShap, variable: Hashable, *, label: Label = str, time_label: str = "Time"
) -> go.Figure:
    """Plot one variable's Shapley values over time, with one line per patient, coloured by the patient's value.

    Parameters
    ----------
    result : SurvShap
        The result of ``Explainer.survshap``. With ``output="risk"`` it is drawn by ``plot_shap_dependence``.
    variable : name
        The variable to plot.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    if result.output == "risk":
        return plot_shap_dependence(result, variable, label=label)
    rows = sample_row_indices(len(result.patients), _MAX_PATIENTS)
    curves = result.values[rows, result.patients.columns.get_loc(variable)]
    traces: list[Trace] = [
        make_multiline_trace(result.times, curves[mask], name, colour, steps=True, opacity=0.6)
        for name, mask, colour in _group_by_value(result.patients[variable].iloc[rows])
        if mask.any()
    ]
    legend = make_side_legend(label(variable)) | {"itemsizing": "constant"}
    figure = make_figure(
        traces,
        x=time_label,
        y=format_change_title(result.output),
        legend=legend,
        showlegend=True,
        yaxis=make_zero_line_axis(),
    )
    annotate_sample_size(figure, len(rows), len(result.patients))
    return figure


def _format_average_title(result: SurvShap) -> str:
    title = format_change_title(result.output)
    return title if result.output == "risk" else f"{title}, time average"


def _compute_scaled_ranks(column: pd.Series) -> np.ndarray:
    """Return the rank of each value, or of its level, scaled to the range 0 to 1; NaN if it is missing."""
    numbers = column if is_numeric(column) else column.astype("category").cat.codes.where(column.notna())
    ranks = numbers.rank()
    return ((ranks - ranks.min()) / max(ranks.max() - ranks.min(), 1)).to_numpy(float, na_value=np.nan)


def _group_by_value(column: pd.Series) -> list[tuple[str, np.ndarray, str]]:
    """Return the name, row mask and colour of each level, or of each quintile of a continuous ``column``."""
    grid = make_grid(column, 6)
    if grid.discrete:
        values = grid.values
        names = format_levels(values)
        codes = pd.Index(values).get_indexer(column.astype(object))
    else:
        values = grid.values.iloc[1:] if len(grid.values) > 1 else grid.values
        names = [f"up to {format_value(edge)}" for edge in values]
        codes = np.where(column.isna(), -1, np.searchsorted(values, column.to_numpy(float, na_value=np.nan)))
    groups = [
        (name, codes == code, colour)
        for code, (name, colour) in enumerate(zip(names, get_value_colours(values), strict=True))
    ]
    return [*groups, ("other or missing", codes < 0, GREY)]


def _compute_beeswarm_offsets(x: np.ndarray, axis_span: float) -> np.ndarray:
    """Return vertical offsets that separate the markers in each bin of ``x``, alternating above and below."""
    bins = pd.Series(np.round(x / max(axis_span, 1e-12) * _BEESWARM_BIN_COUNT))
    index_in_bin = bins.groupby(bins).cumcount().to_numpy()
    offsets = (index_in_bin + 1) // 2 * np.where(index_in_bin % 2, 1, -1)
    return offsets * min(0.1, 0.38 / max(np.abs(offsets).max(), 1))
