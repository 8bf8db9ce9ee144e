"""The three configurations of the Yat network: the default teacher, the student, and the published recipe.

The teacher's and the student's values were chosen by held-out concordance on the cohorts of docs/accuracy.md.
"""

from dataclasses import dataclass, replace

import numpy as np

from yatsurv_core.models.schedule import PUBLISHED_SCHEDULE, Schedule

MIN_PATIENTS = 3
"""A prototype is initialised from at least this many patients, so that it is no patient's record."""

HIGH_DIMENSION = 40
"""With more encoded columns than this, all patients are about equally far apart."""

# The standard deviation of the log-risk in a typical cohort. Above it, the same relative error costs more.
_TYPICAL_RISK_STD = 0.75
_UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True)
class YatSettings:
    """The arguments of ``YatSurvival`` that training reads."""

    n_prototypes: int
    locality: float
    seeding: str
    shuffle: bool
    as_published: bool
    device: str


@dataclass(frozen=True)
class PrototypeConfig:
    """The initial shape of one kind of prototype, and the precision of the prior on its readout parameter.

    The teacher learns each weight in units of ``readout_unit / (std(phi) sqrt(K))``.
    """

    bias: float
    epsilon: float
    readout_precision: float = 0.0
    readout_unit: float = 1.0


@dataclass(frozen=True)
class NetworkConfig:
    """The parametrisation, priors and schedule of a ``YatNetwork``.

    Attributes
    ----------
    schedule : Schedule
    prototype : PrototypeConfig
    centre_precision, relevance_precision, shape_precision : float
        The precisions of Gaussian priors around the initial centres, log relevance, and shape parameters.
    has_shared_shape : bool
        Learn one bias and one epsilon through softplus, instead of a log bias and log epsilon per prototype.
    log_relevance_bounds, shape_bounds, readout_bounds : (float, float)
        The intervals onto which these parameters are projected after each step.
    """

    schedule: Schedule
    prototype: PrototypeConfig
    centre_precision: float = 0.0
    relevance_precision: float = 0.0
    shape_precision: float = 0.0
    has_shared_shape: bool = False
    log_relevance_bounds: tuple[float, float] = _UNBOUNDED
    shape_bounds: tuple[float, float] = _UNBOUNDED
    readout_bounds: tuple[float, float] = _UNBOUNDED


@dataclass(frozen=True)
class DistillationConfig:
    """The coefficients of the regularisers in ``DistillationObjective``, whose docstring has the formula.

    They were chosen together, for the most selective prototypes that cost under 0.001 in concordance.

    Attributes
    ----------
    selectivity, weighted_selectivity : float
        Reward the mean log selectivity, and its mean weighted by the size of each term.
    term_variance : float
        Penalises the summed variances of the terms, which keeps terms from cancelling.
    term_size : float
        Penalises the summed squares of the terms' mean sizes, which keeps any one from dominating.
    overshoot : float
        Penalises a term that is larger at its own centre than at any patient. No data constrain it there.
    """

    selectivity: float = 0.046
    weighted_selectivity: float = 0.033
    term_variance: float = 0.06
    term_size: float = 0.04
    overshoot: float = 0.008

    def scale_rewards(self, locality: float, column_count: int, risk_std: float) -> DistillationConfig:
        """Return the configuration for one cohort. ``locality=1`` multiplies both rewards by 4.

        Selectivity costs more fidelity with many columns or a large ``risk_std``, so it is then rewarded less.
        """
        dimension_factor = min(1.0, HIGH_DIMENSION / column_count)
        risk_factor = np.clip(_TYPICAL_RISK_STD / max(risk_std, 1e-9), 0.4, 1.3)
        factor = 4**locality * dimension_factor * risk_factor
        return replace(
            self,
            selectivity=factor * self.selectivity,
            weighted_selectivity=factor * self.weighted_selectivity,
        )


# The priors act against the summed Cox loss, so small cohorts are shrunk more.
TEACHER_CONFIG = NetworkConfig(
    Schedule((0.1,), steps=80, check_every=80, anneal=True, adam_betas=(0.8, 0.95), weight_by_survival=True),
    PrototypeConfig(bias=0.6, epsilon=0.5, readout_precision=30.0),
    centre_precision=10.0,
    relevance_precision=25.0,
    shape_precision=10.0,
)
# Up to four wide prototypes fit the teacher's trend and the rest its residual: accurate, but hard to interpret.
TEACHER_WIDE_PROTOTYPE = PrototypeConfig(bias=6.0, epsilon=4.0, readout_precision=4.0, readout_unit=4.0)

# The priors act on mean squared changes. Beyond the bounds, a denominator could round to 0 in single precision.
STUDENT_CONFIG = NetworkConfig(
    Schedule((0.15,), steps=120, check_every=1, anneal=True, adam_betas=(0.8, 0.95), adam_epsilon=1e-6),
    PrototypeConfig(bias=0.3, epsilon=1.0),
    centre_precision=0.0004,
    relevance_precision=0.02,
    shape_precision=0.004,
    log_relevance_bounds=(-np.inf, 2.0),
    shape_bounds=(-4.5, 4.5),
    readout_bounds=(0.0, np.inf),
)

# Bouhsine (2026) has no priors, and no relevance.
PUBLISHED_CONFIG = NetworkConfig(
    PUBLISHED_SCHEDULE,
    PrototypeConfig(bias=1.0, epsilon=1.0),
    has_shared_shape=True,
    log_relevance_bounds=(0.0, 0.0),
)
