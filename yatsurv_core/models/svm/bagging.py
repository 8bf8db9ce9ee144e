"""The Random Machines algorithm, on encoded rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from scipy.special import logit

from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import Progress, make_batch_slices
from yatsurv_core.survival import Outcome

from .candidates import Candidate
from .embedding import Embedding, make_embedding
from .expansion import Expansion, Term, build_expansion
from .fitting import DEFAULT_TOLERANCE, Fitter, compute_scored_concordance
from .sampling import MAX_SAMPLE_SIZE
from .solver import Solution
from .summary import MachinesSummary

# Kernel matrices are cached for the machines if together they take under 320 MB.
_MAX_CACHED_ELEMENTS = 40_000_000


@dataclass(frozen=True, eq=False)
class BaggingConfig:
    """Validated settings.

    ``blocks`` are each variable's encoded columns, of which a machine draws ``n_variables``. ``tolerance`` is the
    solver's, for each machine.
    """

    candidates: Mapping[str, Candidate]
    n_machines: int
    blocks: Sequence[slice]
    n_variables: int
    crop: float
    holdout: float
    landmarks: np.ndarray | None = None
    n_threads: int = 1
    tolerance: float = DEFAULT_TOLERANCE


@dataclass(frozen=True, eq=False)
class BaggingResult:
    """``risk`` is the weighted mean of the machines. ``oob_risk`` is NaN for a patient whom every machine drew."""

    risk: Expansion
    oob_risk: np.ndarray
    summary: MachinesSummary
    n_unconverged: int


@dataclass(frozen=True, eq=False)
class _Machine:
    """One fitted SVM, whose risk is ``scale * (function - centre)``. ``oob_risk`` is NaN for its training rows."""

    solution: Solution
    centre: float
    scale: float
    oob_risk: np.ndarray
    concordance: float


def compute_logits(concordances: np.ndarray | float) -> np.ndarray:
    """Convert concordances to unnormalised weights. NaN gets the minimum weight."""
    return logit(np.clip(np.nan_to_num(concordances), 0.501, 0.999))


def crop_weights(weights: np.ndarray, crop: float) -> np.ndarray:
    """Drop the weights at or below ``crop``, keeping the largest if none is left, and renormalise."""
    cropped = np.where(weights > crop, weights, 0.0)
    if not cropped.any():
        cropped[weights.argmax()] = 1.0
    return cropped / cropped.sum()


def draw_bootstrap_counts(outcome: Outcome, generator: np.random.Generator) -> np.ndarray:
    """Return how often each row is in one machine's sample. A sample with no event is drawn again."""
    n_rows = len(outcome)
    while True:
        rows = generator.integers(n_rows, size=min(n_rows, MAX_SAMPLE_SIZE))
        if outcome.event[rows].any():
            return np.bincount(rows, minlength=n_rows)


