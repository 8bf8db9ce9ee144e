"""Random Machines."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs

from yatsurv_core.arguments import check_count, check_number
from yatsurv_core.exceptions import InputError
from yatsurv_core.frames import Covariates
from yatsurv_core.models.abstract import FitContext
from yatsurv_core.models.proportional import ProportionalHazardsModel
from yatsurv_core.runtime import Progress, ignore_progress
from yatsurv_core.serialization import schema
from yatsurv_core.survival import MIN_SLOPE, Outcome

from .bagging import Bagging, BaggingConfig, BaggingResult
from .candidates import Mix, parse_mix, serialize_mix
from .expansion import Expansion
from .link import FLAT_NOTE, fit_cox_link
from .loss import TIME_ZERO_NOTE
from .sampling import MAX_SAMPLE_SIZE, choose_landmarks, describe_landmarks
from .summary import MachinesSummary

# Each machine's exact fit takes time cubic in the number of patients.
_MAX_EXACT_SIZE = 2000
# The minimum that leaves both sides of the holdout some patients and an event.
_MIN_PATIENTS = 10
# Fewer events cannot be ranked against each other.
_MIN_EVENTS = 2
# Each machine draws only 20,000, so more patients would add memory and little else.
MAX_PATIENTS = 100_000


class RandomMachines(ProportionalHazardsModel):
    """A bagged ensemble of kernel survival SVMs, whose kernels are drawn according to their held-out concordance.

    ``predict`` is a log relative hazard: the weighted mean of the machines' risks, times its Cox coefficient
    among out-of-bag patients. Kernels see encoded rows, which are imputed, transformed and scaled.

    Parameters
    ----------
    kernels : mapping or list, optional
        Names -> entries, or just entries. An entry is a built-in kernel's name, a function, a result of
        ``make_kernel``, a ``KernelSurvivalSVM``, or a dict such as
        ``{"kernel": "rbf", "gamma": 0.1, "alpha": 0.5, "rank_ratio": 0}``. Unless it says otherwise, an
        entry has ``alpha="auto"`` and ``rank_ratio=1``. The default is the five built-in kernels.
    n_machines : int
        The number of SVMs.
    mtry : int or float, optional
        The variables that each machine draws: a count, or a fraction up to 1.0. By default all of them.
    crop : float
        Kernels whose weight is at or below this are dropped. If that is all of them, the best stays.
    holdout : float
        The fraction of rows on which the kernels are weighted. The machines then draw from all rows.
    n_landmarks : int, optional
        Patients in the Nystroem approximation. By default kernels are exact up to 2,000 patients.
    n_jobs : int, optional
        Threads; -1 is one per core. The result does not depend on it.
    random_state : int, optional
        The seed of the holdout, the landmarks and the machines' draws.

    Attributes
    ----------
    summary_ : MachinesSummary
        Kernel weights and out-of-bag concordances. A model file does not store it.
    expansion_ : Expansion
        The log-risk. It holds encoded rows of training patients.
    """

    summary_: MachinesSummary
    expansion_: Expansion
    holds_patient_rows = True
    _label = "Random Machines"
    # Each prediction evaluates every kernel against every training patient or landmark.
    _prediction_budget = 2**17

    def __init__(
        self,
        kernels: Mix | None = None,
        *,
        n_machines: int = 50,
        mtry: float | None = None,
        crop: float = 0.1,
        holdout: float = 0.2,
        n_landmarks: int | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.kernels = kernels
        self.n_machines = n_machines
        self.mtry = mtry
        self.crop = crop
        self.holdout = holdout
        self.n_landmarks = n_landmarks
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Covariates, y: np.ndarray, sample_weight: Any = None, *, progress: Progress = ignore_progress
    ) -> Self:
        """Fit the ensemble.

        Parameters
        ----------
        X, y
            As for every model. Of the designs, only competing risks are supported.
        sample_weight : None
            Case weights are not supported.
        progress : function of (done, total)
            It counts one step for each kernel and each machine.

        Returns
        -------
        self
        """
        return self._fit_table(X, y, sample_weight, progress=progress)

    def _predict_risk(self, encoded: np.ndarray) -> np.ndarray:
        return self.expansion_(encoded)

    def _scale_risk(self, factor: float) -> None:
        self.expansion_ = self.expansion_.scale_by(factor)

    def _serialize_state(self) -> schema.Machines:
        return self.expansion_.to_schema()

    def _serialize_settings(self) -> dict[str, Any]:
        """Store ``kernels`` unchanged if it survives a JSON round trip, and otherwise with explicit parameters."""
        settings = super()._serialize_settings()
        candidates = parse_mix(self.kernels)
        with suppress(InputError):
            if parse_mix(schema.to_json_value(self.kernels)) == candidates:
                return settings
        is_builtin = all(candidate.kernel.is_builtin for candidate in candidates.values())
        return settings | {"kernels": serialize_mix(candidates)} if is_builtin else settings

    def _deserialize_state(self, state: schema.Machines) -> None:
        self.expansion_ = Expansion.from_schema(state, self.encoder_.width)

    def _check_settings(self) -> None:
        parse_mix(self.kernels)
        check_count("n_machines", self.n_machines)
        if self.n_jobs not in (None, -1):
            check_count("n_jobs, unless it is -1,", self.n_jobs)
        check_number("crop", self.crop, 0, 1, closed=True)
        check_number("holdout", self.holdout, 0, 1)

    def _resolve_mtry(self) -> int:
        """Return the number of variables that each machine draws."""
        n_variables = self.n_features_in_
        if self.mtry is None:
            return n_variables
        if isinstance(self.mtry, int | np.integer) and 1 <= self.mtry <= n_variables:
            return int(self.mtry)
        if isinstance(self.mtry, float | np.floating) and 0 < self.mtry <= 1:
            return max(round(self.mtry * n_variables), 1)
        raise InputError(
            f"mtry must be a count from 1 to {n_variables}, or a fraction above 0 and at most 1.0, not {self.mtry!r}."
        )

    def _fit_parameters(self, encoded: np.ndarray, outcome: Outcome, context: FitContext) -> None:
        candidates = parse_mix(self.kernels)
        n_variables = self._resolve_mtry()
        n_events = outcome.event.sum()
        if len(outcome) < _MIN_PATIENTS or n_events < _MIN_EVENTS:
            raise InputError(
                f"Random Machines needs at least {_MIN_PATIENTS} training patients and {_MIN_EVENTS} events, "
                f"but has {len(outcome):,} and {n_events:,}."
            )
        generator = self._make_generator()
        rows = _sample_rows(outcome, generator)
        sample = outcome[rows]
        config = BaggingConfig(
            candidates=candidates,
            n_machines=self.n_machines,
            blocks=self.encoder_.blocks,
            n_variables=n_variables,
            crop=self.crop,
            holdout=self.holdout,
            landmarks=choose_landmarks(
                len(sample), self.n_landmarks, generator, max_exact_size=_MAX_EXACT_SIZE
            ),
            n_threads=effective_n_jobs(self.n_jobs),
        )
        result = Bagging(encoded[rows], sample, config, generator, context.progress).fit_ensemble()
        oob_risk = np.full(len(outcome), np.nan)
        oob_risk[rows] = result.oob_risk
        slope, self.baseline_ = fit_cox_link(oob_risk, outcome)
        # The baseline is estimated from the patients who were out of bag, and steps only at their events.
        self.unique_times_ = np.unique([0.0, *self.baseline_.times, self.baseline_.follow_up])
        self.expansion_ = result.risk.scale_by(slope)
        self.summary_ = result.summary
        self.notes_ += (*describe_landmarks(config.landmarks), *_describe_fit(result, len(outcome)))
        if slope == MIN_SLOPE:
            self.notes_ += (FLAT_NOTE,)
        if (outcome.time == 0).any() and any(candidate.rank_ratio < 1 for candidate in candidates.values()):
            self.notes_ += (TIME_ZERO_NOTE,)


def _sample_rows(outcome: Outcome, generator: np.random.Generator) -> np.ndarray | slice:
    """Select every row, or for a very large cohort a random sample that is stratified by event."""
    if len(outcome) <= MAX_PATIENTS:
        return slice(None)
    indices = np.linspace(0, len(outcome) - 1, MAX_PATIENTS).astype(int)
    return np.sort(outcome.make_stratified_order(generator)[indices])


def _describe_fit(result: BaggingResult, n_patients: int) -> list[str]:
    n_sampled = len(result.oob_risk)
    n_unscored = int(np.isnan(result.summary.machine_concordance).sum())
    notes = []
    if n_sampled < n_patients:
        notes.append(f"Fitted on a random {n_sampled:,} of the {n_patients:,} patients.")
    if n_patients > MAX_SAMPLE_SIZE:
        notes.append(f"Each machine draws {MAX_SAMPLE_SIZE:,} patients.")
    if np.isnan(result.summary.holdout_concordance).all():
        notes.append("No pair of held-out patients can be compared, so the kernels have equal weights.")
    if n_unscored:
        notes.append(
            f"{n_unscored:,} machines have no comparable out-of-bag pair, and get the minimum weight."
        )
    if result.n_unconverged:
        notes.append(f"{result.n_unconverged:,} SVMs did not converge. Lower alpha.")
    return notes
