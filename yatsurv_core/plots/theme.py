"""Colours, layout defaults and shared traces, legible on light and dark backgrounds."""

import html
import textwrap
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import Any, Self

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.models import MODEL_LABELS

# Okabe and Ito's colour-blind-safe palette, without its yellow and black.
BLUE = "#1B7FC4"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PINK = "#CC79A7"
SKY = "#56B4E9"
# There are more models than that palette has colours.
OLIVE = "#999933"
VIOLET = "#8A6FD1"
BROWN = "#A6761D"
GREY = "#8A8F98"

PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, SKY, OLIVE, VIOLET)
RAISES_RISK = RED
LOWERS_RISK = BLUE
RISK_GROUP_COLOURS = (BLUE, GREY, RED)
DIVERGING = [(0.0, LOWERS_RISK), (0.5, "#DDDFE3"), (1.0, RAISES_RISK)]
REFERENCE_LINE = {"color": GREY, "dash": "dash", "width": 1.5}

_MODEL_COLOURS = {
    "cox": BLUE,
    "cox-spline": OLIVE,
    "weibull": BROWN,
    "coxnet": SKY,
    "forest": GREEN,
    "deepsurv": PINK,
    "yat": RED,
    "yat-published": ORANGE,
    "machines": VIOLET,
}
# These must differ from every colour in _MODEL_COLOURS.
_USER_MODEL_COLOURS = ("#E0329A", "#17B8C4", "#6B8E9F", "#7CB518", "#B5485D")

Trace = dict[str, Any]
"""A trace in Plotly's nested dictionary form. Its default type is ``"scatter"``."""

# More markers overlap, and slow the browser.
MAX_POINTS = 3000
CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,
    "toImageButtonOptions": {"format": "svg"},
    "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
}
"""Plotly's ``config`` for pages and reports."""


class ModelLabel(str):
    """A model's display name. As a key of a mapping of results, it sets that model's ``colour`` in any figure."""

    name: str
    colour: str

    def __new__(cls, label: str, name: str, colour: str) -> Self:
        self = super().__new__(cls, label)
        self.name = name
        self.colour = colour
        return self

    def __getnewargs__(self) -> tuple[str, str, str]:  # type: ignore[override]
        return self[:], self.name, self.colour

    def __str__(self) -> Self:
        return self


