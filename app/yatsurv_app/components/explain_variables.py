"""The Explain page's views of variables: importance, profiles, pairs and SurvSHAP(t)."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.explainers import Explainers, describe_time, render_chart_per_model
from yatsurv_app.components.widgets import render_caption, render_chart, render_section, stack_by_model
from yatsurv_core.explain import (
    LOSS_LABELS,
    Explainer,
    Importance,
    PairProfile,
    Profile,
    SurvShap,
    describe_survshap,
)
from yatsurv_core.models.prediction_functions import Output
from yatsurv_core.plots import explanations as plots
from yatsurv_core.plots.theme import ModelLabel
from yatsurv_core.runtime import Progress

_TITLES = {"partial_dependence": "Partial dependence", "ice": "ICE", "ale": "ALE"}
_PAIR_TITLES = {"partial_dependence_pair": "Partial dependence", "ale_pair": "ALE"}
_DESCRIPTIONS = {
    "partial_dependence": "The mean prediction if every patient had that value, plausible for them or not.",
    "ice": "A thin line for each of up to 100 patients, and their mean. On the scale of risk, lines that are not "
    "parallel show an interaction. Probabilities fan out even without one.",
    "ale": "The change from the average prediction, built from small moves around each patient's own value. "
    "Prefer it when variables are correlated.",
    "partial_dependence_pair": "The mean prediction if every patient had both values. Orange is higher risk.",
    "ale_pair": "What the two do together beyond their separate effects. Flat grey means that they simply add. "
    "Choose Risk to assess an interaction, since probabilities do not add even in a Cox model.",
}
_GROUP_LABEL = "Chosen group"
# Permuting more variables than this, ten times each, takes minutes. Only the top ones are then permuted.
MAX_PERMUTED_VARIABLES = 100
TOP_VARIABLE_COUNT = 30
_MAX_IMPORTANCE_CURVES = 6


def compute_importances(
    explainers: Explainers, loss: str | None = None, group: tuple[Hashable, ...] = ()
) -> dict[ModelLabel, Importance]:
    """Return each model's permutation importance, once ready. The variables in ``group`` are permuted jointly."""
    loss = loss or next(iter(_get_loss_labels(explainers)))
    return explainers.run_per_model(_compute_importance, loss, group, progress_label="Permuting variables")


def render_importance(explainers: Explainers, ranking: list[Hashable]) -> None:
    cohort = explainers.cohort
    with controls.render_row():
        loss = controls.render_select("view.loss", "Loss", _get_loss_labels(explainers), width=160)
        group = controls.render_multiselect(
            "cohort.group",
            "Shuffle together",
            {variable: cohort.get_label(variable) for variable in explainers.first.variables},
            help="Correlated variables substitute for each other, so each can look unimportant alone.",
            width=420,
            placeholder="None",
        )
    results = compute_importances(explainers, loss, tuple(group))
    if not results:
        return
    context = explainers.make_download_context(loss=LOSS_LABELS[loss])
    if group:
        context[_GROUP_LABEL.lower()] = "; ".join(map(cohort.get_label, group))
    render_section(
        "Overall importance",
        "Permutation importance: how much worse the model does when a variable is shuffled among patients. "
        "Whiskers span ten shuffles.",
    )
    summaries = stack_by_model(results, lambda result: result.summary().reset_index())
    render_chart(
        plots.plot_importance(results, label=cohort.get_label), summaries, "importance", context=context
    )
    if loss == "concordance":
        return
    render_section(
        "Importance over time",
        "The higher a line, the more the model needs that variable at that time. Bands span the shuffles.",
    )
    common_variables = set.intersection(*(set(result.variables) for result in results.values()))
    first_result = next(iter(results.values()))
    variables = [name for name in first_result.summary().index if name in common_variables]
    plot = partial(
        plots.plot_importance_over_time, variables=variables[:_MAX_IMPORTANCE_CURVES], **explainers.labels
    )
    render_chart_per_model(results, plot, Importance.to_frame, "importance-over-time", context=context)


def render_profiles(explainers: Explainers, ranking: list[Hashable]) -> None:
    cohort = explainers.cohort
    with controls.render_row():
        variable = explainers.render_variable_select("profile-variable", "Variable", ranking)
        method = controls.render_select("view.profile-method", "Method", _TITLES, width=185)
        output = explainers.render_output_select("profile-output")
        time = explainers.render_time_slider("profile-time", output)
    results = explainers.run_per_model(
        getattr(Explainer, method), [variable], output=output, progress_label="Varying the variable"
    )
    if not results:
        return
    profiles = {label: result[variable] for label, result in results.items()}
    render_section(_TITLES[method], _DESCRIPTIONS[method])
    context = explainers.make_download_context(method=_TITLES[method], output=output)
    time_context = context | describe_time(time)
    if explainers.has_common_scale(output):
        figure = plots.plot_profile_at(profiles, time, label=cohort.get_label)
        render_chart(figure, lambda: stack_by_model(profiles), "profile", context=time_context)
    else:
        plot = partial(plots.plot_profile_at, label=cohort.get_label)
        render_chart_per_model(
            profiles, plot, Profile.to_frame, "profile", context=time_context, shared_axis=None
        )
    if output != "risk":
        render_section(
            "Over time",
            "One curve for each value, averaged over the patients. The further apart they are, the larger the effect.",
        )
        plot = partial(plots.plot_profile, **explainers.labels)
        render_chart_per_model(profiles, plot, Profile.to_frame, "profile-over-time", context=context)


