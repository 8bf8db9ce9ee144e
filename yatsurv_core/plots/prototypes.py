"""The prototypes' profiles, and their projection among the patients."""

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.cohorts import sample_row_indices
from yatsurv_core.prototypes import PrototypeProfiles
from yatsurv_core.tables import format_value

from .theme import (
    DIVERGING,
    LOWERS_RISK,
    RAISES_RISK,
    annotate_sample_size,
    escape_text,
    make_figure,
    make_row_axis,
    make_tick_axis,
    truncate_label,
    wrap_labels,
)

PROTOTYPE_TRACE = 1
"""The index of the prototypes' trace in ``plot_map``."""
# More points hide the prototypes and slow the browser.
_MAX_MAP_POINTS = 800
# A prototype's marker covers about this fraction of the map's width.
_MARKER_FRACTION = 0.065
# With more columns, the values do not fit their cells.
_MAX_VARIABLES = 16


def format_prototype_label(prototype: int, weight: float) -> str:
    """Return the prototype's id with an arrow for the sign of its weight."""
    if weight > 0:
        return f"{prototype} ▲"
    if weight < 0:
        return f"{prototype} ▼"
    return f"{prototype} ·"


def plot_map(atlas: PrototypeProfiles, *, selected: int | None = None) -> go.Figure:
    """Plot the prototypes over the patients, who are coloured by score. ``customdata`` is a row index or an id.

    Parameters
    ----------
    atlas : PrototypeProfiles
        The prototypes and patients with their 2D coordinates. Overlapping prototypes are moved apart.
    selected : int, optional
        The id of a prototype to highlight.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    sample = sample_row_indices(len(atlas.risk), _MAX_MAP_POINTS)
    extent = np.ptp(np.vstack([atlas.patient_map[sample], atlas.prototype_map]), axis=0)
    marker_size = _MARKER_FRACTION * np.where(extent > 0, extent, 1.0)
    coordinates = _separate_markers(atlas.prototype_map, marker_size)
    # Plotly sends a click to the smaller marker, so a patient under a prototype would intercept its clicks.
    distances = np.linalg.norm((atlas.patient_map[sample, None] - coordinates) / marker_size, axis=2)
    visible_rows = sample[distances.min(axis=1) > 0.5]
    figure = make_figure(
        height=470, showlegend=False, clickmode="event+select", dragmode="pan", hovermode="closest"
    )
    _add_patient_markers(figure, atlas, visible_rows)
    _add_prototype_markers(figure, atlas, coordinates, selected)
    annotate_sample_size(figure, len(sample), len(atlas.risk))
    return figure.update_xaxes(visible=False).update_yaxes(visible=False).update_layout(margin_t=5)


def _add_patient_markers(figure: go.Figure, profiles: PrototypeProfiles, rows: np.ndarray) -> None:
    low, median, high = np.percentile(profiles.risk, [3, 50, 97])
    half_range = max(median - low, high - median, 1e-9)
    figure.add_scatter(
        x=profiles.patient_map[rows, 0],
        y=profiles.patient_map[rows, 1],
        customdata=rows.tolist(),
        text=[escape_text(patient) for patient in profiles.patients.X.index[rows]],
        mode="markers",
        marker={
            "size": 6,
            "color": profiles.risk[rows],
            "colorscale": [(0.0, LOWERS_RISK), (0.5, "#B5B9C0"), (1.0, RAISES_RISK)],
            "cmin": median - half_range,
            "cmax": median + half_range,
        },
        opacity=0.55,
        unselected={"marker": {"opacity": 1}},
        hovertemplate="Patient %{text}<br>Log hazard ratio %{marker.color:.2f}<extra></extra>",
    )


def _add_prototype_markers(
    figure: go.Figure, profiles: PrototypeProfiles, coordinates: np.ndarray, selected: int | None
) -> None:
    ids = np.arange(len(profiles.weights))
    descriptions = [profiles.describe_prototype(prototype, 3) for prototype in ids.tolist()]
    figure.add_scatter(
        x=coordinates[:, 0],
        y=coordinates[:, 1],
        customdata=ids.tolist(),
        text=ids.astype(str),
        hovertext=["<br>".join(map(escape_text, lines)) for lines in descriptions],
        mode="markers+text",
        textfont={"color": "white", "size": 11},
        marker={
            "size": 19 + 12 * np.sqrt(profiles.influence / max(profiles.influence.max(), 1e-12)),
            "color": np.where(profiles.weights > 0, RAISES_RISK, LOWERS_RISK),
            "opacity": 0.95,
            "line": {
                "width": np.where(ids == selected, 4, 1),
                "color": np.where(ids == selected, "#F0C419", "white"),
            },
        },
        unselected={"marker": {"opacity": 0.95}, "textfont": {"color": "white"}},
        hovertemplate="<b>Prototype %{text}</b><br>%{hovertext}<extra></extra>",
    )


def _separate_markers(points: np.ndarray, marker_size: np.ndarray) -> np.ndarray:
    """Move ``points`` apart until markers of ``marker_size`` barely overlap."""
    # The noise gives coincident points a direction in which to move.
    scaled = points / marker_size + np.random.default_rng(0).normal(0, 1e-3, points.shape)
    for _ in range(20):
        offsets = scaled[:, None] - scaled
        distances = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9
        scaled = scaled + 0.4 * (offsets / distances * np.maximum(1 - distances, 0)).sum(axis=1)
    return scaled * marker_size


def plot_profiles(atlas: PrototypeProfiles) -> go.Figure:
    """Plot a heat map of the prototypes, sorted from the largest increase in risk to the largest decrease.

    Parameters
    ----------
    atlas : PrototypeProfiles
        Its 16 most distinctive variables are shown in their original units, coloured by percentile among patients.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    variables = atlas.distinctiveness.mean().nlargest(_MAX_VARIABLES).index
    order = np.argsort(-np.sign(atlas.weights) * atlas.influence, kind="stable")
    values = atlas.profiles[variables].iloc[order].astype(object).map(format_value)
    labels = [atlas.patients.get_label(variable) for variable in variables]
    row_labels = [
        f"{format_prototype_label(prototype, weight)}  {weight:+.3f}"
        for prototype, weight in zip(order, atlas.weights[order], strict=True)
    ]
    column_labels = wrap_labels(labels, max(11, 185 // len(variables)))
    figure = make_figure(
        y="Prototype and readout weight",
        height=120 + 23 * len(order),
        xaxis=make_tick_axis(column_labels) | {"side": "top", "showgrid": False},
        yaxis=make_row_axis(row_labels),
    )
    max_cell_length = max(10, 120 // len(variables))
    figure.add_heatmap(
        z=atlas.percentiles[variables].iloc[order].to_numpy(),
        text=values.map(truncate_label, max_length=max_cell_length).to_numpy(),
        hovertext=[
            [escape_text(f"{label}: {value}") for label, value in zip(labels, row, strict=True)]
            for row in values.to_numpy()
        ],
        texttemplate="%{text}",
        textfont={"size": 11, "color": "#1B1D21"},
        hovertemplate="%{hovertext}<br>Above %{z:.0%} of patients<extra></extra>",
        colorscale=[(0.0, "#6FB0E0"), DIVERGING[1], (1.0, "#F0A060")],
        zmin=0,
        zmax=1,
        xgap=1,
        ygap=1,
        showscale=False,
    )
    return figure.update_xaxes(tickfont_size=10, tickangle=0)
