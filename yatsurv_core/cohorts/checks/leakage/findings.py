"""The result of a leakage test, and the thresholds and statistics that all tests use."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

SUSPECT_ASSOCIATION = 0.95  # An AUC or a correlation that baseline covariates seldom reach.
ALPHA = 1e-4  # A hundred levels without leakage then give a false positive in one cohort of a hundred.
LOG_ODDS_THRESHOLD = -np.log(ALPHA)
_Z_THRESHOLD = 4.0  # About ``ALPHA``, as a normal deviate.


@dataclass(frozen=True)
class Finding:
    """What a column's values show about the outcome. Each text follows "It" or the column's name.

    Attributes
    ----------
    leak : str
        Why the column looks recorded after time 0.
    may_be_entry : bool
        It could be the time of delayed entry.
    warning : str
        A warning about a column that may still be used.
    """

    leak: str = ""
    may_be_entry: bool = False
    warning: str = ""


def select_finding(findings: Iterable[Finding]) -> Finding:
    """Return the first possible entry time, or else the first leak, or else the first warning."""
    return max(
        findings,
        key=lambda finding: (finding.may_be_entry, bool(finding.leak), bool(finding.warning)),
        default=Finding(),
    )


def compute_significant_correlation(first: np.ndarray, second: np.ndarray, parameter_count: int = 1) -> float:
    """Compute Pearson's correlation, or return 0 if it is not significant.

    ``parameter_count`` is the number of parameters that were fitted to obtain ``first``.
    """
    if len(first) < 8 * parameter_count:
        return 0.0
    first = first - first.mean()
    second = second - second.mean()
    correlation = float(first @ second / max(np.sqrt((first @ first) * (second @ second)), 1e-9))
    is_significant = correlation**2 * (len(first) - 1) > (_Z_THRESHOLD + np.sqrt(parameter_count - 1)) ** 2
    return correlation if is_significant or abs(correlation) > 1 - 1e-9 else 0.0


def find_event_separation(
    scores: np.ndarray, event: np.ndarray, *, qualifier: str = "", parameter_count: int = 1
) -> Finding:
    """Test whether ``scores`` separate the events from the censored rows. ``qualifier`` goes in the message."""
    event_count = event.sum()
    censored_count = len(event) - event_count
    # With very few patients on one side, a baseline covariate could separate them by chance.
    if min(event_count, censored_count) < 3:
        return Finding()
    if not compute_significant_correlation(scores, event, parameter_count):
        return Finding()
    directed_auc = (rankdata(scores)[event].mean() - (event_count + 1) / 2) / censored_count
    auc = 0.5 + abs(directed_auc - 0.5)
    if auc >= SUSPECT_ASSOCIATION:
        return Finding(f"determines who had the event{qualifier} (AUC {auc:.2f}).")
    return Finding()
