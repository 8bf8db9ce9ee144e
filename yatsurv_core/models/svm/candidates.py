"""Candidates: a kernel with its loss. One SVM has one, and Random Machines has a mix of several."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from yatsurv_core.arguments import check_number
from yatsurv_core.exceptions import InputError

from .kernels import PARAMETERS, Kernel, KernelLike, make_kernel

Alpha = float | Literal["auto"]
Mix = Mapping[str, Any] | Iterable[Any]

# Pure ranking, because concordance is what weights the kernels and the machines.
DEFAULT_RANK_RATIO = 1.0
DEFAULT_MIX: dict[str, dict[str, Any]] = {
    "linear": {"kernel": "linear"},
    "rbf": {"kernel": "rbf"},
    "polynomial": {"kernel": "polynomial", "degree": 2},
    "wavelet": {"kernel": "wavelet"},
    "yat": {"kernel": "yat"},
}
GUIDE_MIX: dict[str, dict[str, Any]] = {
    "linear": {"kernel": "linear", "alpha": 1.0, "rank_ratio": 0.0},
    "rbf": {"kernel": "rbf", "gamma": 0.1, "alpha": 0.5, "rank_ratio": 0.0},
    "polynomial": {"kernel": "polynomial", "gamma": 1.0, "degree": 2, "alpha": 1.0, "rank_ratio": 0.0},
    "wavelet": {"kernel": "wavelet", "A": 1.0, "alpha": 1.0, "rank_ratio": 0.0},
}
"""The mix in the example of the R package FastSurvivalSVM."""


@dataclass(frozen=True)
class Candidate:
    kernel: Kernel
    alpha: Alpha
    rank_ratio: float


@runtime_checkable
class _CandidateSource(Protocol):
    """``KernelSurvivalSVM``, which imports this module."""

    def to_candidate(self) -> Candidate: ...


def make_candidate(
    kernel: KernelLike,
    *,
    alpha: Alpha = "auto",
    rank_ratio: float = DEFAULT_RANK_RATIO,
    kernel_params: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Candidate:
    """Validate one kernel's settings. A parameter that is None is not set.

    As in scikit-learn, a built-in kernel that has no ``degree`` or ``coef0`` ignores them.
    """
    if alpha != "auto":
        check_number('alpha, unless it is "auto",', alpha, 0)
    check_number("rank_ratio", rank_ratio, 0, 1, closed=True)
    base = make_kernel(kernel)
    ignored_names = {"degree", "coef0"} - set(PARAMETERS[base.name]) if base.is_builtin else set()
    overrides = {
        name: value for name, value in parameters.items() if value is not None and name not in ignored_names
    }
    return Candidate(make_kernel(base, **{**overrides, **(kernel_params or {})}), alpha, float(rank_ratio))


def parse_mix(mix: Mix | KernelLike | None) -> dict[str, Candidate]:
    """Parse candidates by name, from a mapping of names to entries or from a list of entries.

    An entry is a kernel, a mapping of ``make_candidate``'s arguments, or a ``KernelSurvivalSVM``.
    """
    mix = DEFAULT_MIX if mix is None else mix
    if isinstance(mix, Mapping) and "kernel" not in mix:
        candidates = {str(name): _parse_entry(entry) for name, entry in mix.items()}
    else:
        is_single_entry = isinstance(mix, str | Mapping) or not isinstance(mix, Iterable)
        candidates = {}
        for number, entry in enumerate([mix] if is_single_entry else mix, start=1):  # type: ignore[arg-type]
            candidate = _parse_entry(entry)
            name = repr(candidate.kernel)
            candidates[f"{name} #{number}" if name in candidates else name] = candidate
    if not candidates:
        raise InputError("kernels is empty. Give at least one kernel.")
    return candidates


def serialize_mix(candidates: Mapping[str, Candidate]) -> dict[str, dict[str, Any]]:
    """Convert a mix of built-in kernels to names and numbers, which ``parse_mix`` accepts."""
    return {
        name: {"kernel": candidate.kernel.name, **candidate.kernel.parameters}
        | {"alpha": candidate.alpha, "rank_ratio": candidate.rank_ratio}
        for name, candidate in candidates.items()
    }


def _parse_entry(entry: Any) -> Candidate:
    if isinstance(entry, Candidate):
        return entry
    if isinstance(entry, _CandidateSource):
        return entry.to_candidate()
    if not isinstance(entry, Mapping):
        return make_candidate(entry)
    if "kernel" not in entry:
        raise InputError(f"Each entry of kernels needs the key 'kernel', but one has only {list(entry)}.")
    return make_candidate(**entry)
