"""State whether a model's predictions are risks or times, and check an assumed direction against the outcome."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from yatsurv_core.arguments import check_choice
from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import Concordance

from .base import Predictor

type PredictionKind = Literal["risk", "time"]
"""A higher risk means an earlier event, and a higher time a later one."""

DECLARATION_REMEDY = (
    'Pass declare_predictions(model, "time") if a higher prediction means a later event, or '
    'declare_predictions(model, "risk") if it means an earlier one.'
)
_COLUMN_REMEDY = (
    "Name the column predicted_time if a higher value means a later event, risk if it means an earlier one, "
    "or like survival_at_365 if it is a probability of survival. In Python, you can instead pass "
    'declare_predictions(predictions, "time") or "risk".'
)
# Enough to detect a concordance of 0.47, and few enough to predict quickly.
_MAX_CHECKED_PATIENTS = 3000


@dataclass(frozen=True, eq=False)
class DeclaredModel:
    """A model, function or column, and the kind of its predictions. ``declare_predictions`` makes one."""

    model: Any
    kind: PredictionKind


def declare_predictions(model: Any, kind: PredictionKind) -> DeclaredModel:
    """State whether a model's predictions are risks or times. The result goes wherever a model does.

    Parameters
    ----------
    model : estimator, function or predictions
        An object with ``predict(X)``; ``function(rows)``; or one number per patient, as ``validate`` takes them.
    kind : {"risk", "time"}
        A higher risk means an earlier event. A time, or any increasing function of one, is negated to give the risk.

    Returns
    -------
    DeclaredModel

    Examples
    --------
    >>> from yatsurv_core import load_cohort, validate
    >>> cohort = load_cohort("whas500")
    >>> years_left = declare_predictions(lambda rows: 105 - rows["age"], "time")
    >>> validate(years_left, cohort, 365, n_bootstrap=0).metrics["harrell_c"].value > 0.7
    True
    """
    check_choice("kind", kind, ("risk", "time"))
    return DeclaredModel(split_declaration(model)[0], kind)


def split_declaration(model: Any) -> tuple[Any, PredictionKind | None]:
    """Return the model without any declaration, and the declared kind or None."""
    if isinstance(model, DeclaredModel):
        return model.model, model.kind
    return model, None


def get_prediction_column(model: Any) -> str | None:
    """Return the column name that ``model`` is, declared or not, or None if it is not a string."""
    name = split_declaration(model)[0]
    return name if isinstance(name, str) else None


def check_direction(predictor: Predictor, cohort: Cohort) -> None:
    """Raise ``InputError`` if undeclared predictions, read as risks, rank ``cohort`` clearly in reverse."""
    if not predictor.assumes_risk:
        return
    sample = sample_cohort(cohort, _MAX_CHECKED_PATIENTS)
    outcome = sample.outcome.censor_competing_events()
    risk = predictor.forecast(sample.X, np.empty(0)).risk
    concordance = Concordance(outcome, risk).value
    # For a random score, the standard error of C is about 1 / (3 sqrt(events)). The limit is three of those.
    if (0.5 - concordance) * np.sqrt(outcome.event.sum()) > 1:
        remedy = DECLARATION_REMEDY if predictor.feature_names else _COLUMN_REMEDY
        raise InputError(
            f"Read as risks, the predictions of {predictor.label} rank patients in reverse (concordance "
            f"{concordance:.2f}), so they may be survival times. {remedy}"
        )
