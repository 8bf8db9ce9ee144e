"""The Explain page's views of fit: performance over time, and residuals."""

from collections.abc import Hashable
from functools import partial
from typing import Literal

import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.explainers import Explainers, render_chart_per_model
from yatsurv_app.components.widgets import render_caption, render_chart, render_section, render_table
from yatsurv_app.jobs import JobArgument
from yatsurv_core.explain import Explainer, Residuals, compare_performance, compare_roc
from yatsurv_core.plots import explanations as plots
from yatsurv_core.plots.explanations.fit import RESIDUAL_LABELS

_METRICS: dict[Literal["brier", "auc"], tuple[str, str]] = {
    "brier": (
        "Brier score",
        "The squared error of the predicted probability. A useful model stays under the dashed line.",
    ),
    "auc": (
        "AUC",
        "How often a patient with an event by then is ranked above one without. Few patients inform either end.",
    ),
}
_COLUMNS = {
    "concordance": "Harrell's C",
    "concordance_low": "95% low",
    "concordance_high": "95% high",
    "integrated_auc": "Integrated AUC",
    "integrated_brier": "Integrated Brier",
}


def render_performance(explainers: Explainers, ranking: list[Hashable]) -> None:
    workspace = explainers.workspace
    result = workspace.run(
        compare_performance, explainers.by_model, progress=JobArgument.PROGRESS, progress_label="Scoring"
    )
    if result is None:
        return
    context = explainers.make_download_context()
    for column, (metric, heading) in zip(st.columns(2, gap="large"), _METRICS.items(), strict=True):
        with column:
            render_section(*heading)
            figure = plots.plot_performance(result, metric, time_label=explainers.time_label)
            render_chart(figure, result.to_frame, metric, context=context)
    summary = result.summary().rename(columns=_COLUMNS).rename_axis("Model")
    render_table(summary, "performance", context=context, decimals=3)
    st.caption("The integrals run over the times drawn above, which are not those of the Trial page.")
    render_caption(*result.notes)
    render_section(
        "ROC curve",
        "Sensitivity for events by the chosen time, against the false positive rate, at every threshold.",
    )
    time = explainers.render_time_slider("roc-time")
    if time is None:
        return
    if roc := workspace.run(compare_roc, explainers.by_model, time, progress_label="Scoring"):
        with st.container(width=560):
            render_chart(plots.plot_roc(roc), roc.to_frame, "roc", context=context | {"at time": time})


def render_residuals(explainers: Explainers, ranking: list[Hashable]) -> None:
    cohort = explainers.cohort
    with controls.render_row():
        kind = controls.render_select("view.residual", "Residual", RESIDUAL_LABELS, width=160)
        variable = explainers.render_variable_select(
            "residual-variable", "Against", ranking, default=None, placeholder="Follow-up time"
        )
    results = explainers.run_per_model(Explainer.residuals, progress_label="Residuals")
    if not results:
        return
    render_section(
        "Residuals",
        "A positive deviance or martingale residual is an event sooner than expected. They always fall with "
        "follow-up time; a trend against a variable is an effect that the model has missed.",
    )
    values = None if variable is None else explainers.first.X[variable]
    plot = partial(
        plots.plot_residuals, kind=kind, against=values, label=cohort.get_label, time_label=cohort.time_label
    )
    covariate_columns = [] if values is None else [values.reset_index(drop=True)]
    render_chart_per_model(
        results,
        plot,
        lambda result: pd.concat([result.to_frame(), *covariate_columns], axis=1),
        "residuals",
        context=explainers.make_download_context(plotted=RESIDUAL_LABELS[kind]),
    )
    render_section("Cox-Snell check", "If the predicted curves are right, the line follows the diagonal.")
    render_chart_per_model(
        results,
        plots.plot_cox_snell,
        Residuals.to_frame,
        "cox-snell",
        context=explainers.make_download_context(),
    )
    for name, result in results.items():
        render_caption(*(f"{name}. {note}" for note in result.notes))
