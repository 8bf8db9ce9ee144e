"""Outcomes, forecasts, Kaplan-Meier, the Cox partial likelihood and baseline hazards."""

from .baseline import BaselineHazard, baseline_hazard
from .checks import check_events, check_numbers, check_probabilities, check_times
from .cox_solver import (
    FALLBACK_RIDGE,
    MIN_SLOPE,
    CoxFit,
    compute_cox_covariance,
    compute_robust_variance,
    find_independent_columns,
    fit_cox,
    fit_cox_slope,
)
from .forecast import Forecast, compute_event_risk, compute_incidence_ranking, convert_survival_to_hazard
from .grids import get_usable_follow_up, make_kaplan_meier_grid, select_trial_horizons
from .nonparametric import KaplanMeier, evaluate_step_function, kaplan_meier
from .outcome import (
    CLUSTERS,
    COMPETING,
    DESIGNS,
    ENTRY,
    MAX_LABELLED_CLUSTERS,
    STRATA,
    WEIGHTS,
    Outcome,
    make_outcome,
)
from .risk_sets import RiskSets, Ties, partial_log_likelihood
from .risk_table import RiskTable

__all__ = [
    "BaselineHazard",
    "CLUSTERS",
    "COMPETING",
    "CoxFit",
    "DESIGNS",
    "ENTRY",
    "FALLBACK_RIDGE",
    "Forecast",
    "KaplanMeier",
    "MAX_LABELLED_CLUSTERS",
    "MIN_SLOPE",
    "Outcome",
    "RiskSets",
    "RiskTable",
    "STRATA",
    "Ties",
    "WEIGHTS",
    "baseline_hazard",
    "check_events",
    "check_numbers",
    "check_probabilities",
    "check_times",
    "compute_cox_covariance",
    "compute_event_risk",
    "compute_incidence_ranking",
    "compute_robust_variance",
    "convert_survival_to_hazard",
    "evaluate_step_function",
    "find_independent_columns",
    "fit_cox",
    "fit_cox_slope",
    "get_usable_follow_up",
    "kaplan_meier",
    "make_kaplan_meier_grid",
    "make_outcome",
    "partial_log_likelihood",
    "select_trial_horizons",
]
