"""Trials of several cohorts in one table."""

from collections.abc import Iterable
from itertools import product

import pandas as pd

from yatsurv_core.cohorts.datasets import CODEBOOKS, COHORT_TITLES, OTHER_CAUSE
from yatsurv_core.models import MODEL_LABELS
from yatsurv_core.runtime import ResultCache

from .result import TrialResult
from .scoring import METRICS
from .splits import N_SPLITS
from .summary import Labels, get_trial_label


def record_trial(result: TrialResult, cache: ResultCache) -> None:
    """Cache a built-in cohort's trial for the scoreboard, unless one with as many fits is cached already."""
    if not result.builtin or len(result.splits) != N_SPLITS:
        return
    key = ("scoreboard", result.cohort, result.as_published, result.cause)
    previous = cache.get(key)
    if previous is None or len(result.scores) > len(previous.scores):
        cache.put(key, result)


def load_recorded_trials(cache: ResultCache) -> list[TrialResult]:
    """Return the trials that ``record_trial`` has cached."""
    causes = [""]
    for codebook in CODEBOOKS.values():
        if codebook.causes:
            causes += [*codebook.causes[1].values(), OTHER_CAUSE]
    results = (cache.get(key) for key in product(["scoreboard"], COHORT_TITLES, (False, True), causes))
    return [result for result in results if result is not None]


def make_scoreboard(
    trials: Iterable[TrialResult],
    metric: str = "concordance",
    *,
    current: TrialResult | None = None,
    labels: Labels = None,
) -> pd.DataFrame:
    """Return mean scores, with a row per cohort and a column per model, and the best of each finished row.

    ``current`` is one more trial, whose models go under their ``labels``.
    """
    rows: dict[str, dict[str, float]] = {}
    unfinished_titles = set()
    for trial in [*trials, current] if current else trials:
        title = _format_title(trial)
        row = rows.setdefault(title, {})
        if trial.pending:
            unfinished_titles.add(title)
        for model in trial.models:
            value = trial.estimate(model, metric).value
            if pd.notna(value):
                row[get_trial_label(trial, model, labels if trial is current else None)] = value
    table = pd.DataFrame(list(rows.values()), index=pd.Index(rows, name="Cohort"))
    select_best = max if METRICS[metric].higher_is_better else min
    best_labels = [
        None if title in unfinished_titles else select_best(row, key=row.__getitem__, default=None)
        for title, row in rows.items()
    ]
    columns = [label for label in dict.fromkeys([*MODEL_LABELS.values(), *table]) if label in table]
    return table[columns].assign(Best=best_labels)


def _format_title(trial: TrialResult) -> str:
    title = COHORT_TITLES.get(trial.cohort, trial.cohort) if trial.builtin else f"Yours: {trial.cohort}"
    if trial.cause:
        title += f" ({trial.cause})"
    if trial.as_published:
        title += ", as published"
    return title
