"""Parameter sweeps, training curves and the stability of prototypes."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import plotly.graph_objects as go

from yatsurv_core.models import TrainingHistory
from yatsurv_core.prototypes import MIN_RECOVERED_OVERLAP, Stability
from yatsurv_core.trial import METRICS, SEEDINGS, Sweep

from .subplots import add_reference_line, get_subplot_axes, make_subplot_grid
from .theme import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    apply_opacity,
    format_model_name,
    get_model_colour,
    make_error_bars,
    make_figure,
)

# A colour, and a factor on x that keeps the two initialisations from overlapping on the log axis.
_SEEDING_STYLES = {"kmeans": (RED, 0.97), "random": (BLUE, 1.03)}
# The labels of closer ticks would overlap.
_MIN_TICK_RATIO = 1.2


def plot_sweep(sweep: Sweep) -> go.Figure:
    """Plot concordance and integrated Brier score against K, as paired differences from the best setting.

    Parameters
    ----------
    sweep : Sweep
        The result of ``run_sweep`` on a ``size_grid``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    directions = {"concordance": "higher", "integrated_brier": "lower"}
    titles = [
        f"<b>{METRICS[metric].label}</b>; {direction} is better" for metric, direction in directions.items()
    ]
    figure = make_subplot_grid(
        titles,
        columns=2,
        height=280,
        bottom_margin=62,
        y="Minus the best setting",
        share_y=False,
        showlegend=True,
    )
    all_splits = sweep.paired()
    all_means = sweep.comparison()
    for index, metric in enumerate(directions):
        for seeding in dict.fromkeys(setting.seeding for setting in sweep.settings):
            colour, x_factor = _SEEDING_STYLES[seeding]
            splits = all_splits[all_splits["seeding"] == seeding]
            means = all_means[all_means["seeding"] == seeding]
            options = {"name": SEEDINGS[seeding], "legendgroup": seeding, **get_subplot_axes(index)}
            figure.add_scatter(
                x=splits["size"] * x_factor,
                y=splits[f"{metric}_gap"],
                customdata=splits["split"],
                mode="markers",
                marker={"size": 6, "color": apply_opacity(colour, 0.55)},
                hovertemplate="Split %{customdata}: %{y:+.4f}",
                showlegend=False,
                **options,
            )
            figure.add_scatter(
                x=means["prototypes"] * x_factor,
                y=means[f"{metric}_gap"],
                customdata=means[metric],
                mode="lines+markers",
                marker={"size": 10, "color": colour},
                hovertemplate="Mean %{customdata:.4f}, difference %{y:+.4f}",
                showlegend=index == 0,
                **options,
            )
        add_reference_line(figure, index, y=0)
    sizes = sorted({*all_means["prototypes"]} or {setting.n_prototypes for setting in sweep.settings})
    limits = np.log10([sizes[0] / 1.2, sizes[-1] * 1.2])
    ticks = [size for size, next_size in pairwise([*sizes, np.inf]) if next_size > _MIN_TICK_RATIO * size]
    return figure.update_xaxes(title="Prototypes kept (K)", type="log", tickvals=ticks, range=limits)


