"""Export a fitted model as an offline HTML risk calculator."""

import base64
import hashlib
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from yatsurv_core.cohorts import UNITS_PER_YEAR, make_unit_key
from yatsurv_core.exceptions import InputError
from yatsurv_core.models import SurvivalModel, get_model_label, get_model_name, get_software_versions
from yatsurv_core.runtime import make_html_kind
from yatsurv_core.survival import ENTRY, check_times

from .calculator_data import (
    describe_edits,
    describe_omitted_variables,
    find_input_variables,
    get_cause_models,
    serialize_cause,
    serialize_field,
    serialize_incidence_steps,
)
from .templates import render_template

CALCULATOR = make_html_kind("calculator")
# With more fields, typing errors become likely.
MAX_VARIABLES = 60
# More would not fit the width of a phone.
MAX_HORIZONS = 6

_SUPPORTED_MODELS = ("yat", "cox", "cox-spline", "coxnet", "weibull")
# In dependency order: they are concatenated into one script.
_SCRIPT_NAMES = ("calculator_model.js", "calculator_display.js", "calculator_page.js")
_DEFAULT_HORIZON_YEARS = np.array([1.0, 3.0, 5.0, 10.0])
# Few patients are at risk in the last fifth of the follow-up, so no default horizon lies there.
_MAX_DEFAULT_HORIZON_FRACTION = 0.8


def calculator(
    model: SurvivalModel,
    horizons: ArrayLike | None = None,
    *,
    title: str = "Risk calculator",
    event_name: str = "",
    time_unit: str = "",
    include_patient_rows: bool = False,
) -> str:
    """Render an HTML page that predicts the curve and risks of a patient entered in a form.

    The page opens offline and makes no network request.

    Parameters
    ----------
    model : fitted Yat, Cox, spline Cox, Coxnet or Weibull model
        At most 60 of its variables may have an effect. ``with_provenance`` gives it labels and a time unit.
    horizons : number or array-like, optional
        Up to six, in the model's time unit, counted from the time that the patient has already survived.
        By default, round times within the training follow-up.
    title : str
        The page's heading.
    event_name : str
        The page's name for the event of interest, such as ``"recurrence"``.
    time_unit : str
        The time unit, such as ``"years"``, for a model that has no record of it. Times are not converted.
    include_patient_rows : bool
        As in ``save``: confirm that the page may contain the patient at whom a prototype was added.

    Returns
    -------
    str
        The page. Write it as UTF-8.
    """
    _check_model(model, include_patient_rows)
    variables = find_input_variables(model)
    if len(variables) > MAX_VARIABLES:
        raise InputError(
            f"This model uses {len(variables):,} variables, and a calculator has at most {MAX_VARIABLES} fields. "
            "Fit a model on fewer variables, or apply this one to a table with `yatsurv predict`."
        )
    provenance = model.provenance_
    unit = provenance.time_unit or time_unit
    if time_unit and make_unit_key(time_unit) != make_unit_key(unit):
        raise InputError(f"This model's time is in {unit}, not {time_unit}. Omit time_unit (--time-unit).")
    cause_models = get_cause_models(model)
    names = {
        cause: provenance.causes[cause - 1] if provenance.causes else "the event" for cause in cause_models
    }
    names[1] = event_name or names[1]
    data = {
        "fields": [serialize_field(model, variable) for variable in variables],
        "causes": [
            {"name": names[cause], **serialize_cause(cause_model, variables)}
            for cause, cause_model in cause_models.items()
        ],
        "steps": serialize_incidence_steps(model),
        "horizons": _resolve_horizons(model, horizons, unit),
        "unit": unit,
        "lateEntry": ENTRY in provenance.design,
    }
    script = "".join(map(_read_resource, _SCRIPT_NAMES))
    return render_template(
        "calculator.html",
        data=data,
        title=title,
        model=model,
        model_label=get_model_label(model),
        omitted=describe_omitted_variables(model, variables),
        edits={names[cause]: describe_edits(cause_model) for cause, cause_model in cause_models.items()},
        version=get_software_versions()["yatsurv"],
        style=_read_resource("calculator.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _check_model(model: SurvivalModel, include_patient_rows: bool) -> None:
    if get_model_name(model) not in _SUPPORTED_MODELS:
        label = get_model_label(model) if isinstance(model, SurvivalModel) else type(model).__name__
        raise InputError(
            f"There is no calculator for a {label} model, because the page contains only formulas "
            "that a reader can check. Fit a Yat, Cox, spline Cox, Coxnet or Weibull model."
        )
    check_is_fitted(model, "training_")
    if model._unavailable_reason:
        raise InputError(model._unavailable_reason)
    if model.holds_patient_rows and not include_patient_rows:
        raise InputError(
            f"{model._patient_rows_reason}, so the calculator would show them to every reader. "
            "Undo that edit, or confirm with --include-patient-rows or include_patient_rows=True."
        )


def _resolve_horizons(model: SurvivalModel, horizons: ArrayLike | None, unit: str) -> list[float]:
    """Return the validated ``horizons``, sorted and distinct, or the defaults if it is None."""
    # With age as the time scale, follow-up starts long after 0.
    start = model.steps_[1] if ENTRY in model.provenance_.design else 0.0
    span = float(model.unique_times_[-1] - start)
    if horizons is None:
        return _choose_default_horizons(span, unit, has_delayed_entry=bool(start))
    times = np.unique(check_times(horizons, "horizons"))
    if not 0 < len(times) <= MAX_HORIZONS or times[0] == 0:
        raise InputError(f"Give from 1 to {MAX_HORIZONS} horizons, each above 0, not {times.tolist()}.")
    if times[-1] > span:
        raise InputError(
            f"The horizon {times[-1]:.10g} is longer than the model's follow-up, which spans {span:.6g} "
            f"{unit or 'in the time unit of the data'}. Choose a shorter one."
        )
    return times.tolist()


def _choose_default_horizons(span: float, unit: str, *, has_delayed_entry: bool) -> list[float]:
    """Return up to three whole numbers of years within ``span``, or else round fractions of it."""
    candidates = UNITS_PER_YEAR.get(make_unit_key(unit), np.inf) * _DEFAULT_HORIZON_YEARS
    candidates = candidates[candidates <= _MAX_DEFAULT_HORIZON_FRACTION * span]
    if len(candidates):
        return candidates[-3:].tolist()
    # Under delayed entry each patient is followed for only part of the span.
    divisors = (40, 16, 8) if has_delayed_entry else (8, 4, 2)
    return sorted({float(f"{span / divisor:.1g}") for divisor in divisors})


def _read_resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
