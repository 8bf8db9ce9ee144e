"""Bootstrap refits of the Yat model, which give the uncertainty bands of the Prototypes and Patient pages."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.widgets import render_caption, render_chart
from yatsurv_app.jobs import JobArgument
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace, edits
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.plots.sweeps import plot_stability
from yatsurv_core.prototypes import Stability, compute_prototype_hazard_ratios, compute_stability
from yatsurv_core.runtime import Progress
from yatsurv_core.validation import Refits, refit

# With 79 or 39 refits, the 2.5th percentile is exactly the second or the first order statistic.
REFIT_COUNT = 79
REDUCED_REFIT_COUNT = 39
# Elements of the training table, times the causes. Refitting takes about 20 s and 60 s at these two limits.
_MAX_FULL_REFIT_ELEMENTS = 250_000
MAX_AUTOMATIC_ELEMENTS = 1_000_000
# Longer than the pause between one user's clicks.
_DEBOUNCE_SECONDS = 3.0
# Bounds each pause, so that refits still finish on a busy server.
_MAX_PAUSE_SECONDS = 10.0
# Each refit encodes every variable again, which takes seconds for thousands of columns, even with few rows.
_MAX_FAST_COLUMNS = 200
# Any other teacher takes longer to fit than its surrogate does.
_FAST_TEACHERS = (None, "cox", "cox-spline", "weibull")


def render_bands_toggle(workspace: Workspace) -> Refits | None:
    """Render the toggle for the bands, and return the refits once ready. It defaults to off if they are slow."""
    source = _find_refit_source(workspace.first_cause_workspace or workspace)
    if source is None:
        return None
    model, train = source
    element_count = train.X.size * train.outcome.causes
    is_fast = (
        model.teacher in _FAST_TEACHERS
        and model.recipe == "default"
        and train.X.shape[1] <= _MAX_FAST_COLUMNS
    )
    refit_count = (
        REFIT_COUNT if is_fast and element_count <= _MAX_FULL_REFIT_ELEMENTS else REDUCED_REFIT_COUNT
    )
    help_text = (
        f"The whole fit is repeated on {refit_count} bootstrap samples of the training patients, in the background. "
        "Each refit has prototypes of its own, so edits cannot be repeated: a band is that of the unedited model."
    )
    is_automatic = is_fast and element_count <= MAX_AUTOMATIC_ELEMENTS
    if not controls.render_toggle("cohort.bands", "95% bands", is_automatic, help=help_text):
        return None
    refits = workspace.run(
        _refit_between_edits,
        model,
        train,
        refit_count,
        progress=JobArgument.PROGRESS,
        sleep=JobArgument.SLEEP,
        progress_label="Refitting for the bands",
        is_long=True,
    )
    return refits and workspace.run_sync(refits.for_cause, workspace.cause)


def _find_refit_source(workspace: Workspace) -> tuple[YatSurvival, Cohort] | None:
    """Return the model to refit and its training cohort. If it cannot be refitted, render the reason instead."""
    model = workspace.require_yat_model(edited=False)
    name = workspace.yat_name
    if name in workspace.user_models:
        return _find_user_model_refit_source(workspace, model)
    teacher = workspace.user_models.get(workspace.get_teacher_name(name) or "")
    if teacher is None:
        return model, workspace.train
    can_refit_teacher = not teacher.is_fixed and (
        teacher.is_fitted_by_app
        or workspace.run_sync(teacher.predictor.classify_overlap, workspace.train) == "all"
    )
    if not can_refit_teacher:
        render_caption(
            f"This twin has no bands: they would leave out the uncertainty of {teacher.label}, which cannot be "
            "trained again on the same patients. An estimator can be, if show() is given it unfitted, with test=."
        )
        return None
    # The displayed surrogate was distilled from the fitted teacher. This one retrains the teacher in every refit.
    surrogate = workspace.fit_model(workspace.make_fit_task(name))
    return surrogate and (surrogate, workspace.train)


def _find_user_model_refit_source(
    workspace: Workspace, model: YatSurvival
) -> tuple[YatSurvival, Cohort] | None:
    if model.teacher:
        render_caption("This twin has no bands, because its teacher cannot be trained again here.")
        return None
    predictor = workspace.user_models[workspace.yat_name].predictor
    for cohort in (workspace.train, workspace.cohort):
        if workspace.run_sync(predictor.compute_digest, cohort) == model.training_.digest:
            return model, cohort
    render_caption("This model has no bands, since they need exactly the patients that it was trained on.")
    return None


def _refit_between_edits(
    model: YatSurvival, train: Cohort, refit_count: int, progress: Progress, sleep: Callable[[float], None]
) -> Refits:
    """Refit ``model``, pausing while a user edits. A fit competes for the GIL, and would double an edit's latency."""

    def report_and_pause(done: int, total: int) -> None:
        progress(done, total)
        deadline = time.monotonic() + _MAX_PAUSE_SECONDS
        while (seconds := min(edits.last_edit_time + _DEBOUNCE_SECONDS, deadline) - time.monotonic()) > 0:
            sleep(seconds)

    return refit(model, train, refit_count, progress=report_and_pause)


def compute_hazard_ratio_bands(model: YatSurvival, refits: Refits) -> pd.DataFrame:
    """Return the hazard ratio of a patient with each prototype's values, and its interval over ``refits``."""
    low, high = refits.hazard_ratio_interval(model.prototypes_)
    return pd.DataFrame({"hazard_ratio": compute_prototype_hazard_ratios(model), "low": low, "high": high})


def render_stability(workspace: Workspace, refits: Refits | None) -> None:
    if refits is None:
        st.caption("This needs the refits behind the 95% bands. See under the table of prototypes.")
        return
    model = workspace.require_yat_model(edited=False)
    stability = workspace.run(_compute_refit_stability, model, refits, progress_label="Matching prototypes")
    if not stability:
        return
    st.markdown(escape_markdown(stability.verdict()))
    st.caption(
        "A dot is one refit to resampled patients. Prototypes are matched by the patients nearest to them, and "
        "one below the line is one of several ways to cover its patients."
    )
    context = workspace.describe_model(workspace.yat_name, edited=False) | {"refits": len(refits.models)}
    render_chart(plot_stability(stability), stability.to_frame, "stability", context=context)


def _compute_refit_stability(model: YatSurvival, refits: Refits) -> Stability:
    return compute_stability(model, list(refits.models.values()), refits.cohort.X)


def compute_patient_band(refits: Refits, patient: Cohort, times: list[float]) -> np.ndarray:
    """Return the lower and upper bounds of the incidence at ``times`` since entry, with shape (2, times)."""
    return np.vstack(refits.incidence_interval(patient.X, times, entry=patient.outcome.entry))
