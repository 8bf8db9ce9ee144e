"""Explanations of one patient's prediction, at the bottom of the Patient page."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.explainers import Explainers, describe_time, list_explainable_models
from yatsurv_app.components.widgets import render_caption, render_chart, render_section
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort
from yatsurv_core.explain import (
    Explainer,
    SurvShap,
    describe_fidelity,
    describe_prototype_table,
    describe_survshap,
)
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.plots import explanations as plots


@st.fragment
def render_patient_explanations(workspace: Workspace, patient: Cohort) -> None:
    render_section(
        "By variable", "The same patient, explained for any of the models against the training patients."
    )
    with controls.render_row():
        name = controls.render_select(
            "view.patient-model", "Model", list_explainable_models(workspace), width=220
        )
        view = controls.render_select(
            "view.patient-view", "Explanation", list(_VIEWS), None, widget=st.segmented_control
        )
    if view is None:
        st.caption("Choose an explanation to draw it.")
        return
    models = workspace.get_models([name])
    if not models:
        return
    explainers = Explainers.from_models(workspace, models, workspace.train)
    row = patient.X
    if patient.outcome.entry is not None:
        # Under delayed entry, the entry time is an explainer's last variable.
        row = row.assign(**{str(explainers.first.variables[-1]): patient.outcome.entry})
    _VIEWS[view](explainers, row)


def _render_ceteris_paribus(explainers: Explainers, patient: pd.DataFrame) -> None:
    st.caption(
        "This patient's prediction if one variable were different and the rest the same. "
        "It shows the model, not the effect of a treatment."
    )
    with controls.render_row():
        variable = explainers.render_variable_select(
            "patient-variable", "Variable", explainers.first.variables
        )
        output = explainers.render_output_select("patient-output")
        time = explainers.render_time_slider("patient-time", output)
    results = explainers.run_per_model(
        Explainer.ceteris_paribus, patient, [variable], output=output, progress_label="Varying the variable"
    )
    for label, profiles in results.items():
        profile = profiles[variable]
        context = explainers.make_download_context(model=label, output=output)
        left, right = st.columns(2, gap="large")
        with left:
            figure = plots.plot_profile_at({label: profile}, time, label=explainers.cohort.get_label)
            render_chart(figure, profile.to_frame, "ceteris-paribus", context=context | describe_time(time))
        if output != "risk":
            with right:
                figure = plots.plot_profile(profile, **explainers.labels)
                render_chart(figure, profile.to_frame, "ceteris-paribus-over-time", context=context)


def _render_survshap(explainers: Explainers, patient: pd.DataFrame) -> None:
    st.caption(
        "Each variable's contribution to the difference between this patient's prediction and the average. "
        "The contributions add up to that difference at every time."
    )
    with controls.render_row():
        output = explainers.render_output_select("patient-output")
        time = explainers.render_time_slider("patient-time", output)
    results = explainers.run_per_model(
        Explainer.survshap, patient, output=output, progress_label="SurvSHAP(t)"
    )
    for label, result in results.items():
        context = explainers.make_download_context(model=label, output=output)
        left, right = st.columns(2, gap="large")
        with left:
            figure = plots.plot_survshap_at(result, time, label=explainers.cohort.get_label)
            data = partial(_make_waterfall_frame, result)
            render_chart(figure, data, "survshap", context=context | describe_time(time))
        if output != "risk":
            with right:
                figure = plots.plot_survshap(result, **explainers.labels)
                render_chart(figure, result.to_frame, "survshap-over-time", context=context)
        render_caption(describe_survshap(result))


def _make_waterfall_frame(result: SurvShap) -> pd.DataFrame:
    """Return each variable's value and contribution at each time, with the background mean and the prediction."""
    variable_count, time_count = result.values.shape[1:]
    return result.to_frame().assign(
        level=result.patients.astype(object).iloc[0].to_numpy().repeat(time_count),
        background_mean=np.tile(result.baseline, variable_count),
        prediction=np.tile(result.predictions[0], variable_count),
    )


def _render_survlime(explainers: Explainers, patient: pd.DataFrame) -> None:
    if explainers.cohort.causes:
        st.info(
            "SurvLIME approximates a survival curve, and where events compete there is none for one cause."
        )
        return
    st.caption(
        "A Cox model fitted to approximate the model among similar patients. Orange bars raise this patient's hazard. "
        "Trust them as far as the two curves agree."
    )
    results = explainers.run_per_model(Explainer.survlime, patient, progress_label="SurvLIME")
    for label, result in results.items():
        context = explainers.make_download_context(model=label)
        left, right = st.columns(2, gap="large")
        with left:
            figure = plots.plot_survlime(result, label=explainers.cohort.get_label)
            render_chart(figure, result.to_frame, "survlime", context=context)
        with right:
            figure = plots.plot_survlime_curves(result, time_label=explainers.time_label)
            curves = result.curves().rename(columns={"model": "explained model"})
            render_chart(figure, curves, "survlime-curves", context=context)
        render_caption(" ".join([describe_fidelity(result), *result.notes]))


def _render_prototype_by_variable(explainers: Explainers, patient: pd.DataFrame) -> None:
    if not isinstance(explainers.first.model, YatSurvival):
        st.info("Only a Yat model is a sum over prototypes. Choose one to see this table.")
        return
    st.caption(
        "How much each variable raises (orange) or lowers (blue) the score through each prototype. "
        "Rows and columns add up to the same total."
    )
    results = explainers.run_per_model(
        Explainer.prototype_table, patient, progress_label="Decomposing the score"
    )
    for label, result in results.items():
        figure = plots.plot_prototype_table(result, label=explainers.cohort.get_label)
        context = explainers.make_download_context(model=label)
        render_chart(figure, result.to_frame, "prototype-by-variable", context=context)
        render_caption(describe_prototype_table(result))


_VIEWS = {
    "SurvSHAP(t)": _render_survshap,
    "Ceteris paribus": _render_ceteris_paribus,
    "SurvLIME": _render_survlime,
    "Prototype by variable": _render_prototype_by_variable,
}