def render_pairs(explainers: Explainers, ranking: list[Hashable]) -> None:
    if len(ranking) < 2:
        st.info("A pair needs two variables, and this cohort has one.")
        return
    with controls.render_row():
        x_variable = explainers.render_variable_select("pair-first", "Horizontal axis", ranking)
        other_variables = [name for name in ranking if name != x_variable]
        y_variable = explainers.render_variable_select("pair-second", "Vertical axis", other_variables)
        method = controls.render_select("view.pair-method", "Method", _PAIR_TITLES, width=200)
        output = explainers.render_output_select("pair-output")
        time = explainers.render_time_slider("pair-time", output)
    pairs = explainers.run_per_model(
        getattr(Explainer, method),
        x_variable,
        y_variable,
        output=output,
        progress_label="Varying both variables",
    )
    render_section(f"{_PAIR_TITLES[method]} of two variables", _DESCRIPTIONS[method])
    plot = partial(plots.plot_pair_profile, time=time, label=explainers.cohort.get_label)
    context = explainers.make_download_context(method=_PAIR_TITLES[method], output=output) | describe_time(
        time
    )
    shared_axis = "z" if explainers.has_common_scale(output) else None
    render_chart_per_model(
        pairs, plot, PairProfile.to_frame, "pair", context=context, shared_axis=shared_axis
    )


def render_survshap(explainers: Explainers, ranking: list[Hashable]) -> None:
    cohort = explainers.cohort
    with controls.render_row():
        max_patients = controls.render_select(
            "view.shap-patients", "Patients, at most", (50, 100, 200, 500), width=160
        )
        output = explainers.render_output_select("shap-output")
        variable = explainers.render_variable_select("shap-variable", "Variable to look into", ranking)
    results = explainers.run_per_model(_compute_survshap, max_patients, output, progress_label="SurvSHAP(t)")
    if not results:
        return
    has_common_scale = explainers.has_common_scale(output)
    x_axis = "x" if has_common_scale else None
    y_axis = "y" if has_common_scale else None
    context = explainers.make_download_context(output=output, max_patients=max_patients)
    render_charts = partial(render_chart_per_model, results, context=context)
    render_section(
        "SurvSHAP(t) importance",
        "How far a variable moves a patient's prediction from the average, either way, over all times and patients.",
    )
    plot = partial(plots.plot_shap_importance, label=cohort.get_label)
    render_charts(plot, lambda result: result.importance().to_frame(), "shap-importance", shared_axis=x_axis)
    for label, result in results.items():
        render_caption(f"{label}, {len(result.patients):,} patients. {describe_survshap(result)}")
    render_section(
        "Beeswarm",
        "A dot per patient. Colour that changes along a row shows which values push the prediction which way. "
        "A grey cross is a missing value.",
    )
    plot = partial(plots.plot_beeswarm, label=cohort.get_label)
    render_charts(plot, _make_shap_summary_frame, "beeswarm", shared_axis=x_axis, stacked=True)
    render_section(
        f"Dependence on {cohort.get_label(variable)}",
        "A dot per patient. Vertical scatter at one value means that other variables change the effect.",
    )
    plot = partial(plots.plot_shap_dependence, variable=variable, label=cohort.get_label)
    to_frame = partial(_make_shap_summary_frame, variables=[variable])
    render_charts(plot, to_frame, "shap-dependence", shared_axis=y_axis)
    if output != "risk":
        render_section(
            "The same over time",
            "A line per patient. One that crosses zero is an effect that changes direction.",
        )
        plot = partial(plots.plot_shap_curves, variable=variable, **explainers.labels)
        render_charts(plot, partial(_make_shap_curves_frame, variable=variable), "shap-curves")


def _get_loss_labels(explainers: Explainers) -> dict[str, str]:
    return {
        loss: label for loss, label in LOSS_LABELS.items() if explainers.has_curves or loss == "concordance"
    }


def _compute_importance(
    explainer: Explainer, loss: Any, group: tuple[Hashable, ...], progress: Progress
) -> Importance:
    is_wide = len(explainer.variables) > MAX_PERMUTED_VARIABLES
    variables = (
        explainer.leading_variables(TOP_VARIABLE_COUNT, progress=progress) if is_wide else explainer.variables
    )
    ungrouped = [variable for variable in variables if variable not in group]
    groups = {_GROUP_LABEL: group} if group else None
    return explainer.importance(ungrouped or None, groups=groups, loss=loss, progress=progress)


def _compute_survshap(
    explainer: Explainer, max_patients: int, output: Output, progress: Progress
) -> SurvShap:
    options: dict[str, Any] = {}
    if len(explainer.variables) > MAX_PERMUTED_VARIABLES:
        # A tenth of the default background limits a wide table to seconds. The caption gives the standard error.
        options = {"background": 10, "n_orderings": 40}
    patients = explainer.sample_patients(None, max_patients)
    return explainer.survshap(patients, output=output, progress=progress, **options)


def _make_shap_summary_frame(result: SurvShap, variables: list[Hashable] | None = None) -> pd.DataFrame:
    """Return a row per patient and variable, with the covariate's value and its time-averaged SHAP value."""
    summary = result.summary()
    return pd.concat(
        pd.DataFrame(
            {"variable": str(name), "level": result.patients[name].astype(object), "value": summary[name]}
        )
        for name in variables or summary
    ).rename_axis("patient")


def _make_shap_curves_frame(result: SurvShap, variable: Hashable) -> pd.DataFrame:
    frame = result.to_frame()
    levels = result.patients[variable].to_numpy().repeat(len(result.times))
    return frame[frame["variable"] == variable].assign(level=levels)
