"""The sidebar, where every page selects the cohort, the split and the Yat model."""

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.widgets import render_caption, render_page_link
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Session, Workspace
from yatsurv_core.cohorts import Cohort, format_design, swap_causes
from yatsurv_core.trial import N_SPLITS


def render_cohort_select(session: Session) -> None:
    with st.sidebar:
        controls.render_select("cohort", "Cohort", session.cohort_titles, session.default_cohort)
        _render_upload_link(session)
        if session.cohort not in session.user_cohorts:
            help_text = (
                "The published comparison's columns, with any target leakage, and its versions of the models."
            )
            controls.render_toggle("published", "As published", help=help_text)
    with st.container(key="without-sidebar", horizontal=True, vertical_alignment="center"):
        st.caption(escape_markdown(session.cohort_titles[session.cohort]), width="content")
        _render_upload_link(session)


def _render_upload_link(session: Session) -> None:
    if not session.user_cohorts:
        render_page_link("cohort", "Use my own data", icon=":material/upload:")


def render_workspace_sidebar(workspace: Workspace) -> None:
    with st.sidebar:
        if workspace.cohort.causes:
            _render_cause_select(workspace)
        _render_split_select(workspace)
        _render_yat_select(workspace)
        _render_cohort_summary(workspace.cohort)
        st.caption("A research tool, not a clinical one.")


def _render_cause_select(workspace: Workspace) -> None:
    causes = workspace.cohort.causes
    if workspace.cause > 1:
        causes = swap_causes(causes, workspace.cause)
    help_text = "Every probability is of this event happening first. The others compete with it."
    controls.render_select("cause", "Event of interest", dict(enumerate(causes, start=1)), help=help_text)


def _render_split_select(workspace: Workspace) -> None:
    if workspace.user_split:
        st.caption(
            f"Models are evaluated on the {len(workspace.test):,} patients given as test, and built-in models are "
            f"trained on the other {len(workspace.train):,}. Trial and Sweeps make their own splits of all patients."
        )
    else:
        help_text = (
            "Each split holds out a different 30% of patients. The Trial and Sweeps pages use all six."
        )
        controls.render_select("split", "Split", range(N_SPLITS), help=help_text)


def _render_yat_select(workspace: Workspace) -> None:
    if len(workspace.yat_names) > 1:
        labels = workspace.get_labels(workspace.yat_names, edited=False)
        controls.render_select("yat", "Yat model to explore and edit", labels)
    locality = workspace.session.locality
    if locality and not workspace.cohort.as_published:
        st.caption(f"The Yat model has locality {locality:g}, set on the Prototypes page.")
    if teacher := workspace.get_teacher_name("yat"):
        render_caption(
            f"The Yat model is a twin of {workspace.get_label(teacher)}, set on the Prototypes page."
        )


def _render_cohort_summary(cohort: Cohort) -> None:
    counts = f"{len(cohort):,} patients, {cohort.event.sum():,} events, {cohort.X.shape[1]} covariates."
    st.caption(escape_markdown(f"{counts} {cohort.description}"), help=escape_markdown(cohort.credit) or None)
    if design := format_design(cohort.outcome.design, cohort.causes, cohort.outcome.stratified_by):
        render_caption(f"Design: {design}.")
    if cohort.as_published:
        for warning in cohort.warnings:
            st.warning(escape_markdown(warning))
    if cohort.ignores_competing_event:
        st.warning("All probabilities ignore the competing event, which is treated as censoring.")
