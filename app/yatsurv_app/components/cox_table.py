"""The Explain page's table of a Cox model."""

from collections.abc import Hashable

import streamlit as st

from yatsurv_app.components.explainers import Explainers
from yatsurv_app.components.widgets import make_number_column, render_caption, render_section, render_table
from yatsurv_core.inference import make_cox_table
from yatsurv_core.models import CoxSurvival
from yatsurv_core.plots.theme import ModelLabel

# The table scrolls beyond this.
_MAX_UNSCROLLED_ROWS = 30
_COLUMNS = {
    "covariate": "Covariate",
    "contrast": "Contrast",
    "hazard_ratio": make_number_column("Hazard ratio", "%.4f"),
    "low": make_number_column("95% low", "%.4f"),
    "high": make_number_column("95% high", "%.4f"),
    "p": st.column_config.NumberColumn("p", format="%.2g"),
}


def find_cox_models(explainers: Explainers) -> dict[ModelLabel, CoxSurvival]:
    models = {label: explainer.model for label, explainer in explainers.by_model.items()}
    return {label: model for label, model in models.items() if isinstance(model, CoxSurvival)}


def render_cox_tables(explainers: Explainers, ranking: list[Hashable]) -> None:
    workspace = explainers.workspace
    causes = workspace.cohort.causes
    for label, model in find_cox_models(explainers).items():
        is_fitted_on_all = model.training_.patients == len(workspace.cohort)
        training_cohort = workspace.cohort if is_fitted_on_all else workspace.train
        terms = workspace.run(
            make_cox_table, model, training_cohort, progress_label="Computing the intervals"
        )
        if terms is None:
            continue
        render_section(
            f"{label}: cause-specific hazard ratios for {causes[0]}" if causes else f"{label}: hazard ratios",
            f"The coefficients of the model that this page explains, fitted on {model.training_.patients:,} "
            "patients. They are associations, not causes.",
        )
        height = "content" if len(terms) <= _MAX_UNSCROLLED_ROWS else "auto"
        context = {"model": label}
        render_table(
            terms,
            f"cox-table-{label.name}",
            context=context,
            column_config=_COLUMNS,
            height=height,
            row_height=28,
        )
        if terms["low"].isna().all():
            render_caption(
                "There are no intervals: the model is penalised, or was trained on other patients than these."
            )
        elif training_cohort.X.isna().any(axis=None):
            render_caption(
                "Missing values were filled once, so the intervals are narrower than they should be."
            )
        render_caption(*model.notes_)
