"""``Explainer``: every explanation of one model, as methods."""

from .ale import compute_ale, compute_pair_ale
from .dependence import (
    compute_ceteris_paribus,
    compute_ice,
    compute_pair_partial_dependence,
    compute_partial_dependence,
)
from .explained_model import ExplainedModel
from .performance import compute_performance, compute_roc
from .permutation import compute_importance, find_leading_variables
from .prototype_table import compute_prototype_table
from .residuals import compute_residuals
from .survlime import compute_survlime
from .survshap import compute_survshap


class Explainer(ExplainedModel):
    """Explanations of any survival model, in its original variables.

    Most methods take ``times``, a ``progress`` callback and an ``output``: ``"survival"`` (the default),
    ``"incidence"``, ``"cumulative_hazard"`` or ``"risk"``. Under competing risks there are only ``"incidence"``,
    which is then the default, and ``"risk"``. Every result has ``to_frame()``. Under delayed entry, times count
    from each patient's entry, which is explained as one more variable; so is a stratum.

    Parameters
    ----------
    model
        A fitted yatsurv model, scikit-survival estimator or pipeline, or lifelines regression fitter; or a
        function of ``(rows, times)`` that returns survival with shape ``(patients, times)``.
    X : DataFrame or array
        The covariates of the patients on whom to explain it. Performance and importance need held-out patients.
    y : structured array of (event, time)
        Their outcomes.
    times : array-like
        The default times. Otherwise up to 51 event times, at equally spaced Kaplan-Meier levels.
    risk : function of rows
        The risk score, if ``model`` is a function. By default, its cumulative hazard summed over the default times.
    random_state : int or None
        The seed of all sampling. Each method call starts from it.

    Attributes
    ----------
    X : DataFrame
        The patients explained, with the model's variables.
    left_out : int
        The number excluded from ``X`` because their entry or stratum leaves no curve up to the last time.

    Examples
    --------
    >>> from yatsurv_core import CoxSurvival, load_cohort
    >>> cohort = load_cohort("whas500")
    >>> explainer = Explainer(CoxSurvival().fit(cohort.X, cohort.y), cohort.X, cohort.y)
    >>> explainer.importance(loss="concordance", n_rounds=2).summary().index[0]
    'age'
    """

    performance = compute_performance
    roc = compute_roc
    importance = compute_importance
    leading_variables = find_leading_variables
    partial_dependence = compute_partial_dependence
    partial_dependence_pair = compute_pair_partial_dependence
    ice = compute_ice
    ale = compute_ale
    ale_pair = compute_pair_ale
    ceteris_paribus = compute_ceteris_paribus
    survshap = compute_survshap
    survlime = compute_survlime
    prototype_table = compute_prototype_table
    residuals = compute_residuals
