"""Calibration, decision and subgroup plots of a validation."""

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.exceptions import InputError
from yatsurv_core.models import MODEL_LABELS
from yatsurv_core.validation import Band, Validation

from .subplots import add_reference_line, get_axis_suffix, get_subplot_axes, make_subplot_grid
from .theme import (
    GREY,
    REFERENCE_LINE,
    ModelLabel,
    apply_opacity,
    escape_text,
    get_model_colour,
    make_band_traces,
    make_error_bars,
    make_figure,
    make_row_axis,
    truncate_labels,
)

_MODEL_NAMES = {label: name for name, label in MODEL_LABELS.items()}
# The subgroup plot's metrics, each with the value at which its reference line is drawn.
_SUBGROUP_REFERENCES = {"harrell_c": 0.5, "observed_expected": 1.0, "calibration_slope": 1.0}


def plot_calibration_curve(result: Validation) -> go.Figure:
    """Plot observed against predicted risk: a smooth curve, risk groups, and a histogram of the predictions.

    Parameters
    ----------
    result : Validation
        The result of ``validate``, for a model that predicts probabilities.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    curve = _require_curve(result.calibration)
    max_risk = min(1.0, 1.05 * float(np.nanmax([*curve.smooth.x, *curve.smooth.high, *curve.groups.high])))
    quantity = "cumulative incidence" if result.causes else "risk"
    figure = make_figure(
        x=f"Predicted {quantity} by {result.horizon_text}",
        y=f"Observed {quantity}",
        height=420,
        showlegend=True,
    )
    figure.add_bar(
        x=(curve.edges[:-1] + curve.edges[1:]) / 2,
        y=0.1 * max_risk * curve.counts / curve.counts.max(),
        width=np.diff(curve.edges),
        marker_color=apply_opacity(GREY, 0.4),
        name="Patients",
        customdata=curve.counts,
        hovertemplate="%{customdata:,} patients<extra></extra>",
    )
    figure.add_scatter(
        x=[0, max_risk], y=[0, max_risk], mode="lines", line=REFERENCE_LINE, name="Ideal", hoverinfo="skip"
    )
    _add_curve(figure, curve.smooth, "Smooth curve", _get_label_colour(result.model))
    figure.add_scatter(
        x=curve.groups.x,
        y=curve.groups.value,
        error_y=make_error_bars(curve.groups.value, curve.groups.low, curve.groups.high, GREY),
        mode="markers",
        marker={"color": GREY, "size": 7},
        name="Risk groups",
    )
    axis = {"range": [0, max_risk], "tickformat": ".3~%", "hoverformat": ".1%"}
    return figure.update_xaxes(**axis).update_yaxes(**axis).update_layout(legend_traceorder="reversed")


def plot_decision_curve(result: Validation) -> go.Figure:
    """Plot net benefit by risk threshold, with the strategies of treating all patients and none.

    Parameters
    ----------
    result : Validation
        The result of ``validate``, for a model that predicts probabilities.

    Returns
    -------
    plotly.graph_objects.Figure
        Its x axis ends near the threshold above which the model treats no patient.
    """
    curve = _require_curve(result.decision)
    thresholds = curve.model.x
    figure = make_figure(x=f"Risk by {result.horizon_text} above which to treat", y="Net benefit", height=420)
    figure.add_scatter(x=thresholds, y=curve.treat_all, mode="lines", line=REFERENCE_LINE, name="Treat all")
    figure.add_scatter(
        x=[0, 1], y=[0, 0], mode="lines", line=REFERENCE_LINE | {"dash": "dot"}, name="Treat none"
    )
    for index, (name, net_benefit) in enumerate(curve.rivals.items(), start=1):
        line = {"color": _get_label_colour(name, index), "width": 1.5}
        figure.add_scatter(x=thresholds, y=net_benefit, mode="lines", line=line, name=escape_text(name))
    _add_curve(figure, curve.model, result.model, _get_label_colour(result.model))
    if result.threshold is not None:
        figure.add_vline(result.threshold, line={"color": GREY, "width": 1})
    max_prediction = _require_curve(result.calibration).smooth.x[-1]
    max_threshold = min(1.0, max(max_prediction, result.observed, result.threshold or 0) + 0.03)
    figure.update_xaxes(range=[0, max_threshold], tickformat=".3~%")
    figure.update_yaxes(range=[-0.15 * result.observed, 1.12 * result.observed], hoverformat=".3f")
    return figure.update_layout(legend_traceorder="reversed", showlegend=True)


def plot_subgroups(result: Validation) -> go.Figure:
    """Plot concordance, observed / expected and calibration slope for the whole cohort and for each subgroup.

    Parameters
    ----------
    result : Validation
        The result of ``validate``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    rows = [result.metrics, *(subgroup.metrics for subgroup in result.subgroups)]
    labels = truncate_labels((f"{subgroup.variable}: {subgroup.group}" for subgroup in result.subgroups), 40)
    titles = [result.get_metric_label(metric) for metric in _SUBGROUP_REFERENCES]
    figure = make_subplot_grid(titles, columns=3, height=30 * len(rows), bottom_margin=34, showlegend=False)
    colour = _get_label_colour(result.model)
    for index, (metric, reference) in enumerate(_SUBGROUP_REFERENCES.items()):
        estimates = [row[metric] for row in rows]
        value, low, high = np.array(
            [(estimate.value, estimate.low, estimate.high) for estimate in estimates]
        ).T
        figure.add_scatter(
            x=value,
            y=np.arange(len(rows)),
            error_x=make_error_bars(value, low, high, colour),
            mode="markers",
            marker={"color": colour, "size": 9, "symbol": ["diamond", *["circle"] * len(labels)]},
            hovertext=[f"{estimate}" for estimate in estimates],
            hoverinfo="text",
            name=titles[index],
            **get_subplot_axes(index),
        )
        suffix = get_axis_suffix(index)
        right_edge = {"x": 1, "xref": f"x{suffix} domain", "yref": f"y{suffix}"}
        for row in np.flatnonzero(np.isnan(value)):
            figure.add_annotation(text="unavailable", y=row, showarrow=False, font_color=GREY, **right_edge)
        add_reference_line(figure, index, x=reference)
    return figure.update_xaxes(showgrid=True).update_yaxes(make_row_axis(["All patients", *labels]))


def _require_curve[Curve](curve: Curve | None) -> Curve:
    if curve is None:
        raise InputError(
            "result has no calibration or decision curve, because its model gives no probabilities."
        )
    return curve


def _get_label_colour(label: str, index: int = 0) -> str:
    name = label if isinstance(label, ModelLabel) else _MODEL_NAMES.get(label, label)
    return get_model_colour(name, index)


def _add_curve(figure: go.Figure, curve: Band, name: str, colour: str) -> None:
    low = np.where(np.isnan(curve.value), np.nan, curve.low)
    figure.add_traces(make_band_traces(curve.x, low, curve.high, colour, shape="linear"))
    figure.add_scatter(
        x=curve.x, y=curve.value, mode="lines", line={"color": colour, "width": 2.5}, name=escape_text(name)
    )
