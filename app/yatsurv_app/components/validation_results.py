"""The Validate page's tables and charts."""

from dataclasses import replace

import numpy as np
import streamlit as st

from yatsurv_app.components.widgets import DownloadContext, render_chart, render_section, render_table
from yatsurv_core.plots.validation import plot_calibration_curve, plot_decision_curve, plot_subgroups
from yatsurv_core.validation import Validation, summary


def render_metrics_table(result: Validation, context: DownloadContext) -> None:
    metrics = summary.make_metrics_table(result)
    # A phone shows two columns, and the second must be the value to report.
    column_order = ["Measure", metrics.columns[-2]]
    if result.internal:
        column_order.append("Apparent")
    column_order.append(metrics.columns[-1])
    render_table(
        metrics,
        "measures",
        data=result.to_frame,
        context=context,
        height="content",
        column_order=column_order,
    )
    if result.internal:
        st.caption(
            "Report the corrected figures. The curves and subgroups use only refits that never saw the patient."
        )


def render_horizons_table(results: list[Validation], context: DownloadContext) -> None:
    if len(results) > 1:
        render_section("By horizon", "The report has each one's curves too.")
        render_table(summary.make_horizons_table(results), "horizons", context=context, height="content")


def render_validation_curves(result: Validation, context: DownloadContext) -> None:
    """Render the calibration curve and the decision curve, if the model predicts probabilities."""
    if not (result.calibration and result.decision):
        return
    left, right = st.columns(2, gap="large")
    with left:
        render_section("Calibration", "Above the diagonal, the model's risks are too low.")
        render_chart(
            plot_calibration_curve(result), result.calibration.to_frame, "calibration-curve", context=context
        )
    with right:
        render_section("Decision curve", "The model helps where its net benefit lies above both grey lines.")
        render_chart(plot_decision_curve(result), result.decision.to_frame, "decision-curve", context=context)
        if np.isnan(result.decision.model.value).any():
            st.caption("The curve breaks where none of those treated is followed to the horizon.")


def render_centre_results(result: Validation, context: DownloadContext) -> None:
    if result.internal and result.internal.centres:
        render_section(
            "Centres",
            "Each centre is evaluated with a model trained or updated on the others, unless it is too small.",
        )
        by_centre = replace(result, subgroups=result.internal.centres, internal=None)
        render_chart(plot_subgroups(by_centre), by_centre.to_subgroup_frame, "centres", context=context)


def render_subgroup_results(result: Validation, context: DownloadContext) -> None:
    if result.subgroups:
        render_section(
            "Subgroups", "Dashed lines mark chance for concordance, and the ideal for the other two."
        )
        render_chart(plot_subgroups(result), result.to_subgroup_frame, "subgroups", context=context)


def render_comparison_table(result: Validation, context: DownloadContext) -> None:
    if result.rivals:
        render_section(
            "Comparison", f"Differences are {result.model} minus the comparator, paired on the same patients."
        )
        render_table(summary.make_comparison_table(result), "comparison", context=context, height="content")
