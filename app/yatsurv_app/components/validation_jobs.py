"""The Validate page's background jobs: apparent performance, then refits, corrected metrics and instability."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from yatsurv_app.components.development import render_refit_controls
from yatsurv_app.jobs import JobArgument
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.predictors import Predictor
from yatsurv_core.validation import (
    Refits,
    Validation,
    describe_refit_shortfall,
    describe_training_mismatch,
    ensure_bootstrap_refits,
    has_bands,
    resolve_refits,
)
from yatsurv_core.validation.validate import validate


@dataclass(frozen=True)
class ValidationState:
    """The results that are available so far.

    Attributes
    ----------
    results : list of Validation
        One for each finished horizon, the main horizon first.
    is_complete : bool
        Whether every job has finished, so that a report would be final.
    bootstrap_refits : Refits or None
        The refits from which instability is computed.
    """

    results: list[Validation]
    is_complete: bool
    bootstrap_refits: Refits | None = None


def run_validation_jobs(
    workspace: Workspace, predictor: Predictor, cohort: Cohort, horizons: list[float], options: dict[str, Any]
) -> ValidationState:
    """Validate ``predictor`` at ``horizons``, passing ``options`` to ``validate``.

    If ``cohort`` trained the model, also render the refit controls and correct for optimism. The apparent result
    is returned until the corrected one is ready.
    """
    run_validate = partial(
        workspace.run, validate, predictor, cohort, progress=JobArgument.PROGRESS, **options
    )
    run_uncorrected = partial(run_validate, progress_label="Resampling, percent done")
    result = run_uncorrected(horizons[0])
    if result is None:
        return ValidationState([], is_complete=False)
    is_development = predictor.provenance is not None and result.overlap in ("all", "baseline")
    reason = (
        _describe_correction_obstacle(workspace, predictor, cohort, horizons[0]) if is_development else ""
    )
    if reason:
        st.caption(reason)
    if reason or not is_development:
        results = [result, *filter(None, map(run_uncorrected, horizons[1:]))]
        return ValidationState(results, is_complete=len(results) == len(horizons))

    method, refit_count = render_refit_controls(cohort, updates_only=result.overlap == "baseline")
    run_long = partial(workspace.run, progress=JobArgument.PROGRESS, is_long=True)
    refits = run_long(resolve_refits, predictor, cohort, method, refit_count, 0, progress_label="Refitting")
    run_corrected = partial(run_validate, internal=refits, n_refits=refit_count, progress_label="Correcting")
    corrected = run_corrected(horizons[0]) if refits else None
    if refits is None or corrected is None:
        return ValidationState([result], is_complete=False)
    needs_bootstrap = has_bands(refits, refit_count)
    bootstrap_refits = None
    if needs_bootstrap:
        bootstrap_refits = run_long(
            ensure_bootstrap_refits,
            predictor,
            refits,
            refit_count,
            progress_label="Refitting for instability",
        )
    results = [corrected, *filter(None, map(run_corrected, horizons[1:]))]
    is_complete = len(results) == len(horizons) and (bootstrap_refits is not None or not needs_bootstrap)
    return ValidationState(results, is_complete, bootstrap_refits)


def _describe_correction_obstacle(
    workspace: Workspace, predictor: Predictor, cohort: Cohort, horizon: float
) -> str:
    """Return why the metrics cannot be corrected for optimism, or "" if they can."""
    if mismatch := workspace.run_sync(describe_training_mismatch, predictor, cohort):
        return f"{mismatch}, so refits would not repeat it, and its figures are not corrected."
    if shortfall := describe_refit_shortfall(cohort, horizon):
        return f"{shortfall} The figures are not corrected."
    return ""
