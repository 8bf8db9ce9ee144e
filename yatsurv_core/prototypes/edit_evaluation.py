"""Evaluate edits of a Yat model on held-out patients."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.metrics import (
    Estimate,
    GroupCalibration,
    Scorer,
    compare_forecasts,
    compute_group_calibration,
    score,
    split_into_tertiles,
)
from yatsurv_core.models import match_causes
from yatsurv_core.models.predictors import make_predictor
from yatsurv_core.models.yat import Edit, EditedPrototypeSet, EncodedRows, YatSurvival
from yatsurv_core.survival import Forecast, fit_cox, select_trial_horizons

from .decomposition import compute_hazard_ratios
from .interpretability import compute_selectivity

MOVEMENT_THRESHOLD = 0.1
"""A patient has moved if their score changes by this much more or less than the mean score: about 10% in hazard."""

# Larger samples would make an edit take over a second, and change no figure that is shown.
_MAX_TRAINING_ROWS = 50_000
_MAX_TEST_ROWS = 20_000
# On standardised activations, a prior standard deviation of 0.1 for each adjustment: about the size of one term.
_REFIT_RIDGE = 100.0
_METRICS = ("concordance", "integrated_brier")


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """One model on the held-out patients. ``risk`` is its log-risk, and ``average`` the training mean of that."""

    forecast: Forecast
    risk: np.ndarray
    average: float
    concordance: float
    integrated_brier: float
    calibration: GroupCalibration


@dataclass(frozen=True, eq=False)
class EditEffect:
    """The held-out ``patients`` before and after some ``edits``.

    Attributes
    ----------
    deleted : tuple of int
        Every prototype that is now deleted.
    nearest : ndarray of shape (patients,)
        Each patient's nearest prototype, added ones included.
    movement : ndarray of shape (patients,)
        Each patient's change in score minus the mean change, which the new baseline hazard absorbs.
    model : YatSurvival
        After the edits.
    """

    edits: tuple[Edit, ...]
    deleted: tuple[int, ...]
    patients: pd.Index
    nearest: np.ndarray
    movement: np.ndarray
    before: HeldOutScores
    after: HeldOutScores
    model: YatSurvival

    @property
    def near(self) -> np.ndarray:
        """A mask of the patients whose nearest prototype was edited."""
        return np.isin(self.nearest, np.array([edit.prototype for edit in self.edits]))

    @property
    def moved(self) -> np.ndarray:
        return np.abs(self.movement) >= MOVEMENT_THRESHOLD

    @property
    def selectivity(self) -> float:
        """Mean absolute movement of the ``near`` patients over that of the rest; NaN with fewer than three."""
        return compute_selectivity(np.abs(self.movement), self.near)

    def movers(self) -> pd.DataFrame:
        """Return the patients who moved, furthest first, with their hazard ratios against the average patient."""
        columns = {
            "hazard ratio before": compute_hazard_ratios(self.before.risk - self.before.average),
            "hazard ratio after": compute_hazard_ratios(self.after.risk - self.after.average),
            "movement": self.movement,
            "nearest prototype": self.nearest,
        }
        order = np.argsort(-np.abs(self.movement), kind="stable")
        return pd.DataFrame(columns, self.patients).iloc[order[: self.moved.sum()]]

    def to_frame(self) -> pd.DataFrame:
        columns = {
            "score before": self.before.risk,
            "score after": self.after.risk,
            "movement": self.movement,
            "nearest to an edited prototype": self.near,
        }
        return pd.DataFrame(columns, index=self.patients)


class EditBench:
    """Evaluates edits of one model on one split. Beyond 50,000 training or 20,000 held-out patients it samples.

    Parameters
    ----------
    model : YatSurvival
        Edits apply on top of any that it has. Where events compete, they are of the cohort's event of interest.
    train : Cohort
        The training patients, on whom each edit's baseline hazard is estimated again.
    test : Cohort
        The held-out patients, on whom the metrics are computed.
    """

    def __init__(self, model: YatSurvival, train: Cohort, test: Cohort) -> None:
        self.model = match_causes(model, train)
        self.train = sample_cohort(train, _MAX_TRAINING_ROWS)
        self.test = sample_cohort(test, _MAX_TEST_ROWS)
        self.sampled = len(self.train) < len(train) or len(self.test) < len(test)
        self._patient_tables = [test.X, train.X]
        self._training_rows = EncodedRows(self.model.encode(self.train.X), self.train.outcome)
        self._encoded_test = self.model.encode(self.test.X)
        self.model._check_training_outcome(*self._training_rows)
        original = self._make_model(self.model.state_)
        follow_up = make_predictor(original, train.X).get_usable_follow_up(self.test)
        self._scorer = Scorer(
            self.test.outcome, select_trial_horizons(self.test.outcome, follow_up=follow_up)
        )
        self._original_scores = self._evaluate_model(original)

    def effect(self, edits: Iterable[Edit | int]) -> EditEffect:
        """Apply ``edits`` in order, and evaluate the result.

        Parameters
        ----------
        edits : iterable of Edit or int
            A bare id deletes that prototype.

        Returns
        -------
        EditEffect
        """
        state = self._apply_edits(list(edits))
        model = self._make_model(state)
        scores = self._evaluate_model(model)
        return EditEffect(
            edits=state.edits[len(self.model.edits_) :],
            deleted=state.deleted,
            patients=self.test.X.index.rename("patient"),
            nearest=state.prototypes.compute_squared_distances(self._encoded_test).argmin(axis=1),
            movement=self._compute_movement(scores),
            before=self._original_scores,
            after=scores,
            model=model,
        )

    def changes(self, effect: EditEffect, *, n_bootstrap: int = 200) -> dict[str, Estimate]:
        """Return edited minus original ``"concordance"`` and ``"integrated_brier"``, with paired 95% intervals.

        The interval covers the sampling of held-out patients, not the choice of an edit by looking at them.

        Parameters
        ----------
        effect : EditEffect
            A result of ``effect``.
        n_bootstrap : int
            The number of resamples of the held-out patients.

        Returns
        -------
        dict of str -> Estimate
        """
        forecasts = {"after": effect.after.forecast, "before": effect.before.forecast}
        comparison = compare_forecasts(self.test.outcome, forecasts, _METRICS, n_bootstrap)
        return dict(comparison.comparators["before"].differences)

    def alternatives(self, deleted: Iterable[int], *, n_bootstrap: int = 500) -> pd.DataFrame:
        """Compare a deletion with two other ways to remove these prototypes, one row each after the original.

        *Readout refitted* rescales the remaining weights and lets each adjust under a ridge penalty.
        *Retrained* starts again without the training patients nearest to the deleted prototypes.
        The change in concordance has a paired 95% interval.

        Parameters
        ----------
        deleted : iterable of int
            The ids of the prototypes.
        n_bootstrap : int
            The number of resamples of the held-out patients.

        Returns
        -------
        DataFrame
        """
        state = self.model.without(deleted).state_
        effect = self.effect(state.edits[len(self.model.edits_) :])
        refitted = self._make_model(self._refit_weights(state))
        remaining = self.train.subset(~np.isin(self.model.nearest_prototype(self.train.X), effect.deleted))
        if remaining.event.sum() < 2:
            raise InputError(
                "Too few events are left to retrain without those patients. Delete fewer prototypes."
            )
        retrained = clone(self.model).fit(remaining.X, remaining.y)
        variants = {
            "Original": effect.before,
            "Deleted": effect.after,
            "Readout refitted": self._evaluate_model(refitted),
            f"Retrained without {len(self.train) - len(remaining):,} patients": self._evaluate_model(
                retrained
            ),
        }
        forecasts = {name: variant.forecast for name, variant in variants.items()}
        scores = score(self.test.outcome, forecasts, ["concordance"], n_bootstrap)
        rows = []
        for name, variant in variants.items():
            change = scores.difference(name, "Original", "concordance")
            variant_effect = replace(effect, movement=self._compute_movement(variant))
            rows.append(
                {
                    "Concordance": variant.concordance,
                    "Change": change.value,
                    "Low": change.low,
                    "High": change.high,
                    "Integrated Brier": variant.integrated_brier,
                    "Reliability gap": variant.calibration.gap,
                    "Patients moved": int(variant_effect.moved.sum()),
                    "Selectivity": variant_effect.selectivity,
                }
            )
        return pd.DataFrame(rows, index=pd.Index(variants, name="Model"))

    def _apply_edits(self, edits: list[Edit | int]) -> EditedPrototypeSet:
        ids = [edit for edit in edits if not isinstance(edit, Edit)]
        if len(ids) == len(edits):
            return self.model.without(ids).state_
        full_edits = [edit if isinstance(edit, Edit) else Edit.delete(edit) for edit in edits]
        return self.model._apply_edits(full_edits, self._training_rows, self._patient_tables)

    def _make_model(self, state: EditedPrototypeSet) -> YatSurvival:
        return self.model._copy_with_state(state, self._training_rows)

    def _refit_weights(self, state: EditedPrototypeSet) -> EditedPrototypeSet:
        activations = state.prototypes.compute_activations(self._training_rows.encoded)
        weights = state.prototypes.average_weights
        stds = activations.std(axis=0)
        free_ids = np.flatnonzero(~np.isin(np.arange(len(weights)), state.deleted) & (stds > 1e-9))
        # Each column is one direction in which the weights may move. The first, made large, is almost unpenalised.
        directions = np.column_stack([100 * weights, np.eye(len(weights))[:, free_ids] / stds[free_ids]])
        outcome = self.train.outcome.censor_competing_events().normalise_weights()
        fit = fit_cox(activations @ directions, outcome, ridge=_REFIT_RIDGE)
        return replace(state, prototypes=state.prototypes.replace_weights(directions @ fit.coefficients))

    def _compute_movement(self, scores: HeldOutScores) -> np.ndarray:
        change = scores.risk - self._original_scores.risk
        return change - self.test.outcome.compute_mean(change)

    def _evaluate_model(self, model: YatSurvival) -> HeldOutScores:
        outcome = self.test.outcome
        forecast = model.forecast(self.test.X, self._scorer.times, outcome.entry)
        concordance, integrated_brier = map(float, self._scorer.compute_values(forecast, *_METRICS))
        tertiles = split_into_tertiles(forecast.risk, outcome)
        calibration = compute_group_calibration(outcome, forecast.survival(), forecast.times, tertiles)
        # Where events compete, a forecast ranks by incidence and not by this cause's score.
        risk = forecast.risk if forecast.proportional else model.predict(self.test.X)
        return HeldOutScores(forecast, risk, model.average_risk_, concordance, integrated_brier, calibration)
