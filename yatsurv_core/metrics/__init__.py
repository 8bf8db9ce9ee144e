"""Metrics of forecasts against outcomes, with bootstrap intervals. Higher risk means an earlier event."""

from .auroc import auroc
from .bootstrap import Estimate, divide_or_nan, get_default_resample_count, make_estimate, run_bootstrap
from .comparison import ComparatorScores, Comparison, compare_forecasts, compare_risks, compare_scores
from .concordance import NO_PAIRS_REASON, Concordance, concordance
from .d_calibration import DCalibration, d_calibration
from .horizons import brier_score, integrate, time_dependent_auc
from .measures import MEASURES, Metric, get_calibration_curve_risks
from .net_benefit import NetBenefit, treat_all
from .reliability import (
    MIN_TEST_GROUP_SIZE,
    TERTILE_LABELS,
    GroupCalibration,
    Reliability,
    compute_group_calibration,
    compute_reliability,
    group_reliability,
    risk_thirds,
    split_into_tertiles,
    thirds_reliability,
)
from .scoring import THRESHOLDS, Scorer, Scores, get_unavailable_reasons, score

__all__ = [
    "ComparatorScores",
    "Comparison",
    "Concordance",
    "DCalibration",
    "Estimate",
    "GroupCalibration",
    "MEASURES",
    "MIN_TEST_GROUP_SIZE",
    "Metric",
    "NO_PAIRS_REASON",
    "NetBenefit",
    "Reliability",
    "Scorer",
    "Scores",
    "TERTILE_LABELS",
    "THRESHOLDS",
    "auroc",
    "brier_score",
    "compare_forecasts",
    "compare_risks",
    "compare_scores",
    "compute_group_calibration",
    "compute_reliability",
    "concordance",
    "d_calibration",
    "divide_or_nan",
    "get_calibration_curve_risks",
    "get_default_resample_count",
    "get_unavailable_reasons",
    "group_reliability",
    "integrate",
    "make_estimate",
    "risk_thirds",
    "run_bootstrap",
    "score",
    "split_into_tertiles",
    "thirds_reliability",
    "time_dependent_auc",
    "treat_all",
]
