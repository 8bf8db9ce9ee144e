"""Grids of subplots that can be wrapped to fewer columns."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import plotly.graph_objects as go

from .theme import REFERENCE_LINE, make_figure

_LEGEND_PIXELS = 34
_TITLE_PIXELS = 26
_EXTRA_TITLE_LINE_PIXELS = 16
# As a fraction of the figure's width.
_COLUMN_SPACING = 0.035


def make_subplot_grid(
    titles: Sequence[str],
    *,
    columns: int,
    height: int,
    bottom_margin: int = 50,
    y: str = "",
    share_y: bool = True,
    **layout: Any,
) -> go.Figure:
    """Create one subplot per title, each ``height`` pixels tall plus ``bottom_margin`` for its tick labels.

    ``titles`` and the y axis title ``y`` must already be escaped. Subplots are indexed from 0 in row-major order:
    pass ``**get_subplot_axes(index)`` with a trace to draw on one.
    """
    axes: dict[str, Any] = {}
    for index in range(len(titles)):
        suffix = get_axis_suffix(index)
        axes[f"xaxis{suffix}"] = {"anchor": f"y{suffix}"}
        axes[f"yaxis{suffix}"] = {"anchor": f"x{suffix}", "matches": "y" if share_y and index else None}
    title_style = {
        "showarrow": False,
        "font": {"size": 13},
        "xref": "paper",
        "yref": "paper",
        "xanchor": "left",
        "yanchor": "bottom",
        "align": "left",
    }
    extra_line_count = max((title.count("<br>") for title in titles), default=0)
    grid = {
        "subplot_count": len(titles),
        "columns": columns,
        "title_height": _TITLE_PIXELS + _EXTRA_TITLE_LINE_PIXELS * extra_line_count,
        "height": height,
        "bottom_margin": bottom_margin,
        "y_title": y,
        "share_y": share_y,
    }
    figure = make_figure(
        annotations=[{"text": title, **title_style} for title in titles],
        meta=grid,
        margin={"t": _LEGEND_PIXELS, "b": bottom_margin},
        legend={"y": 1.0, "traceorder": "normal"},
        **axes,
        **layout,
    )
    return wrap_subplots(figure, columns)


def wrap_subplots(figure: go.Figure, max_columns: int) -> go.Figure:
    """Lay out a figure from ``make_subplot_grid`` in balanced rows of at most ``max_columns`` subplots."""
    grid = SimpleNamespace(**figure.layout.meta)
    row_count = math.ceil(grid.subplot_count / min(max_columns, grid.columns)) if grid.subplot_count else 1
    column_count = math.ceil(grid.subplot_count / row_count) or 1
    row_height = grid.title_height + grid.height + grid.bottom_margin
    total_height = row_count * row_height - grid.bottom_margin
    # Independent y axes need space for tick labels in every column.
    spacing = _COLUMN_SPACING if grid.share_y else 2.5 * _COLUMN_SPACING
    width = (1 + spacing) / column_count - spacing
    for index in range(grid.subplot_count):
        row, column = divmod(index, column_count)
        left = column * (width + spacing)
        top = 1 - (row * row_height + grid.title_height) / total_height
        suffix = get_axis_suffix(index)
        figure.layout.annotations[index].update(x=left, y=top)
        figure.layout[f"xaxis{suffix}"].domain = (left, min(left + width, 1))
        yaxis = figure.layout[f"yaxis{suffix}"]
        yaxis.domain = (max(top - grid.height / total_height, 0), top)
        yaxis.title.text = grid.y_title if column == 0 else ""
        yaxis.showticklabels = column == 0 or not grid.share_y
    figure.layout.height = total_height + grid.bottom_margin + _LEGEND_PIXELS
    return figure


def get_axis_suffix(index: int) -> str:
    """Return the suffix of a subplot's axis names: Plotly numbers them ``x``, ``x2``, ``x3``, ..."""
    return str(index + 1) if index else ""


def get_subplot_axes(index: int) -> dict[str, Any]:
    """Return the keyword arguments that assign a trace to the subplot at ``index``."""
    suffix = get_axis_suffix(index)
    return {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}


def add_reference_line(
    figure: go.Figure, index: int = 0, *, x: float | None = None, y: float | None = None
) -> None:
    """Draw a dashed line across the subplot at ``index``: vertical at ``x``, or horizontal at ``y``."""
    coordinates: dict[str, Any] = {}
    for axis, value in (("x", x), ("y", y)):
        reference = f"{axis}{get_axis_suffix(index)}"
        if value is None:
            coordinates |= {f"{axis}0": 0, f"{axis}1": 1, f"{axis}ref": f"{reference} domain"}
        else:
            coordinates |= {f"{axis}0": value, f"{axis}1": value, f"{axis}ref": reference}
    figure.add_shape(type="line", line=REFERENCE_LINE, **coordinates)
