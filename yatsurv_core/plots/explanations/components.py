"""Traces, axes and labels that the explanation figures share. Traces are dictionaries, which are fast to build."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from yatsurv_core.explain import is_numeric
from yatsurv_core.models.prediction_functions import OUTPUT_LABELS, Output
from yatsurv_core.plots.theme import (
    GREY,
    LOWERS_RISK,
    PALETTE,
    RAISES_RISK,
    Trace,
    make_figure,
    make_row_axis,
    make_tick_axis,
    truncate_label,
    truncate_labels,
    wrap_labels,
)
from yatsurv_core.tables import format_value

Label = Callable[[Hashable], str]

OUTPUT_TITLES: dict[Output, str] = OUTPUT_LABELS | {"incidence": "Cumulative incidence"}
# More bars with legible labels do not fit a screen.
MAX_BARS = 15
SEQUENTIAL = [(0.0, "#5B4BB7"), (0.5, "#1F9E89"), (1.0, "#E0B400")]
"""The colour scale for a variable's values. Orange and blue are reserved for increases and decreases in risk."""


def make_line_trace(
    x: Any,
    y: Any,
    name: str,
    colour: str,
    *,
    steps: bool = False,
    width: float = 2,
    dash: str = "solid",
    **options: Any,
) -> Trace:
    """Return a line, or a marker if there is one point. ``name`` must already be escaped."""
    style = {"color": colour, "shape": "hv" if steps else "linear", "width": width, "dash": dash}
    mode = "lines" if len(x) > 1 else "markers"
    return {"x": x, "y": y, "name": name, "mode": mode, "line": style, "legendgroup": name} | options


def make_reference_trace(x: Any, y: Any, name: str, **options: Any) -> Trace:
    """Return a dashed grey line."""
    return make_line_trace(x, y, name, GREY, dash="dash", width=1.5, **options)


def make_multiline_trace(x: np.ndarray, curves: np.ndarray, name: str, colour: str, **options: Any) -> Trace:
    """Return one trace with a thin line per row of ``curves``. NaN separates the lines."""
    joined_x = np.tile(np.append(x, np.nan), len(curves))
    joined_y = np.column_stack([curves, np.full(len(curves), np.nan)]).ravel()
    return make_line_trace(joined_x, joined_y, name, colour, width=1, hoverinfo="skip", **options)


def make_bar_trace(values: Any, colour: Any, **options: Any) -> Trace:
    """Return horizontal bars at y = 0, 1, ..."""
    return {
        "type": "bar",
        "orientation": "h",
        "x": np.asarray(values),
        "y": np.arange(len(values)),
        "marker": {"color": colour},
        "hovertemplate": "%{x:.3g}<extra></extra>",
        **options,
    }


def make_row_figure(
    traces: list[Trace], labels: list[str], x_title: str, *, total_count: int = 0, **layout: Any
) -> go.Figure:
    """Create a figure of labelled rows. ``total_count`` is the row count before the largest were selected."""
    if total_count > len(labels):
        x_title += f"; largest {len(labels)} of {total_count}"
    height = max(380, 26 * len(labels) + 90)
    return make_figure(
        traces, x=x_title, height=height, yaxis=make_row_axis(labels), xaxis=make_zero_line_axis(), **layout
    )


def make_zero_line_axis() -> dict[str, Any]:
    """Return axis settings that draw a line at 0."""
    return {"zeroline": True, "zerolinecolor": GREY, "zerolinewidth": 1}


def make_side_legend(title: object) -> dict[str, Any]:
    """Return the settings of a vertical legend to the right of the plot."""
    return {
        "orientation": "v",
        "x": 1.02,
        "y": 1,
        "yanchor": "top",
        "title": {"text": wrap_labels([title], 14)[0]},
    }


def format_patient_values(patient: pd.DataFrame, label: Label) -> list[str]:
    """Return an escaped ``name = value`` label for each column of the one-row ``patient``."""
    names = truncate_labels(map(label, patient.columns), 26)
    values = patient.astype(object).iloc[0]
    return [
        f"{name} = {truncate_label(format_value(value), 16)}"
        for name, value in zip(names, values, strict=True)
    ]


def format_levels(values: Iterable[object]) -> list[str]:
    """Return a short escaped label for each value."""
    return truncate_labels(map(format_value, values), 20)


def get_value_colours(values: pd.Series) -> list[str]:
    """Return a colour for each grid value: sequential for numbers, and qualitative for levels."""
    if is_numeric(values) and len(values) > 1:
        return sample_colorscale([list(stop) for stop in SEQUENTIAL], np.linspace(0, 1, len(values)).tolist())
    return [PALETTE[index % len(PALETTE)] for index in range(len(values))]


def get_risk_colours(changes: Any, output: Output) -> list[str]:
    """Return a colour for each change in ``output``, according to whether it increases the risk."""
    sign = -1 if output == "survival" else 1
    return [RAISES_RISK if sign * change > 0 else LOWERS_RISK for change in np.asarray(changes)]


def format_change_title(output: Output) -> str:
    """Return the axis title for a change in ``output``."""
    return f"Change in {OUTPUT_TITLES[output].lower()}"


def find_nearest_time(times: np.ndarray, time: float | None) -> tuple[int, str]:
    """Return the index in ``times`` nearest to ``time``, by default the middle one, and a title suffix naming it."""
    index = len(times) // 2 if time is None or len(times) == 1 else int(np.abs(times - time).argmin())
    if np.isnan(times[index]):
        return index, ""
    return index, f" at time {format_value(times[index])}"


def compute_axis_coordinates(values: pd.Series) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the coordinates of ``values`` and their axis settings. Levels are jittered, and missing is a level."""
    if is_numeric(values):
        return values.to_numpy(dtype=float, na_value=np.nan), {}
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    codes, levels = pd.factorize(values, sort=is_categorical, use_na_sentinel=False)
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(codes))
    return codes + jitter, make_tick_axis(format_levels(levels))


def align_axis_ranges(figures: list[go.Figure], axis: str) -> None:
    """Set one range on ``axis`` in all ``figures``. ``axis`` is ``"x"``, ``"y"`` or a heat map's ``"z"``."""
    if len(figures) < 2:
        return
    values = np.concatenate([[], *(np.ravel(trace[axis]) for figure in figures for trace in figure.data)])
    if not np.isfinite(values).any():
        return
    if figures[0].data[0].type == "bar":
        values = np.append(values, 0.0)
    low = float(np.nanmin(values))
    high = float(np.nanmax(values))
    for figure in figures:
        if axis != "z":
            padding = 0.06 * (high - low or 1.0)
            figure.layout[f"{axis}axis"].range = (low - padding, high + padding)
        elif figure.data[0].zmax is None:
            figure.update_traces(zmin=low, zmax=high)
        else:
            # A heat map that sets zmax is centred on 0, and must remain so.
            limit = max(-low, high, figure.data[0].zmax)
            figure.update_traces(zmin=-limit, zmax=limit)
