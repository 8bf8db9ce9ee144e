"""The validation report. It contains counts, summaries and fitted curves, and no patient's row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from yatsurv_core.cohorts import Cohort, format_curve_caption
from yatsurv_core.exceptions import InputError
from yatsurv_core.inference.sample_size import sample_size
from yatsurv_core.models import get_current_date
from yatsurv_core.models.predictors import can_refit, make_predictor
from yatsurv_core.plots.curves import plot_kaplan_meier
from yatsurv_core.plots.html import get_plotly_script, render_figure_html
from yatsurv_core.plots.instability import plot_instability
from yatsurv_core.plots.validation import plot_calibration_curve, plot_decision_curve, plot_subgroups
from yatsurv_core.survival import kaplan_meier
from yatsurv_core.validation import (
    REFITTED_COX,
    Instability,
    Refits,
    Validation,
    describe_validation,
    make_comparison_table,
    make_horizons_table,
    make_metrics_table,
    prepare_refit_source,
)

from . import tables
from .templates import render_template
from .tripod import make_tripod_checklist

# The printable width of A4.
_FIGURE_PIXELS = 680


def validation_report(
    result: Validation | Sequence[Validation],
    model: Any,
    cohort: Cohort,
    *,
    set_aside: int = 0,
    refits: Refits | None = None,
) -> str:
    """Render a validation as one HTML page that opens offline and prints on A4 or Letter.

    Parameters
    ----------
    result : Validation, or one for each of several horizons
        The first is reported in full, and the others by their metrics and curves.
    model, cohort
        The arguments that were passed to ``validate``.
    set_aside : int
        If ``cohort`` is held out, the number of patients from the same source that were used for training.
    refits : Refits, optional
        Bootstrap refits, from ``refit``, which add a section on the instability of the predictions.

    Returns
    -------
    str
        The page. Write it as UTF-8.
    """
    results = [result] if isinstance(result, Validation) else list(result)
    primary, *secondary = results
    if primary.internal and can_refit(model):
        model = prepare_refit_source(model, cohort)[1]
    predictor = make_predictor(model, cohort.X, horizon=primary.horizon).match_causes(cohort)
    if {validation.digest for validation in results} != {predictor.compute_digest(cohort)}:
        raise InputError(
            "result comes from another model or cohort. Pass the model and cohort given to validate."
        )

    by_centre = replace(primary, subgroups=primary.internal.centres if primary.internal else ())
    instability = None
    if refits:
        refits.check_origin(predictor, cohort)
        instability = refits.instability(primary.horizon)
    is_development = primary.overlap == "all" or bool(primary.internal and not primary.internal.updates_only)
    size = None
    if is_development:
        size = sample_size(replace(cohort, X=predictor.select_covariates(cohort.X)), horizon=primary.horizon)
    updates = predictor.provenance.updates if predictor.provenance else ()
    digests = {"These patients": primary.digest}
    if predictor.training:
        digests["Training patients"] = predictor.training.digest
    return render_template(
        "validation.html",
        result=primary,
        predictor=predictor,
        cohort=cohort,
        date=get_current_date(),
        summary=describe_validation(primary),
        secondary_summaries={
            validation.horizon_text: describe_validation(validation) for validation in secondary
        },
        instability_summary=instability.verdict(primary.threshold) if instability else "",
        curve_caption=format_curve_caption(cohort),
        refitted_cox_name=REFITTED_COX,
        sample_size=size,
        updates=updates,
        digests=digests,
        model_description=tables.describe_model(predictor),
        edits=tables.describe_all_edits(predictor),
        flow=tables.make_patient_flow_table(primary, cohort, set_aside),
        characteristics=tables.make_characteristics_table(predictor, cohort),
        metrics=make_metrics_table(primary),
        comparison=make_comparison_table(primary),
        horizons=make_horizons_table(results),
        centres=tables.make_compact_subgroup_table(by_centre),
        subgroups=tables.make_compact_subgroup_table(primary),
        net_benefit=tables.make_net_benefit_table(primary),
        prototypes=tables.make_prototype_table(predictor, cohort),
        coefficients=tables.make_coefficient_table(predictor),
        tripod=make_tripod_checklist(primary, is_development=is_development, is_updated=bool(updates)),
        versions=tables.make_version_table(predictor),
        figures=_render_figures(results, cohort, by_centre, instability),
        script=get_plotly_script(),
    )


def _render_figures(
    results: list[Validation], cohort: Cohort, by_centre: Validation, instability: Instability | None
) -> dict[str, str]:
    """Return the HTML of each figure, by its name in the template."""
    primary = results[0]
    observed = {"All patients": kaplan_meier(cohort.outcome)}
    survival_figure = plot_kaplan_meier(observed, time_label=cohort.time_label, height=260)
    figures = {
        "survival": survival_figure.update_layout(showlegend=False),
        "subgroups": plot_subgroups(primary),
    }
    if primary.calibration:
        for index, result in enumerate(results):
            suffix = str(index) if index else ""
            figures[f"calibration{suffix}"] = plot_calibration_curve(result).update_layout(height=370)
            figures[f"decision{suffix}"] = plot_decision_curve(result).update_layout(height=320)
    if by_centre.subgroups:
        figures["centres"] = plot_subgroups(by_centre)
    if instability:
        figures["instability"] = plot_instability(instability, primary.threshold, when=primary.horizon_text)
    return {
        name: render_figure_html(figure, f"{name}-plot", _FIGURE_PIXELS) for name, figure in figures.items()
    }
