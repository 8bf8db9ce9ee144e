"""``validate``: evaluate a fitted model on a cohort at one horizon."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from yatsurv_core.arguments import check_count
from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import get_default_resample_count
from yatsurv_core.models import SurvivalModel
from yatsurv_core.models.predictors import Overlap, get_prediction_column
from yatsurv_core.notes import Note
from yatsurv_core.preprocessing import DisclosureControl, pool_private_levels
from yatsurv_core.runtime import Progress, ignore_progress
from yatsurv_core.survival import Forecast, Outcome

from .checks import describe_refit_shortfall, get_time_unit, prepare_predictor
from .comparators import fit_cox_comparator, prepare_comparators
from .curves import make_calibration_curve, make_decision_curve
from .forecasts import ForecastSet
from .refits import Refits
from .resampling import prepare_refit_source, resolve_refits
from .result import REPORTED_METRICS, InternalValidation, Validation
from .scoring import ValidationScorer
from .subgroups import choose_subgroups, make_subgroup_masks, read_subgroup_column
from .warnings import (
    OVERLAP_NOTES,
    describe_changed_event,
    find_model_ph_violations,
    has_unrepeated_edits,
    make_cohort_warnings,
    make_refit_warnings,
)


def validate(
    model: Any,
    cohort: Cohort,
    horizon: float,
    *,
    internal: str | bool | Refits | None = None,
    n_refits: int = 200,
    threshold: float | None = None,
    subgroups: Iterable[Hashable] | None = None,
    rivals: Mapping[str, Any] | None = None,
    refit_cox: bool = False,
    n_bootstrap: int | None = None,
    same_time_unit: bool = False,
    same_units: bool = False,
    random_state: int = 0,
    progress: Progress = ignore_progress,
) -> Validation:
    """Estimate discrimination, calibration and net benefit at ``horizon``, each with a 95% bootstrap interval.

    Parameters
    ----------
    model : any fitted model, a function or predictions
        Predictions are a probability of the event by the horizon for each patient, or a score: an array, a Series
        indexed by id, the name of a column, or the result of ``read_predictions``. A model with no curves, like a
        score, gets only the rank metrics.
    cohort : Cohort
        Held-out or external patients. The training patients are recognised, and labelled as apparent. Where
        events compete, the cohort's event of interest is scored, with the model's cause of the same name.
    horizon : float
        In the data's time unit, and no later than the end of either cohort's follow-up.
    internal : {"auto", "bootstrap", "folds", "clusters"} or Refits, optional
        For a model trained or updated on these same patients, or not yet fitted: repeat the whole procedure, and
        report corrected ``metrics``. ``"auto"`` selects a method that is approximately unbiased for the model.
    n_refits : int
        The number of refits for ``internal``, as in ``refit``.
    threshold : float between 0 and 1, optional
        Adds the net benefit at this risk to ``metrics``. The decision curve is computed either way.
    subgroups : columns of ``cohort.X``, optional
        By default two: age and sex if there are such columns.
    rivals : mapping of name -> model, optional
        Comparators, of any kind that ``model`` may be. They are scored on the same patients and resamples, for
        paired differences.
    refit_cox : bool
        Adds as a comparator a Cox model on the same covariates, cross-validated within this cohort. Under
        ``internal`` it is corrected in the same way as the model, and omitted if the model is itself Cox.
    n_bootstrap : int, optional
        Resamples for the intervals: by default 1,000, or 200 above 50,000 patients.
    same_time_unit, same_units : bool
        Confirm that the times, or the covariates, are in the model's units although they look different.
    random_state : int
        Seeds the resamples and the samples for refits.
    progress : function of (done, total)
        Called for each refit, and then for each percent of the scoring.

    Returns
    -------
    Validation
    """
    scorer = _make_scorer(cohort, n_bootstrap, threshold, random_state, progress)
    prepare = partial(
        prepare_predictor,
        cohort=cohort,
        horizon=horizon,
        same_time_unit=same_time_unit,
        same_units=same_units,
    )
    may_be_unfitted = internal and not isinstance(internal, Refits)
    predictor = prepare(prepare_refit_source(model, cohort)[1] if may_be_unfitted else model)
    rivals = rivals or {}
    comparators = prepare_comparators(rivals, predictor.label, prepare)
    subgroup_columns = choose_subgroups(cohort, subgroups)
    overlap = predictor.classify_overlap(cohort)
    # Corrected in two different ways, the models would differ by the methods' bias.
    corrects_cox = refit_cox and internal and overlap == "all" and predictor.provenance
    if corrects_cox:
        comparators = fit_cox_comparator(predictor, cohort) | comparators

    forecast_set = ForecastSet(predictor, comparators, cohort, float(horizon))
    refits = None
    if internal:
        if shortfall := describe_refit_shortfall(cohort, float(horizon)):
            raise InputError(f"{shortfall} Use more patients or a later horizon, or validate without refits.")
        refits = resolve_refits(model, cohort, internal, n_refits, random_state, progress)
        forecast_set.correct_optimism(refits, scorer.thresholds, progress)
    if refit_cox and not corrects_cox:
        forecast_set.add_cross_validated_cox(
            predictor.feature_names or _list_covariates(cohort, [model, *rivals.values()]),
            is_model_apparent=not internal and overlap not in ("none", "unknown"),
        )

    result = _score_forecast_set(forecast_set, refits, scorer, subgroup_columns, overlap)
    notes = [*(make_refit_warnings(refits) if refits else OVERLAP_NOTES[overlap]), *result.notes]
    if isinstance(model, SurvivalModel) and not internal:
        notes += describe_changed_event(model, cohort)
    notes += [
        Note("caution", f"Left out, since {reason}: {count:,} of {len(cohort):,} patients.")
        for reason, count in result.left_out.items()
    ]
    progress(100, 100)
    return replace(result, notes=tuple(notes))


def _make_scorer(
    cohort: Cohort, n_bootstrap: int | None, threshold: float | None, random_state: int, progress: Progress
) -> ValidationScorer:
    """Check these arguments of ``validate``, and return a scorer that applies them."""
    if not isinstance(cohort, Cohort):
        raise InputError(f"validate needs a Cohort, not a {type(cohort).__name__}. See read_cohort.")
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"The threshold is a risk between 0 and 1, such as 0.2, not {threshold!r}.")
    if n_bootstrap is None:
        n_bootstrap = get_default_resample_count(len(cohort))
    check_count("n_bootstrap", n_bootstrap, minimum=0)
    return ValidationScorer(int(n_bootstrap), threshold, random_state, progress)


def _list_covariates(cohort: Cohort, models: list[Any]) -> list[Hashable]:
    """Return the columns of ``cohort`` that hold none of the predictions of ``models``."""
    prediction_columns = [get_prediction_column(model) for model in models]
    return [column for column in cohort.X if column not in prediction_columns]


def _score_forecast_set(
    forecast_set: ForecastSet,
    refits: Refits | None,
    scorer: ValidationScorer,
    subgroup_columns: list[Hashable],
    overlap: Overlap,
) -> Validation:
    """Score the patients who have every prediction. The notes concern those patients and the comparators."""
    predictor = forecast_set.predictor
    horizon = forecast_set.horizon
    selection = forecast_set.select_patients()
    cohort = selection.cohort
    forecast = selection.forecasts[predictor.label]
    outcome = cohort.outcome.align_to_horizons(horizon)

    scorer.set_workload(len(cohort), pass_count=1 + len(subgroup_columns) + (refits is not None))
    metrics = [*REPORTED_METRICS, "observed", "calibration_curve", "net_benefit"]
    scores = scorer.score_forecasts(outcome, selection.forecasts, metrics)
    for name, correction in forecast_set.corrections.items():
        scores = correction.apply_to_scores(scores, name)
    comparison = scorer.compare_models(scores, predictor.label)
    internal = _summarise_refits(refits, forecast_set, scorer, outcome, forecast) if refits else None

    subgroups = []
    for column in subgroup_columns:
        values = read_subgroup_column(predictor, cohort, column)
        masks = make_subgroup_masks(pool_private_levels(values, DisclosureControl.from_outcome(outcome)))
        subgroups += scorer.score_groups(cohort.get_label(column), masks, outcome, forecast)

    calibration = None
    decision = None
    if not forecast.unavailable_reason:
        calibration = make_calibration_curve(scores, predictor.label, forecast, outcome)
        decision = make_decision_curve(scores, predictor.label, selection.forecasts, scorer.thresholds)
    cohort_warnings = make_cohort_warnings(predictor, forecast_set.comparators.values(), cohort, horizon)
    return Validation(
        model=predictor.label,
        cohort=cohort.name,
        horizon=horizon,
        time_unit=get_time_unit(predictor, cohort),
        threshold=None if scorer.threshold is None else float(scorer.threshold),
        patients=len(cohort),
        events=int(outcome.censor_at(horizon).event.sum()),
        lost=int(((outcome.cause == 0) & (outcome.time < horizon)).sum()),
        competing=int((outcome.censor_at(horizon).cause > 1).sum()),
        beyond_reach=selection.late_count,
        before_start=selection.early_count,
        design=cohort.outcome.design,
        causes=cohort.causes,
        observed=scores.estimate(predictor.label, "observed").value,
        expected=float(outcome.compute_mean(forecast.event_risk()[:, 0])),
        overlap=overlap,
        internal=internal,
        digest=predictor.compute_digest(forecast_set.cohort),
        n_bootstrap=scorer.n_bootstrap,
        metrics=comparison.metrics,
        calibration=calibration,
        decision=decision,
        subgroups=tuple(subgroups),
        rivals=comparison.comparators,
        drifting=find_model_ph_violations(predictor, forecast_set.cohort, forecast_set.apparent),
        notes=(*cohort_warnings, *forecast_set.make_warnings()),
    )


def _summarise_refits(
    refits: Refits, forecast_set: ForecastSet, scorer: ValidationScorer, outcome: Outcome, forecast: Forecast
) -> InternalValidation:
    """Score the apparent forecast of all patients, and the out-of-sample ``forecast`` within any left-out centres."""
    labels = outcome.clusters if refits.method == "clusters" else ()
    masks = {label: np.asarray(outcome.cluster) == code for code, label in enumerate(labels)}
    centres = scorer.score_groups("Centre", masks, outcome, forecast)
    name = forecast_set.predictor.label
    apparent_scores = scorer.score_forecasts(
        forecast_set.cohort.outcome.to_time_since_entry(),
        {name: forecast_set.apparent},
        scorer.reported_metrics,
    )
    return InternalValidation(
        method=refits.method,
        refits=len(refits.models),
        updates_only=refits.updates_only,
        apparent=scorer.compare_models(apparent_scores, name).metrics,
        centres=tuple(centres),
        unedited=refits.method != "bootstrap" and has_unrepeated_edits(refits),
    )
