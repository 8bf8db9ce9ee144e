"""Predicted against observed survival, or cumulative incidence under competing risks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.metrics import TERTILE_LABELS, DCalibration, GroupCalibration, Reliability
from yatsurv_core.models import MODEL_LABELS
from yatsurv_core.survival import KaplanMeier

from .curves import add_kaplan_meier, add_numbers_at_risk, make_probability_axis
from .subplots import add_reference_line, get_axis_suffix, get_subplot_axes, make_subplot_grid
from .theme import (
    GREY,
    RISK_GROUP_COLOURS,
    apply_opacity,
    escape_text,
    format_model_name,
    get_model_colour,
    wrap_labels,
)

# With more columns, the numbers at risk overlap.
_MAX_COLUMNS = 3
# Bold characters that fit above the narrowest subplot.
_MAX_TITLE_WIDTH = 28


def plot_reliability[Name: str](
    results: Mapping[Name, Reliability], *, time_label: str = "Time"
) -> go.Figure:
    """Plot each risk tertile's observed curve and mean prediction (open circles), in one subplot per model.

    Parameters
    ----------
    results : mapping of model name to Reliability
        Each is an ``assess_calibration(...).thirds``. Under competing risks the curves are cumulative incidences.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    tertile_colours = dict(zip(TERTILE_LABELS, RISK_GROUP_COLOURS, strict=True))
    subtitles = {
        model: f"Error {result.gap:.3f}, chance {result.chance_gap:.3f}" for model, result in results.items()
    }
    figure = _make_curve_grid(_make_model_titles(subtitles), results, bottom_margin=114)
    names_in_legend = set()
    for index, result in enumerate(results.values()):
        groups = result.groups
        axes = get_subplot_axes(index)
        colours = [tertile_colours.get(name, GREY) for name in groups.groups]
        for name, predicted, curve, colour in zip(
            groups.groups, _get_predicted_curves(groups), groups.curves, colours, strict=True
        ):
            add_kaplan_meier(figure, curve, name, colour, showlegend=name not in names_in_legend, **axes)
            names_in_legend.add(name)
            figure.add_scatter(
                x=groups.horizons,
                y=predicted,
                name=f"{escape_text(name)}, predicted",
                legendgroup=name,
                showlegend=False,
                **_make_prediction_style(colour),
                **axes,
            )
        _label_time_axis(figure, index, groups.curves, colours, groups.horizons, time_label)
    return figure.add_scatter(x=[None], y=[None], name="Predicted", **_make_prediction_style(GREY))


def plot_subgroup_calibration[Name: str](
    results: Mapping[Name, Reliability], *, time_label: str = "Time"
) -> go.Figure:
    """Plot the observed curve and each model's mean prediction, in one subplot per subgroup.

    Parameters
    ----------
    results : mapping of model name to Reliability
        Results of ``subgroup_calibration``, all for the same subgroups.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    groups = next(iter(results.values())).groups
    titles = [f"<b>{name}</b>" for name in wrap_labels(groups.groups, _MAX_TITLE_WIDTH)]
    figure = _make_curve_grid(titles, results, bottom_margin=82)
    for index, curve in enumerate(groups.curves):
        options = {"showlegend": index == 0, **get_subplot_axes(index)}
        add_kaplan_meier(figure, curve, "Observed", GREY, **options)
        # The first model is drawn last, so that it is on top.
        for model_index, (model, result) in reversed(list(enumerate(results.items()))):
            figure.add_scatter(
                x=result.groups.horizons,
                y=_get_predicted_curves(result.groups)[index],
                name=format_model_name(model),
                legendgroup=model,
                legendrank=model_index,
                **_make_prediction_style(get_model_colour(model, model_index)),
                **options,
            )
        _label_time_axis(figure, index, [curve], [GREY], groups.horizons, time_label)
    return figure


def plot_d_calibration[Name: str](results: Mapping[Name, DCalibration]) -> go.Figure:
    """Plot the fraction of patients in each bin of predicted survival, which is uniform for a calibrated model.

    Parameters
    ----------
    results : mapping of model name to DCalibration
        Each is an ``assess_calibration(...).distribution``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    titles = _make_model_titles({model: _format_pvalue(result.pvalue) for model, result in results.items()})
    figure = make_subplot_grid(
        titles, columns=_MAX_COLUMNS, height=130, bottom_margin=58, barmode="stack", showlegend=True
    )
    for index, (model, result) in enumerate(results.items()):
        bin_count = len(result.events)
        patient_count = (result.events + result.censored).sum()
        for name, counts, opacity in (
            ("Events", result.events, 1.0),
            ("Censored, spread over lower values", result.censored, 0.35),
        ):
            figure.add_bar(
                x=(np.arange(bin_count) + 0.5) / bin_count,
                y=counts / patient_count,
                width=0.9 / bin_count,
                marker_color=apply_opacity(get_model_colour(model, index), opacity),
                name=name,
                legendgroup=name,
                showlegend=index == 0,
                **get_subplot_axes(index),
            )
        add_reference_line(figure, index, y=1 / bin_count)
    figure.update_xaxes(
        title={"text": "Predicted survival at observed time", "font_size": 12, "standoff": 6}, range=[0, 1]
    )
    return figure.update_yaxes(tickformat=".0%", hoverformat=".1%")


def _make_model_titles[Name: str](subtitles: Mapping[Name, str]) -> list[str]:
    """Return each model's label, wrapped to the width of a subplot, above its subtitle."""
    labels = wrap_labels((MODEL_LABELS.get(model, model) for model in subtitles), _MAX_TITLE_WIDTH)
    return [
        f"<b>{label}</b><br>{subtitle}" for label, subtitle in zip(labels, subtitles.values(), strict=True)
    ]


def _get_predicted_curves(groups: GroupCalibration) -> np.ndarray:
    return 1 - groups.predicted if groups.competing else groups.predicted


def _make_prediction_style(colour: str) -> dict[str, Any]:
    return {
        "mode": "markers",
        "marker": {"symbol": "circle-open", "size": 7, "color": colour, "line_width": 1.8},
    }


def _make_curve_grid[Name: str](
    titles: list[str], results: Mapping[Name, Reliability], bottom_margin: int
) -> go.Figure:
    y_title, yaxis = make_probability_axis(any(result.groups.competing for result in results.values()))
    figure = make_subplot_grid(
        titles, columns=_MAX_COLUMNS, height=210, bottom_margin=bottom_margin, y=y_title, showlegend=True
    )
    return figure.update_yaxes(yaxis)


def _label_time_axis(
    figure: go.Figure,
    index: int,
    curves: Sequence[KaplanMeier],
    colours: Sequence[str],
    horizons: np.ndarray,
    time_label: str,
) -> None:
    suffix = get_axis_suffix(index)
    figure.layout[f"xaxis{suffix}"].title = {"text": escape_text(time_label), "font_size": 12, "standoff": 6}
    end = 1.08 * horizons[-1] or max(curve.times[-1] for curve in curves)
    add_numbers_at_risk(figure, curves, colours, end, axis=suffix)


def _format_pvalue(pvalue: float) -> str:
    if np.isnan(pvalue):
        return "too few to test"
    return "p &lt; 0.001" if pvalue < 0.001 else f"p = {pvalue:.3f}"