class Bagging:
    """One fit of the ensemble. Each machine has a separate random stream, so threads do not affect the result.

    ``draw_counts`` returns a machine's training sample, given the outcome and that machine's generator.
    """

    def __init__(
        self,
        encoded: np.ndarray,
        outcome: Outcome,
        config: BaggingConfig,
        generator: np.random.Generator,
        progress: Progress,
        draw_counts: Callable[[Outcome, np.random.Generator], np.ndarray] = draw_bootstrap_counts,
    ) -> None:
        self._encoded = encoded
        self._outcome = outcome
        self._config = config
        self._generator = generator
        self._progress = progress
        self._draw_counts = draw_counts
        self._names = tuple(config.candidates)
        self._candidates = tuple(config.candidates.values())
        self._all_columns = np.arange(encoded.shape[1])
        self._cached_embeddings: dict[int, Embedding] = {}
        self._strengths: list[float] = []
        self._n_total_fits = len(self._names) + config.n_machines
        self._n_finished_fits = 0
        self._n_unconverged = 0

    def fit_ensemble(self) -> BaggingResult:
        """Weight the kernels on held-out rows, then draw and fit the machines."""
        self._progress(0, self._n_total_fits)
        holdout_concordance = self._evaluate_kernels()
        holdout_logits = compute_logits(holdout_concordance)
        holdout_weights = holdout_logits / holdout_logits.sum()
        probabilities = crop_weights(holdout_weights, self._config.crop)
        machine_kernels = np.sort(
            self._generator.choice(len(self._names), self._config.n_machines, p=probabilities)
        )
        risk, oob_risk, machine_concordance = self._average_machines(machine_kernels)
        machine_logits = compute_logits(machine_concordance)
        summary = MachinesSummary(
            kernels=self._names,
            holdout_concordance=holdout_concordance,
            holdout_weights=holdout_weights,
            probabilities=probabilities,
            machine_kernels=machine_kernels,
            machine_concordance=machine_concordance,
            machine_weights=machine_logits / machine_logits.sum(),
            oob_concordance=compute_scored_concordance(self._outcome, oob_risk),
        )
        return BaggingResult(risk, oob_risk, summary, self._n_unconverged)

    def _evaluate_kernels(self) -> np.ndarray:
        """Compute each kernel's concordance on one holdout, stratified by event."""
        counts = np.ones(len(self._outcome), dtype=np.intp)
        for rows in (np.flatnonzero(self._outcome.event), np.flatnonzero(~self._outcome.event)):
            n_held_out = min(round(self._config.holdout * len(rows)), max(len(rows) - 1, 0))
            counts[self._generator.permutation(rows)[:n_held_out]] = 0
        concordances = []
        for kernel_index, candidate in enumerate(self._candidates):
            embedding = self._make_embedding(kernel_index, self._all_columns)
            if embedding.space.matrix.size * len(self._names) <= _MAX_CACHED_ELEMENTS:
                self._cached_embeddings[kernel_index] = embedding
            fitter = Fitter(candidate, embedding, self._outcome)
            fitter = fitter.tune_strength(np.flatnonzero(counts), self._generator)
            self._strengths.append(fitter.strength)
            machine = self._fit_machine(fitter, counts, standardise=False)
            self._record_fit(machine)
            concordances.append(machine.concordance)
        return np.array(concordances)

    def _average_machines(self, machine_kernels: np.ndarray) -> tuple[Expansion, np.ndarray, np.ndarray]:
        """Fit the machines. Return the ensemble, the out-of-bag risks and each machine's concordance.

        Machines with one embedding are linear in the same coefficients, so they add up to one term.
        """
        oob_total, oob_weight = np.zeros((2, len(self._outcome)))
        components: list[Term | np.ndarray] = []
        intercept = 0.0
        concordances = []
        for embedding, machines in self._fit_by_embedding(machine_kernels):
            coefficients = np.zeros(embedding.space.matrix.shape[1])
            for machine in machines:
                self._record_fit(machine)
                weight = float(compute_logits(machine.concordance))
                coefficients += weight * machine.scale * machine.solution.coefficients
                intercept -= weight * machine.scale * machine.centre
                oob_total += weight * np.nan_to_num(machine.oob_risk)
                oob_weight += weight * ~np.isnan(machine.oob_risk)
                concordances.append(machine.concordance)
            components.append(embedding.make_component(coefficients, self._encoded))
        total_weight = compute_logits(np.array(concordances)).sum()
        risk = build_expansion(self._encoded, intercept, components).scale_by(1 / total_weight)
        return risk, oob_total / np.where(oob_weight > 0, oob_weight, np.nan), np.array(concordances)

    def _fit_by_embedding(
        self, machine_kernels: np.ndarray
    ) -> Iterator[tuple[Embedding, Iterable[_Machine]]]:
        """Yield each embedding with its fitted machines, in the order of ``machine_kernels``."""
        standardise = len({self._candidates[index].rank_ratio for index in machine_kernels}) > 1
        tasks = list(zip(machine_kernels.tolist(), self._generator.spawn(len(machine_kernels)), strict=True))
        blocks = self._config.blocks

        def fit_on_embedding(
            embedding: Embedding, kernel_index: int, generator: np.random.Generator
        ) -> _Machine:
            candidate = self._candidates[kernel_index]
            fitter = Fitter(candidate, embedding, self._outcome, self._strengths[kernel_index])
            return self._fit_machine(
                fitter, self._draw_counts(self._outcome, generator), standardise=standardise
            )

        def fit_on_random_variables(
            kernel_index: int, generator: np.random.Generator
        ) -> tuple[Embedding, list[_Machine]]:
            variables = np.sort(generator.choice(len(blocks), self._config.n_variables, replace=False))
            columns = np.concatenate([self._all_columns[blocks[variable]] for variable in variables])
            embedding = self._make_embedding(kernel_index, columns)
            return embedding, [fit_on_embedding(embedding, kernel_index, generator)]

        if self._config.n_variables < len(blocks):
            self._cached_embeddings.clear()
            yield from self._map_in_threads(fit_on_random_variables, tasks)
            return
        for kernel_index, kernel_tasks in groupby(tasks, key=lambda task: task[0]):
            embedding = self._cached_embeddings.pop(kernel_index, None)
            if embedding is None:
                embedding = self._make_embedding(kernel_index, self._all_columns)
            yield embedding, self._map_in_threads(partial(fit_on_embedding, embedding), list(kernel_tasks))

    def _map_in_threads(
        self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[Any]:
        """Yield results in order, one batch at a time, so that few are in memory and a failure leaves none running."""
        n_threads = self._config.n_threads
        with ThreadPoolExecutor(n_threads) as pool:
            for batch in make_batch_slices(len(tasks), n_threads):
                if n_threads > 1:
                    yield from list(pool.map(lambda task: function(*task), tasks[batch]))
                else:
                    yield from [function(*task) for task in tasks[batch]]

    def _make_embedding(self, kernel_index: int, columns: np.ndarray) -> Embedding:
        kernel = self._candidates[kernel_index].kernel
        try:
            return make_embedding(kernel, self._encoded, columns, self._config.landmarks)
        except InputError as error:
            raise InputError(f"In the mix, '{self._names[kernel_index]}' cannot be used. {error}") from error

    def _fit_machine(self, fitter: Fitter, counts: np.ndarray, *, standardise: bool) -> _Machine:
        solution = fitter.fit_sample(counts, tolerance=self._config.tolerance)
        scores = fitter.embedding.space.compute_scores(solution.coefficients)
        # Always centred: a machine's offset would otherwise be noise in the out-of-bag mean.
        centre = float(scores.mean())
        standard_deviation = float(scores.std())
        scale = -1.0
        if standard_deviation < 1e-10:
            scale = 0.0
        elif standardise:
            scale /= standard_deviation
        oob_risk = np.where(counts == 0, scale * (scores - centre), np.nan)
        return _Machine(
            solution, centre, scale, oob_risk, compute_scored_concordance(self._outcome, oob_risk)
        )

    def _record_fit(self, machine: _Machine) -> None:
        if not machine.solution.converged:
            self._n_unconverged += 1
        self._n_finished_fits += 1
        self._progress(self._n_finished_fits, self._n_total_fits)
