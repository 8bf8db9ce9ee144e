"""The results of a cohort's checks, and the loading of a user's cohort."""

from collections.abc import Hashable

import pandas as pd
import streamlit as st

from yatsurv_app.components.upload import render_cohort_uploader
from yatsurv_app.components.widgets import render_chart, render_table, set_download_context
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Session
from yatsurv_core.cohorts import Cohort, describe_cohort, estimate_group_curves, follow_up
from yatsurv_core.plots.curves import plot_kaplan_meier
from yatsurv_core.survival import KaplanMeier
from yatsurv_core.validation import make_subgroup_masks

# More columns than this are easier to read as a table.
_MAX_LISTED_COLUMNS = 10


def render_cohort_loader(session: Session) -> Cohort | None:
    """Render the upload form, a preview of the uploaded cohort and a button to select it. Return that cohort."""
    cohort = render_cohort_uploader("own")
    if cohort is None:
        return None
    if any(cohort is loaded for loaded in session.client.cohorts.values()):
        st.success("This cohort is loaded. Every page works on it while it is chosen in the sidebar.")
        return cohort
    set_download_context({"cohort name": cohort.name})
    summary = follow_up(cohort)
    left, right = st.columns(2, gap="large")
    with left:
        st.markdown(
            escape_markdown(f"{describe_cohort(cohort, summary)} There are {cohort.X.shape[1]:,} covariates.")
        )
        st.button("Use this cohort", type="primary", on_click=session.select_uploaded_cohort, args=(cohort,))
        render_findings(cohort, "preview")
    with right:
        figure = plot_kaplan_meier(
            {"All patients": summary.survival}, time_label=cohort.time_label, height=280
        )
        render_chart(figure, summary.to_frame, "preview-survival")
    return cohort


def estimate_subgroup_curves(cohort: Cohort, covariate: Hashable) -> dict[str, KaplanMeier]:
    return estimate_group_curves(cohort, make_subgroup_masks(cohort.X[covariate]))


def render_findings(cohort: Cohort, key: str) -> None:
    """Render the cohort's warnings, and its excluded rows and columns."""
    if not (cohort.warnings or cohort.excluded or cohort.dropped_rows):
        st.markdown("No row or column was left out, and there are no warnings.")
    if cohort.warnings:
        st.warning("\n\n".join(escape_markdown(warning) for warning in cohort.warnings))
    findings = [
        escape_markdown(f"{reason}: {count:,} {'rows' if count > 1 else 'row'} left out.")
        for reason, count in cohort.dropped_rows.items()
    ]
    needs_table = len(cohort.excluded) > _MAX_LISTED_COLUMNS
    if not needs_table:
        findings += [
            f"**{escape_markdown(name)}** is left out. {escape_markdown(reason)}"
            for name, reason in cohort.excluded.items()
        ]
    if findings:
        st.markdown("\n".join(f"- {finding}" for finding in findings))
    if needs_table:
        render_table(
            pd.DataFrame(cohort.excluded.items(), columns=["Column left out", "Why"]), f"{key}-left-out"
        )
    if not cohort.excluded:
        return
    st.caption(
        "The sidebar's “As published” restores the columns with known target leakage."
        if cohort.is_builtin
        else "“Keep as it is”, under “Columns, missing values and formats”, puts back what a check left out."
    )