def plot_frontier(sweep: Sweep) -> go.Figure:
    """Plot mean concordance against mean selectivity for each locality, and for the published configuration.

    Parameters
    ----------
    sweep : Sweep
        The result of ``run_sweep`` on a ``locality_grid``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    figure = make_figure(
        x="Selectivity; higher means more local edits", y=METRICS["concordance"].label, showlegend=True
    )
    for configuration, means in sweep.summary().groupby("recipe"):
        is_default = configuration == "default"
        concordance = means["concordance"]
        colour = get_model_colour("yat" if is_default else "yat-published")
        error_bars = make_error_bars(
            concordance, means["concordance_min"], means["concordance_max"], apply_opacity(colour, 0.35), 2
        )
        figure.add_scatter(
            x=means["selectivity"],
            y=concordance,
            error_y=error_bars,
            name="Yat, at the locality shown" if is_default else format_model_name("yat-published"),
            text=[f"{locality:g}" if is_default else "" for locality in means["locality"]],
            mode="lines+markers+text",
            textposition="top right",
            line_color=colour,
            marker={"size": 11, "symbol": "circle" if is_default else "diamond"},
            hovertemplate="Selectivity %{x:.1f}, concordance %{y:.4f}<extra></extra>",
        )
    return figure


def plot_training[Name: str](
    histories: Mapping[Name, TrainingHistory], measure: str = "loss", *, loss_label: str = "Training loss"
) -> go.Figure:
    """Plot a training metric by step, with one subplot per model and one line per learning rate.

    Parameters
    ----------
    histories : mapping of model name to TrainingHistory
        Each model's ``history_``.
    measure : {"loss", "concordance"}
        The training loss, or the concordance on the validation rows.
    loss_label : str
        The y axis title for the loss, whose meaning depends on the training configuration.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    # Without validation rows there is one learning rate, and no checkpoint is selected.
    has_validation = any(np.isfinite(history.concordance).any() for history in histories.values())
    titles = []
    for model, history in histories.items():
        title = f"<b>{format_model_name(model)}</b>"
        if has_validation:
            title += f"<br>Selected: rate {history.chosen_rate:g}, step {history.chosen_step}"
        titles.append(title)
    y_title = loss_label if measure == "loss" else "Validation concordance"
    figure = make_subplot_grid(
        titles, columns=3, height=280, y=y_title, share_y=measure != "loss", showlegend=has_validation
    )
    rates = sorted({rate for history in histories.values() for rate in history.learning_rate})
    rates_in_legend = set()
    for index, history in enumerate(histories.values()):
        frame = history.to_frame()
        for rate, curve in frame.groupby("learning_rate"):
            rank = rates.index(rate)
            figure.add_scatter(
                x=curve["step"],
                y=curve[measure],
                mode="lines",
                line_color=PALETTE[rank % len(PALETTE)],
                name=f"Rate {rate:g}",
                legendgroup=str(rate),
                legendrank=rank,
                showlegend=rate not in rates_in_legend,
                **get_subplot_axes(index),
            )
            rates_in_legend.add(rate)
        checkpoint = frame[frame["chosen"]]
        figure.add_scatter(
            x=checkpoint["step"],
            y=checkpoint[measure],
            mode="markers",
            marker={"size": 13, "symbol": "circle-open", "color": GREY, "line_width": 3},
            name="Selected",
            legendgroup="selected",
            showlegend=index == 0,
            **get_subplot_axes(index),
        )
    return figure.update_xaxes(title="Step")


def plot_stability(stability: Stability) -> go.Figure:
    """Plot each prototype's overlap with its match in each refit, in order of decreasing mean overlap.

    Parameters
    ----------
    stability : Stability
        The result of ``resampled_stability``.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    means = stability.to_frame()["mean_overlap"].dropna().sort_values(ascending=False)
    figure = make_figure(x="Prototype", y="Overlap of patients (Jaccard index)", showlegend=True)
    labels = means.index.astype(str).to_numpy()
    figure.add_bar(
        x=labels, y=means, name="Mean", marker_color=apply_opacity(RED, 0.35), hovertemplate="%{y:.2f}"
    )
    overlap = stability.overlap[means.index]
    has_same_sign = stability.same_sign[means.index]
    for name, symbol, colour, mask in (
        ("Same sign of weight", "circle", RED, has_same_sign),
        ("Other sign, or no match", "x", BLUE, ~has_same_sign),
    ):
        figure.add_scatter(
            x=labels[mask.nonzero()[0]],
            y=overlap[mask],
            mode="markers",
            name=name,
            marker={"size": 5, "symbol": symbol, "color": colour},
            hovertemplate="%{y:.2f}",
        )
    add_reference_line(figure, y=MIN_RECOVERED_OVERLAP)
    return figure.update_xaxes(type="category", tickangle=0).update_yaxes(range=[-0.03, 1.03])
