"""The Validate page's controls for model development: updating, internal validation and instability."""

from dataclasses import replace
from functools import partial

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_files import TRAIN_ON_ALL_PARAMETER
from yatsurv_app.components.new_data import render_time_unit_confirmation, render_units_confirmation
from yatsurv_app.components.widgets import render_caption, render_chart, render_section
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import ModelEntry, Workspace, make_labelled_predictor
from yatsurv_core.cohorts import Cohort, format_list
from yatsurv_core.models import updated
from yatsurv_core.models.predictors import Predictor
from yatsurv_core.plots.instability import plot_instability
from yatsurv_core.plots.theme import ModelLabel
from yatsurv_core.validation import (
    FOLD_COUNT,
    MIN_BAND_REFITS,
    Refits,
    Validation,
    choose_refit_count,
    flag_early_entries,
)

_UPDATES = {"none": "As it is", "baseline": "New baseline", "slope": "New baseline and slope"}
_METHODS = {"auto": "Best for this model", "bootstrap": "Bootstrap", "folds": "Cross-validation"}
_REFIT_COUNTS = (10, 20, 50, 100, 200)
# A comparison excludes every patient for whom either model has no curve.
_MAX_UNSUPPORTED_FRACTION = 0.1


def render_development_link(workspace: Workspace) -> None:
    """Render a button that switches from the held-out split to a model trained on all patients."""
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(
            "**Developing a model to publish?** A split wastes patients. Train on all of them, validate "
            "internally, and then download the report and the calculator."
        )
        train_on_all = partial(workspace.session.set_parameters, {TRAIN_ON_ALL_PARAMETER: "1"})
        st.button("Train on all and validate", key="develop", on_click=train_on_all)


def render_update_controls(
    workspace: Workspace, entry: ModelEntry, cohort: Cohort
) -> tuple[ModelEntry, dict[str, bool]]:
    """Return ``entry`` or its update for ``cohort``, and the confirmations of units for ``validate``.

    The page stops here if the patients are in new strata and no update is chosen.
    """
    predictor = entry.predictor
    estimator = predictor.get_estimator()
    if estimator is None:
        return entry, {}
    is_updatable = _can_update_on(workspace, predictor, cohort)
    kind = "none"
    if is_updatable:
        kind = controls.render_segments(
            f"file.update-{cohort.digest[:12]}",
            "Update the model for these patients",
            _UPDATES,
            help="A new baseline hazard corrects risks that are too high or too low. A new slope also corrects "
            "risks that are too extreme or too alike. The update is evaluated by cross-validation.",
        )
    confirmations = {
        "same_time_unit": render_time_unit_confirmation(workspace, predictor, cohort),
        "same_units": render_units_confirmation(workspace, predictor, cohort.X, for_update=kind != "none"),
    }
    if kind == "none":
        if is_updatable and (reason := _describe_missing_baselines(predictor, cohort)):
            st.info(
                escape_markdown(
                    f"{reason} Choose “{_UPDATES['baseline']}” to estimate it from these patients."
                )
            )
            st.stop()
        return entry, confirmations
    updated_model = workspace.require_result(
        updated, estimator, cohort, slope=kind == "slope", progress_label="Updating", **confirmations
    )
    render_caption(
        f"{updated_model.provenance_.updates[-1]} The downloads are of the updated model: "
        "load that file to predict with it."
    )
    label = ModelLabel(f"{entry.label} (updated)", entry.name, entry.label.colour)
    updated_predictor = workspace.run_sync(make_labelled_predictor, updated_model, label, cohort)
    return replace(entry, label=label, predictor=updated_predictor), confirmations


def is_cohort_supported(predictor: Predictor, cohort: Cohort) -> bool:
    """Return whether ``predictor`` has a baseline hazard for every stratum and nearly every entry of ``cohort``."""
    if _describe_missing_baselines(predictor, cohort):
        return False
    return bool(flag_early_entries(predictor, cohort).mean() <= _MAX_UNSUPPORTED_FRACTION)


def _can_update_on(workspace: Workspace, predictor: Predictor, cohort: Cohort) -> bool:
    if (
        cohort is workspace.test
        or not predictor.can_update
        or not set(predictor.covariate_names) <= set(cohort.X)
    ):
        return False
    return workspace.run_sync(predictor.classify_overlap, cohort) in ("none", "unknown")


def _describe_missing_baselines(predictor: Predictor, cohort: Cohort) -> str:
    """Describe the patients for whom a stratified model has no baseline hazard, or return "" if there are none."""
    strata = predictor.strata
    if strata is None:
        return ""
    if strata.name not in cohort.X:
        return f"The model has no baseline hazard for patients without a column '{strata.name}'."
    values = cohort.X[strata.name]
    if new_levels := values[strata.flag_unseen(values)].unique().tolist():
        return f"The model has no baseline hazard for {format_list(new_levels)} in '{strata.name}'."
    return ""


def render_refit_controls(cohort: Cohort, *, updates_only: bool) -> tuple[str, int]:
    """Render the controls of internal validation, and return its method and its number of refits."""
    methods = {"folds": _METHODS["folds"]} if updates_only else dict(_METHODS)
    if cohort.outcome.clusters:
        methods["clusters"] = "Leave out one centre"
    max_count = choose_refit_count(len(cohort))
    counts = [max_count, *(count for count in reversed(_REFIT_COUNTS) if count < max_count)]
    with controls.render_row():
        method = controls.render_select(
            "view.internal-of-update" if updates_only else "view.internal",
            "Internal validation",
            methods,
            width=220,
            help="Each refit repeats the whole procedure. To leave out one centre at a time, name the centres as "
            "the cluster when you load the file.",
        )
        refit_count = controls.render_select(
            f"view.refits-of-{max_count}", "Refits", counts, width=220, help="Fewer are quicker, and noisier."
        )
    if max_count < _REFIT_COUNTS[-1]:
        instability_note = (
            f" Instability needs {MIN_BAND_REFITS}, so is not shown." if max_count == FOLD_COUNT else ""
        )
        st.caption(
            f"A cohort this large gets at most {max_count} refits, each at full size: they are slow, and there is "
            f"little optimism to measure.{instability_note} `yatsurv fit --refits` takes more."
        )
    return method, refit_count


def render_instability(workspace: Workspace, refits: Refits, result: Validation) -> None:
    render_section(
        "Instability", "How far a patient's risk moves when the model is refitted to bootstrap samples."
    )
    instability = workspace.run(refits.instability, result.horizon, progress_label="Comparing the refits")
    if instability is None:
        return
    st.markdown(escape_markdown(instability.verdict(result.threshold)))
    if result.threshold is None:
        st.caption(
            "Give a risk above which to treat, to see how often a refit would change a patient's classification."
        )
    figure = plot_instability(instability, result.threshold, when=result.horizon_text)
    context = {"model": result.model, "horizon": result.horizon}
    render_chart(figure, instability.to_frame(result.threshold), "instability", context=context)
