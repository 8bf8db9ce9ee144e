"""The variation of predicted risks between refits."""

import plotly.graph_objects as go

from yatsurv_core.validation import Instability

from .theme import BLUE, GREY, REFERENCE_LINE, make_band_traces, make_figure


def plot_instability(result: Instability, threshold: float | None = None, *, when: str = "") -> go.Figure:
    """Plot the central 95% of the refits' risks against the model's risk, for groups of patients.

    Parameters
    ----------
    result : Instability
        The refits' predictions at one horizon. No individual patient is drawn.
    threshold : float, optional
        A risk to mark on both axes.
    when : str
        The horizon as text, such as ``"5 years"``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    groups = result.to_frame()
    max_risk = min(1.0, 1.05 * groups["high"].max())
    x_title = f"The model's risk by {when}" if when else "The model's risk"
    figure = make_figure(x=x_title, y="Risk in a refit", height=360, showlegend=True)
    risk, low, high = groups[["risk", "low", "high"]].to_numpy().T
    band_traces = make_band_traces(risk, low, high, BLUE, shape="linear")
    band_traces[-1] |= {"name": "95% of refits", "showlegend": True}
    figure.add_traces(band_traces)
    figure.add_scatter(
        x=[0, max_risk],
        y=[0, max_risk],
        mode="lines",
        line=REFERENCE_LINE,
        name="No change",
        hoverinfo="skip",
    )
    if threshold is not None:
        figure.add_hline(threshold, line={"color": GREY, "width": 1})
        figure.add_vline(threshold, line={"color": GREY, "width": 1})
    axis = {"range": [0, max_risk], "tickformat": ".3~%", "hoverformat": ".1%"}
    return figure.update_xaxes(**axis).update_yaxes(**axis)
