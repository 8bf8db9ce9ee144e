"""Partial dependence, ICE, ALE and ceteris paribus."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from yatsurv_core.explain import Grid, PairProfile, Profile
from yatsurv_core.plots.theme import (
    DIVERGING,
    GREY,
    Trace,
    apply_opacity,
    format_model_name,
    get_model_colour,
    make_figure,
    make_tick_axis,
)

from .components import (
    OUTPUT_TITLES,
    Label,
    find_nearest_time,
    format_change_title,
    format_levels,
    get_value_colours,
    make_line_trace,
    make_multiline_trace,
    make_side_legend,
    make_zero_line_axis,
)

# More shades of one colour scale cannot be matched to a legend.
_MAX_CURVES = 8
# Without a lower limit, the rounding error of an additive model would span the whole colour scale.
_MIN_COLOUR_LIMIT = 1e-3


def plot_profile(profile: Profile, *, label: Label = str, time_label: str = "Time") -> go.Figure:
    """Plot the prediction over time for each level of a variable, or for eight values of a numeric one.

    Parameters
    ----------
    profile : Profile
        One variable's profile. With ``output="risk"`` it is drawn by ``plot_profile_at``.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    if profile.output == "risk":
        return plot_profile_at(profile, label=label)
    patient_indices = _find_patient_value(profile)
    value_count = len(profile.values)
    curve_count = value_count if profile.grid.categorical else min(value_count, _MAX_CURVES)
    spaced_indices = np.linspace(0, value_count - 1, curve_count).round().astype(int).tolist()
    colours = get_value_colours(profile.values)
    names = format_levels(profile.values)
    traces = []
    for index in sorted({*spaced_indices, *patient_indices}):
        name = names[index]
        width = 1.8
        if index in patient_indices:
            name += " (patient)"
            width = 4
        traces.append(
            make_line_trace(
                profile.times, profile.curves[index], name, colours[index], steps=True, width=width
            )
        )
    legend = make_side_legend(label(profile.variable))
    return make_figure(
        traces,
        x=time_label,
        y=_format_title(profile),
        legend=legend,
        showlegend=True,
        yaxis=make_zero_line_axis(),
    )


def plot_profile_at[Name: str](
    profiles: Profile | Mapping[Name, Profile], time: float | None = None, *, label: Label = str
) -> go.Figure:
    """Plot the prediction at one time against the variable. An ICE profile adds a thin line per patient.

    Parameters
    ----------
    profiles : Profile, or mapping of model name to Profile
        The profiles of one variable.
    time : float, optional
        The nearest of the result's times is drawn; by default the middle one.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    by_model: dict[Any, Profile] = dict(profiles) if isinstance(profiles, Mapping) else {"model": profiles}
    first_profile = next(iter(by_model.values()))
    traces: list[Trace] = []
    for model_index, (model, profile) in enumerate(by_model.items()):
        time_index, time_suffix = find_nearest_time(profile.times, time)
        x = _get_grid_coordinates(profile.grid, first_profile.grid)
        y = profile.curves[:, time_index]
        colour = get_model_colour(model, model_index)
        name = format_model_name(model)
        if profile.kind == "ice" and profile.individual is not None:
            curves = profile.individual[:, :, time_index]
            traces.append(make_multiline_trace(x, curves, name, apply_opacity(colour, 0.2), showlegend=False))
        mean_trace = make_line_trace(
            x,
            y,
            name,
            colour,
            width=2.5,
            dash="dot" if profile.grid.categorical else "solid",
            mode="lines+markers",
            marker={"size": 9 if len(x) < 13 else 5},
            showlegend=len(by_model) > 1,
        )
        traces.append(mean_trace)
        if patient_indices := _find_patient_value(profile):
            patient_trace = {
                "x": x[patient_indices],
                "y": y[patient_indices],
                "mode": "markers",
                "marker": {"size": 16, "symbol": "circle-open", "color": GREY, "line": {"width": 3}},
                "name": "This patient",
                "showlegend": model_index == 0,
            }
            traces.append(patient_trace)
    return make_figure(
        traces,
        x=label(first_profile.variable),
        y=_format_title(first_profile) + time_suffix,
        showlegend=True,
        xaxis=_make_grid_axis(first_profile.grid),
        yaxis=make_zero_line_axis(),
    )


def plot_pair_profile(pair: PairProfile, time: float | None = None, *, label: Label = str) -> go.Figure:
    """Plot a two-variable profile at one time as a heat map, in which orange is higher risk.

    Parameters
    ----------
    pair : PairProfile
        There is one cell per pair of grid values, which for a numeric variable are quantiles.
    time, label
        As in ``plot_profile_at``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    time_index, time_suffix = find_nearest_time(pair.times, time)
    quantity = "Interaction" if pair.kind == "ale" else OUTPUT_TITLES[pair.output]
    surface = pair.surface[:, :, time_index].T
    x_labels = format_levels(pair.first.values)
    y_labels = format_levels(pair.second.values)
    heatmap = {
        "type": "heatmap",
        "z": surface,
        "colorscale": DIVERGING,
        "reversescale": pair.output == "survival",
        "colorbar": {"title": {"text": quantity + time_suffix, "side": "right"}, "thickness": 12},
        "hovertemplate": "%{text}: %{z:.3g}<extra></extra>",
        "text": [[f"{x}, {y}" for x in x_labels] for y in y_labels],
    }
    if pair.kind == "ale":
        limit = max(float(np.abs(surface).max()), _MIN_COLOUR_LIMIT)
        heatmap |= {"zmin": -limit, "zmax": limit}
    return make_figure(
        [heatmap],
        x=label(pair.first.values.name),
        y=label(pair.second.values.name),
        height=430,
        xaxis=make_tick_axis(x_labels),
        yaxis=make_tick_axis(y_labels) | {"showgrid": False},
    )


def _format_title(profile: Profile) -> str:
    return format_change_title(profile.output) if profile.relative else OUTPUT_TITLES[profile.output]


def _find_patient_value(profile: Profile) -> list[int]:
    """Return the grid index of the patient's value in a ceteris paribus profile, as a list of at most one."""
    if profile.kind != "ceteris_paribus" or profile.own is None:
        return []
    return np.flatnonzero(profile.values.isin(profile.own.astype(object))).tolist()


def _get_grid_coordinates(grid: Grid, reference: Grid) -> np.ndarray:
    """Return the x coordinates of ``grid`` on the axis of ``reference``; NaN for a level that it lacks."""
    if not grid.categorical:
        return grid.values.to_numpy()
    indices = pd.Index(reference.values).get_indexer(grid.values)
    return np.where(indices < 0, np.nan, indices)


def _make_grid_axis(grid: Grid) -> dict[str, Any]:
    if grid.categorical:
        return make_tick_axis(format_levels(grid.values)) | {"range": [-0.5, len(grid.values) - 0.5]}
    return {"tickvals": grid.values.tolist()} if len(grid.values) <= 6 else {}
