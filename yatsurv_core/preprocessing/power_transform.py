"""The Yeo-Johnson transform. SciPy's takes one power at a time, and is too slow for thousands of columns."""

import math

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p

from yatsurv_core.runtime import jit_compile

# This many evenly spaced quantiles give the power to within its one decimal.
_QUANTILES = (np.arange(256) + 0.5) / 256


def apply_yeo_johnson(z_scores: np.ndarray, power: float | np.ndarray) -> np.ndarray:
    """Transform ``z_scores`` with one ``power``, or with one per column."""
    return np.sign(z_scores) * boxcox1p(np.abs(z_scores), np.where(z_scores < 0, 2 - power, power))


def invert_yeo_johnson(transformed: np.ndarray, power: float | np.ndarray) -> np.ndarray:
    """Return the z-scores for which ``apply_yeo_johnson`` gives ``transformed``."""
    return np.sign(transformed) * inv_boxcox1p(
        np.abs(transformed), np.where(transformed < 0, 2 - power, power)
    )


def estimate_power(sorted_z_scores: np.ndarray) -> float:
    """Return the maximum-likelihood power for normality, to one decimal from -2 to 4."""
    z_scores = sorted_z_scores[(_QUANTILES * len(sorted_z_scores)).astype(int)]
    return _bisect_power(z_scores, np.log1p(np.abs(z_scores)))


@jit_compile()
def _bisect_power(z_scores: np.ndarray, logs: np.ndarray) -> float:
    """Find the maximum of the likelihood, which is concave in the power. ``logs`` is ``log1p(abs(z_scores))``."""
    if z_scores[0] == z_scores[-1]:
        return 1.0
    # The derivative, with respect to the power, of the mean log Jacobian.
    jacobian_slope = 0.0
    for index in range(len(logs)):
        jacobian_slope += (logs[index] if z_scores[index] >= 0 else -logs[index]) / len(logs)
    low = -20
    high = 40
    while low < high:
        tenths = (low + high) // 2
        log_variance_change = 0.0
        for step in range(2):
            total = 0.0
            squares = 0.0
            for index in range(len(logs)):
                is_positive = z_scores[index] >= 0
                power = (tenths + step if is_positive else 20 - tenths - step) / 10
                magnitude = math.expm1(power * logs[index]) / power if power else logs[index]
                total += magnitude if is_positive else -magnitude
                squares += magnitude * magnitude
            log_variance_change += (2 * step - 1) * math.log(squares - total * total / len(logs))
        if jacobian_slope / 10 > log_variance_change / 2:
            low = tenths + 1
        else:
            high = tenths
    return low / 10
