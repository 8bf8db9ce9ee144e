"""SurvLIME, and the table of prototypes by variables."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from yatsurv_core.explain import PrototypeTable, SurvLime
from yatsurv_core.plots.theme import (
    BLUE,
    DIVERGING,
    ORANGE,
    Trace,
    make_figure,
    make_row_axis,
    make_tick_axis,
    wrap_labels,
)

from .components import (
    MAX_BARS,
    Label,
    format_patient_values,
    get_risk_colours,
    make_bar_trace,
    make_line_trace,
    make_row_figure,
)

# The numbers in a larger table are not legible on a laptop screen.
_MAX_PROTOTYPES = 12
_MAX_VARIABLES = 9


def plot_survlime(result: SurvLime, *, label: Label = str) -> go.Figure:
    """Plot the surrogate's log hazard ratio for each of the patient's values, relative to the average patient.

    Parameters
    ----------
    result : SurvLime
        The result of ``Explainer.survlime``.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    effects = result.effects.dropna()
    largest = effects.sort_values(key=np.abs, ascending=False, kind="stable").iloc[:MAX_BARS]
    labels = format_patient_values(result.patient[list(largest.index)], label)
    bars = make_bar_trace(largest, get_risk_colours(largest, "risk"))
    return make_row_figure([bars], labels, "Log hazard ratio", total_count=len(effects))


def plot_survlime_curves(result: SurvLime, *, time_label: str = "Time") -> go.Figure:
    """Plot the patient's survival under the model and under the surrogate.

    Parameters
    ----------
    result : SurvLime
        The result of ``Explainer.survlime``.
    time_label : str
        The title of the time axis.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    traces = [
        make_line_trace(result.times, result.model_survival, "Model", BLUE, steps=True, width=3),
        make_line_trace(
            result.times, result.surrogate_survival, "Cox surrogate", ORANGE, steps=True, dash="dot"
        ),
    ]
    return make_figure(
        traces, x=time_label, y="Survival probability", yaxis={"range": [0, 1.02]}, hovermode="x unified"
    )


def plot_prototype_table(result: PrototypeTable, *, label: Label = str) -> go.Figure:
    """Plot the table's largest rows and columns with their totals. The rest are pooled, which preserves the totals.

    Parameters
    ----------
    result : PrototypeTable
        The result of ``Explainer.prototype_table``.
    label : callable
        Maps a column name to its display name, as ``cohort.get_label`` does.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    table, prototypes = _pool_small_rows(result.values, _MAX_PROTOTYPES)
    transposed_table, variables = _pool_small_rows(table.T, _MAX_VARIABLES)
    values = transposed_table.to_numpy().T
    cells = np.column_stack([values, values.sum(axis=1)])
    cells = np.vstack([cells, cells.sum(axis=0)])
    texts = [[f"{cell:+z.3f}" for cell in row] for row in cells]
    for row in texts[:-1]:
        row[-1] = f"<b>{row[-1]}</b>"
    texts[-1] = [f"<b>{text}</b>" for text in texts[-1]]
    colour_limit = 1.4 * max(float(np.abs(values).max()), 1e-9)
    heatmap: Trace = {
        "type": "heatmap",
        # The totals take the neutral colour.
        "z": np.pad(values, (0, 1)),
        "text": texts,
        "texttemplate": "%{text}",
        "textfont": {"size": 12, "color": "#1B1D21"},
        "hoverinfo": "skip",
        "colorscale": DIVERGING,
        "zmin": -colour_limit,
        "zmax": colour_limit,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    column_labels = _append_summary_labels(wrap_labels(map(label, variables), 12), len(result.values.columns))
    row_labels = _append_summary_labels(
        [f"Prototype {prototype}" for prototype in prototypes], len(result.values)
    )
    xaxis = make_tick_axis(column_labels) | {"side": "top", "tickangle": 0, "showgrid": False}
    return make_figure(
        [heatmap], height=30 * len(row_labels) + 90, xaxis=xaxis, yaxis=make_row_axis(row_labels)
    )


def _pool_small_rows(table: pd.DataFrame, max_rows: int) -> tuple[pd.DataFrame, pd.Index]:
    """Return the ``max_rows`` rows of largest L1 norm followed by the sum of the rest, and the former's labels."""
    ranked = table.iloc[np.argsort(-table.abs().sum(axis=1).to_numpy(), kind="stable")]
    return ranked.groupby(np.minimum(np.arange(len(ranked)), max_rows)).sum(), ranked.index[:max_rows]


def _append_summary_labels(labels: list[str], total_count: int) -> list[str]:
    if total_count > len(labels):
        labels = [*labels, f"The other {total_count - len(labels)}"]
    return [*labels, "<b>Total</b>"]