def escape_text(value: object) -> str:
    """Escape tags, links, TeX and ``%{...}`` fields in ``value``, for a title, legend, tick or hover label."""
    return html.escape(str(value), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def truncate_label(name: object, max_length: int = 32) -> str:
    """Escape ``name`` and truncate its middle, which keeps a trailing value and unit intact."""
    return escape_text(_truncate_middle(str(name), max_length))


def truncate_labels(names: Iterable[object], max_length: int = 32) -> list[str]:
    """Escape and truncate ``names``, keeping distinct names distinct."""
    labels = _truncate_uniquely([str(name) for name in names], max_length)
    return [escape_text(label) for label in labels]


def wrap_labels(names: Iterable[object], width: int) -> list[str]:
    """Escape ``names``, truncate them to about three lines, and wrap them at ``width`` characters."""
    labels = _truncate_uniquely([str(name) for name in names], 3 * width)
    return ["<br>".join(map(escape_text, textwrap.wrap(label, width))) for label in labels]


def _truncate_middle(name: str, max_length: int) -> str:
    if len(name) <= max_length:
        return name
    suffix = name[-(max_length // 2) :]
    suffix = suffix[max(suffix.find(" "), 0) :]
    prefix = name[: max_length - len(suffix) - 1].rstrip()
    return f"{prefix}…{suffix}"


def _truncate_uniquely(names: list[str], max_length: int) -> list[str]:
    names_by_label: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        names_by_label.setdefault(_truncate_middle(name, max_length), []).append(name)
    labels = {}
    for label, colliding_names in names_by_label.items():
        if len(colliding_names) == 1:
            labels[colliding_names[0]] = label
            continue
        # Resume two characters before the first difference, to give it some context.
        start = max(len(commonprefix(colliding_names)) - 2, 0)
        suffix_length = max(2 * max_length // 3, 12)
        suffixes = _truncate_uniquely([name[start:] for name in colliding_names], suffix_length)
        for name, suffix in zip(colliding_names, suffixes, strict=True):
            labels[name] = f"{name[: max_length // 3]}…{suffix}"
    return [labels[name] for name in names]


def format_model_name(name: str) -> str:
    """Return the escaped label of a registered model, or else ``name`` escaped."""
    return escape_text(MODEL_LABELS.get(name, name))


def get_model_colour(name: str, index: int = 0) -> str:
    """Return a registered model's colour. For any other model, ``index`` selects one."""
    if isinstance(name, ModelLabel):
        return name.colour
    return _MODEL_COLOURS.get(name, _USER_MODEL_COLOURS[index % len(_USER_MODEL_COLOURS)])


def apply_opacity(colour: str, opacity: float = 0.18) -> str:
    """Convert a ``#RRGGBB`` colour to ``rgba(...)``."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def make_figure(
    traces: Sequence[Trace] = (), *, x: object = "", y: object = "", height: int = 380, **layout: Any
) -> go.Figure:
    """Create a figure with the default layout. The axis titles ``x`` and ``y`` are escaped here.

    ``layout`` and ``traces`` must be in nested form. Passing ``traces`` skips Plotly's validation, which takes
    longer than drawing.
    """
    axis_defaults: dict[str, Any] = {"automargin": True, "zeroline": False, "hoverformat": ",.4~g"}
    defaults: dict[str, dict[str, Any]] = {
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02, "x": 0, "tracegroupgap": 0},
        # Unlike CONFIG, the layout also applies in a notebook, in `show` and in `write_html`.
        "modebar": {"remove": ["sendChartToCloud"]},
        "xaxis": axis_defaults | {"title": {"text": escape_text(x)}},
        "yaxis": axis_defaults | {"title": {"text": escape_text(y)}},
    }
    for key in layout:
        if key.startswith(("xaxis", "yaxis")):
            defaults.setdefault(key, axis_defaults)
    layout |= {key: default | layout.get(key, {}) for key, default in defaults.items()}
    typed_traces = [{"type": "scatter", **trace} for trace in traces]
    return go.Figure(typed_traces, {"height": height, **layout}, _validate=not traces)


def make_band_traces(
    x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str, *, shape: str = "hv", **options: Any
) -> list[Trace]:
    """Return traces that shade from ``low`` to ``high`` where both are finite. ``options`` apply to every trace."""
    edge = options | {
        "mode": "lines",
        "line": {"shape": shape, "width": 0},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    fill = {"fill": "tonexty", "fillcolor": apply_opacity(colour)}
    finite_indices = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
    traces = []
    for segment in np.split(finite_indices, np.flatnonzero(np.diff(finite_indices) > 1) + 1):
        traces.append(edge | {"x": x[segment], "y": high[segment]})
        traces.append(edge | fill | {"x": x[segment], "y": low[segment]})
    return traces


def make_error_bars(value: Any, low: Any, high: Any, colour: str, thickness: float = 1.5) -> dict[str, Any]:
    """Return a trace's ``error_x`` or ``error_y`` for the interval from ``low`` to ``high``."""
    return {
        "array": np.atleast_1d(high - value),
        "arrayminus": np.atleast_1d(value - low),
        "width": 0,
        "thickness": thickness,
        "color": colour,
    }


def make_tick_axis(labels: Sequence[str]) -> dict[str, Any]:
    """Return an axis with the escaped ``labels`` at 0, 1, ... A category axis would merge duplicate labels."""
    return {"tickvals": list(range(len(labels))), "ticktext": list(labels)}


def make_row_axis(labels: Sequence[str]) -> dict[str, Any]:
    """Return a y axis that lists the escaped ``labels`` from the top down."""
    return make_tick_axis(labels) | {"range": [len(labels) - 0.5, -0.5], "showgrid": False}


def annotate_sample_size(figure: go.Figure, sample_size: int, patient_count: int) -> None:
    """Add a note to ``figure`` if it shows only ``sample_size`` of ``patient_count`` patients."""
    if sample_size < patient_count:
        figure.add_annotation(
            text=f"A random {sample_size:,} of {patient_count:,} patients",
            font={"size": 11, "color": GREY},
            xref="paper",
            yref="paper",
            x=1,
            y=0,
            yanchor="bottom",
            showarrow=False,
        )
