"""The result of a trial."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import ComparatorScores, Comparison, Estimate, Scores
from yatsurv_core.models import CLASSICAL_MODELS, MODEL_LABELS
from yatsurv_core.notes import Note

from .model_spec import FitTask
from .scoring import METRIC_KEYS, METRICS, average_over_splits

# The reference is the first model of the first of these kinds that the trial has. None is a user's model.
_REFERENCE_KINDS = (None, "yat", "yat-published")


@dataclass(frozen=True, eq=False)
class TrialResult:
    """Held-out scores of several models on the same splits of one cohort.

    An estimate is the mean over the splits on which the model has a score. Its interval allows for the
    sampling of patients and for refitting. ``scores`` and ``notes`` are by model and split.

    Attributes
    ----------
    kinds : mapping
        Each model's name -> its name in the registry, or None for a user's model.
    reference : str or None
        The model that the others are compared with: the first of the user's models, or else the Yat model.
    cause : str
        The event of interest, where others compete with it.
    """

    cohort: str
    builtin: bool
    as_published: bool
    kinds: Mapping[str, str | None]
    reference: str | None
    splits: tuple[int, ...]
    scores: Mapping[tuple[str, int], Scores]
    notes: Mapping[tuple[str, int], tuple[Note, ...]]
    cause: str = ""

    @classmethod
    def from_tasks(cls, cohort: Cohort, tasks: list[FitTask], split_count: int) -> TrialResult:
        """Return the result of a trial in which no fit has finished."""
        kinds = {task.model: task.source if isinstance(task.source, str) else None for task in tasks}
        references = (name for kind in _REFERENCE_KINDS for name in kinds if kinds[name] == kind)
        return cls(
            cohort=cohort.name,
            builtin=cohort.is_builtin,
            as_published=cohort.as_published,
            kinds=kinds,
            reference=next(references, None),
            splits=tuple(range(split_count)),
            scores={},
            notes={},
            cause=cohort.causes[0] if cohort.causes else "",
        )

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the models."""
        return tuple(self.kinds)

    @property
    def pending(self) -> list[str]:
        """The models that are still being fitted."""
        return [model for model in self.models if (model, 0) not in self.notes]

    @property
    def failures(self) -> dict[tuple[str, int], str]:
        """The reason for each failed fit, by model and split."""
        return {key: note for key, notes in self.notes.items() for note in notes if note.kind == "failure"}

    def count_finished_splits(self, model: str) -> int:
        """Return the number of splits on which ``model`` was fitted and scored."""
        return len(self._get_split_scores(model))

    def get_label(self, model: str) -> str:
        """Return the display name of ``model``."""
        return MODEL_LABELS[model] if self.kinds[model] == model else model

    def estimate(self, model: str, metric: str = "concordance") -> Estimate:
        """Return a model's mean over the splits, with its 95% interval.

        Parameters
        ----------
        model : str
            One of ``models``.
        metric : {"concordance", "auc", "integrated_brier", "log_likelihood"}

        Returns
        -------
        Estimate
        """
        return self._pool_splits(metric, model).estimate(model, METRIC_KEYS[metric])

    def difference(self, model: str, other: str, metric: str = "concordance") -> Estimate:
        """Return ``model`` minus ``other``, paired by split and by resample.

        Parameters
        ----------
        model, other : str
            Two of ``models``.
        metric : str
            As in ``estimate``.

        Returns
        -------
        Estimate
        """
        return self._pool_splits(metric, model, other).difference(model, other, METRIC_KEYS[metric])

    def compare_models(self, reference: str, metric: str) -> Comparison:
        """Compare the model ``reference`` with each other model by ``metric``."""
        comparators = {
            model: ComparatorScores(
                {metric: self.estimate(model, metric)}, {metric: self.difference(reference, model, metric)}
            )
            for model in self.models
            if model != reference
        }
        return Comparison(reference, {metric: self.estimate(reference, metric)}, comparators)

    def envelope(self, metric: str = "concordance") -> tuple[float, float] | None:
        """Return the range of the Cox, Coxnet and forest means of ``metric``, or None if the trial has none."""
        values = [
            self.estimate(model, metric).value
            for model, kind in self.kinds.items()
            if kind in CLASSICAL_MODELS
        ]
        return (float(np.nanmin(values)), float(np.nanmax(values))) if np.isfinite(values).any() else None

    def remarks(self) -> list[tuple[str, list[int], Note]]:
        """Return failures and warnings as (model, splits, note), with equal notes merged."""
        splits_by_note: dict[tuple[str, Note], list[int]] = {}
        for (model, split), notes in self.notes.items():
            for note in notes:
                display_note = Note("failure", f"Failed. {note}") if note.kind == "failure" else note
                splits_by_note.setdefault((model, display_note), []).append(split)
        return [(model, sorted(splits), note) for (model, note), splits in splits_by_note.items()]

    def to_frame(self) -> pd.DataFrame:
        """Return one row per model and metric."""
        return pd.DataFrame(
            {"model": model, "metric": metric, "splits": len(self._get_split_draws(model, metric))}
            | vars(self.estimate(model, metric))
            for model in self.models
            for metric in METRICS
        )

    def differences(self, metric: str = "concordance") -> pd.DataFrame:
        """Return ``reference`` minus each other model in ``metric``, one row each."""
        rows = []
        if self.reference:
            differences = self.compare_models(self.reference, metric).get_differences(metric)
            rows = [{"model": model} | vars(difference) for model, difference in differences.items()]
        return pd.DataFrame(rows, columns=["model", "value", "low", "high", "reason"])

    def by_split(self) -> pd.DataFrame:
        """Return one row per finished fit, with a column per metric."""
        rows = [
            (model, split, *(draws[0] for draws in scores.draws.values()))
            for model in self.models
            for split, scores in self._get_split_scores(model).items()
        ]
        return pd.DataFrame(rows, columns=["model", "split", *METRICS])

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON-compatible values."""
        return {
            "cohort": self.cohort,
            "as_published": self.as_published,
            "splits": list(self.splits),
            "reference": self.reference,
            "envelope": self.envelope(),
            "models": {model: self._serialize_model(model) for model in self.models},
        }

    def _serialize_model(self, model: str) -> dict[str, Any]:
        splits = list(self._get_split_scores(model))
        entry: dict[str, Any] = {metric: self.estimate(model, metric).to_dict() for metric in METRICS}
        entry["splits"] = splits
        entry["failures"] = {
            split: reason for (name, split), reason in self.failures.items() if name == model
        }
        entry["notes"] = sorted({note for split in splits for note in self.notes[model, split]})
        if self.reference is not None and self.reference != model:
            entry["reference_minus_model"] = {
                metric: self.difference(self.reference, model, metric).to_dict() for metric in METRICS
            }
        return entry

    def _get_split_scores(self, model: str) -> dict[int, Scores]:
        return {split: self.scores[model, split] for split in self.splits if (model, split) in self.scores}

    def _get_split_draws(self, model: str, metric: str) -> dict[int, np.ndarray]:
        """Return the draws of each split on which ``metric`` has a value."""
        if model not in self.models:
            raise InputError(f"This trial has no model '{model}'. It has {', '.join(self.models)}.")
        if metric not in METRICS:
            raise InputError(f"There is no metric '{metric}'. Choose from {', '.join(METRICS)}.")
        key = (model, METRIC_KEYS[metric])
        return {
            split: scores.draws[key]
            for split, scores in self._get_split_scores(model).items()
            if np.isfinite(scores.draws[key][0])
        }

    def _get_unavailable_reason(self, model: str, metric: str) -> str:
        key = (model, METRIC_KEYS[metric])
        reasons = [scores.reasons[key] for scores in self._get_split_scores(model).values()]
        return [*reasons, *self.notes.get((model, 0), ()), "Not fitted yet."][0]

    def _pool_splits(self, metric: str, *models: str) -> Scores:
        """Return the models' means over the splits on which all of them have a score."""
        draws = {model: self._get_split_draws(model, metric) for model in models}
        common_splits = [split for split in self.splits if all(split in draws[model] for model in models)]
        means = {}
        for model in models:
            split_draws = np.array([draws[model][split] for split in common_splits])
            key = (model, METRIC_KEYS[metric])
            means[key] = average_over_splits(split_draws) if common_splits else np.full(1, np.nan)
        limiting_model = min(models, key=lambda model: len(draws[model]))
        return Scores(means, dict.fromkeys(means, self._get_unavailable_reason(limiting_model, metric)))
