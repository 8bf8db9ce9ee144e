"""Plant an artefact in a subgroup's training outcomes, edit it away, and evaluate on untouched held-out patients.

The editor is told which subgroup is suspect, and sees only the training rows.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import Row
from yatsurv_core import Cohort, Edit, YatSurvival, load_cohort, make_outcome
from yatsurv_core.cohorts.datasets.registry import TRIAL_COHORTS
from yatsurv_core.trial.splits import split_cohort

ADDITIONS = 4
SCALINGS = 4


def plant_artefact(train: Cohort, clean: YatSurvival) -> tuple[np.ndarray, np.ndarray]:
    """Return a subgroup of about 15%, and outcomes in which all of it has the event at a fifth of its follow-up.

    It is the safer 30% on the most relevant measurement, and the upper half on the next.
    """
    measured = [name for name in clean.relevance_.index if train.X[name].nunique() > 20]
    first, second = (train.X[name].rank(pct=True) for name in measured[:2])
    safer = first if first.corr(pd.Series(clean.predict(train.X), first.index)) > 0 else 1 - first
    suspect = ((safer < 0.3) & (second > 0.5)).to_numpy()
    return suspect, make_outcome(np.where(suspect, train.time / 5, train.time), train.event | suspect)


def repair_model(
    model: YatSurvival, X: pd.DataFrame, y: np.ndarray, suspect: np.ndarray
) -> Iterator[YatSurvival]:
    """Yield the model after each of three rounds: deleting, adding, and scaling.

    Harmful prototypes whose nearest patients are mostly suspects are deleted. The other edits aim at the risks of
    a model of everyone else. An addition removes the residual at a typical suspect of the group with the largest
    residuals, and a scaling goes to the prototype that removes most of the remainder.
    """
    suspect_fractions = pd.Series(suspect).groupby(model.nearest_prototype(X)).mean()
    suspect_ids = suspect_fractions.index[suspect_fractions > 0.5]
    model = model.without([prototype for prototype in suspect_ids if model.weights_[prototype] > 0])
    yield model
    expected = YatSurvival().fit(X[~suspect], y[~suspect]).predict(X)
    for _ in range(ADDITIONS):
        residuals = pd.Series(expected - model.predict(X), X.index)
        residuals = (residuals - residuals[~suspect].mean())[suspect]
        groups = residuals.groupby(model.nearest_prototype(X[suspect]))
        members = groups.get_group(groups.sum().abs().idxmax())
        patient = (members - members.mean()).abs().idxmin()
        model = model.edited(Edit.add(patient, np.exp(residuals[patient])), recalibrate_on=(X, y))
    yield model
    for _ in range(SCALINGS):
        terms = model.contributions(X, centred=True).drop(columns=list(model.deleted_))
        changes = ((expected - model.predict(X)) @ terms / (terms**2).sum()).clip(-0.9, 9)
        prototype = (changes.abs() * terms.std()).idxmax()
        model = model.edited(Edit.scale(prototype, 1 + changes[prototype]))
    yield model


def measure() -> Iterator[Row]:
    recovered_percentages = []
    for name in TRIAL_COHORTS:
        scores = []
        cohort = load_cohort(name)
        for split in range(3):
            train, test = split_cohort(cohort, split)
            clean = YatSurvival(random_state=split).fit(train.X, train.y)
            suspect, y = plant_artefact(train, clean)
            corrupted = YatSurvival(random_state=split).fit(train.X, y)
            scores.append(
                [
                    model.score(test.X, test.y)
                    for model in (corrupted, clean, *repair_model(corrupted, train.X, y, suspect))
                ]
            )
        lost, *recovered = np.mean(scores, axis=0)[1:] - np.mean(scores, axis=0)[0]
        recovered_percentages.append(100 * np.array(recovered) / lost)
        steps = f"{recovered_percentages[-1][0]:.0f}% by deleting, {recovered_percentages[-1][1]:.0f}% after adding"
        yield Row(f"Recovered of the {lost:.3f} lost on {name} ({steps})", recovered_percentages[-1][-1], "%")
    deleting, adding, scaling = np.mean(recovered_percentages, axis=0)
    yield Row("Mean recovered by deleting", deleting, "%")
    yield Row(f"After {ADDITIONS} additions too", adding, "%")
    yield Row(f"After {SCALINGS} scalings too", scaling, "%", minimum=80)
