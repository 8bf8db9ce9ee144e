"""The cohort and the models that ``show`` or ``yatsurv open`` registers for every client."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_app.state.model_entry import ModelEntry
from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.models.predictors import check_direction, get_prediction_column


@dataclass(frozen=True, eq=False)
class StartupConfig:
    """What the dashboard opens on. ``train_test`` splits ``cohort`` if the user gave test patients."""

    cohort: Cohort
    models: tuple[ModelEntry, ...]
    train_test: tuple[Cohort, Cohort] | None


startup_config: StartupConfig | None = None


def set_startup_config(cohort: Cohort, models: Mapping[str, Any], test: Cohort | None = None) -> None:
    """Validate and register the arguments of ``show``, so that an error is raised now and not on a page."""
    global startup_config
    _check_cohort_type("cohort", cohort)
    if test is not None:
        _check_cohort_type("test", test)
    if not isinstance(models, Mapping):
        raise InputError("models must give each model a name, as in {'mine': model}.")
    # The copy is safe from later changes to the table. It is no longer built in, so no fit goes to disk.
    cohort = replace(cohort, X=cohort.X.copy(), catalogue_digest="")
    startup_config = _build_startup_config(cohort, models, test)


def _check_cohort_type(name: str, value: object) -> None:
    if not isinstance(value, Cohort):
        raise InputError(f"{name} must be a Cohort, not a {type(value).__name__}. See read_cohort.")


def _build_startup_config(cohort: Cohort, models: Mapping[str, Any], test: Cohort | None) -> StartupConfig:
    prediction_columns = {name for name in map(get_prediction_column, models.values()) if name in cohort.X}
    train = None
    if test is not None:
        cohort, train_mask, test_rows = _merge_test_patients(cohort, test)
        train = _drop_columns(cohort, prediction_columns).subset(train_mask)
        test = cohort.subset(test_rows)
    entries = tuple(
        ModelEntry.from_model(f"given-{number}", str(label), model, cohort.X, train)
        for number, (label, model) in enumerate(models.items(), start=1)
    )
    for entry in entries:
        _check_model(entry, cohort, cohort if test is None else test)
    # A column of predictions is not a covariate of the other models.
    feature_names = {name for entry in entries for name in entry.predictor.feature_names}
    cohort = _drop_columns(cohort, prediction_columns - feature_names)
    if test is None:
        return StartupConfig(cohort, entries, None)
    train = cohort.subset(train_mask)
    test = cohort.subset(test_rows)
    for entry in entries:
        if entry.classify_test_overlap(cohort, train, test) == "none":
            entry.predictor.held_out_digest = test.digest
    return StartupConfig(cohort, entries, (train, test))


def _drop_columns(cohort: Cohort, columns: set[Any]) -> Cohort:
    return replace(cohort, X=cohort.X.drop(columns=list(columns)))


def _check_model(entry: ModelEntry, cohort: Cohort, test: Cohort) -> None:
    """Raise ``InputError`` if ``entry`` cannot be used on ``cohort`` or scored on ``test``."""
    predictor = entry.predictor
    if reason := entry.find_incompatibility(cohort):
        raise InputError(f"{entry.label} does not suit this cohort. {reason}")
    causes = range(1, cohort.outcome.causes + 1)
    if not any(entry.match_cause(cohort, cause) for cause in causes):
        # This raises the reason, whereas the pages would only omit the model.
        predictor.match_causes(cohort)
    if not predictor.feature_names:
        predictor.forecast(test.X, np.empty(0))
    check_direction(predictor, test)


def _merge_test_patients(cohort: Cohort, test: Cohort) -> tuple[Cohort, np.ndarray, np.ndarray]:
    """Return the union of ``cohort`` and ``test``, a mask of its training rows, and the indices of its test rows."""
    _check_test_compatibility(cohort, test)
    category_dtypes = dict.fromkeys(cohort.X.select_dtypes("category"), "category")
    merged = replace(
        cohort,
        X=pd.concat([cohort.X, test.X[cohort.X.columns]]).astype(category_dtypes),
        y=np.concatenate([cohort.y, test.y]),
    )
    is_from_test = np.arange(len(merged)) >= len(cohort)
    row_hashes = pd.util.hash_pandas_object(merged.to_frame(), index=True).to_numpy()
    if not np.isin(row_hashes[is_from_test], row_hashes[~is_from_test]).any():
        # The ids may have been renumbered, and a held-out patient must not train the built-in models.
        row_hashes = pd.util.hash_pandas_object(merged.to_frame(), index=False).to_numpy()
    keep_mask = ~is_from_test | ~np.isin(row_hashes, row_hashes[~is_from_test])
    test_indices = pd.Index(pd.unique(row_hashes[is_from_test])).get_indexer(row_hashes)[keep_mask]
    merged = merged.subset(keep_mask)
    train_mask = test_indices < 0
    if not merged.event[train_mask].any():
        raise InputError("Outside test, no patient has an event. The cohort must hold the training patients.")
    if merged.X.index.has_duplicates:
        ids = [
            f"test-{patient_id}" if is_added else str(patient_id)
            for patient_id, is_added in zip(merged.X.index, is_from_test[keep_mask], strict=True)
        ]
        merged = replace(merged, X=merged.X.set_axis(pd.Index(ids, name=cohort.X.index.name)))
    # In the order of ``test``, so that resampling gives the same intervals as the library.
    test_rows = np.argsort(test_indices, kind="stable")[train_mask.sum() :]
    return merged, train_mask, test_rows


def _check_test_compatibility(cohort: Cohort, test: Cohort) -> None:
    if missing_columns := [name for name in cohort.X if name not in test.X]:
        raise InputError(f"test has no column '{missing_columns[0]}'. Give it the columns of the cohort.")
    if cohort.y.dtype != test.y.dtype:
        raise InputError("test and the cohort differ in their study design. Read both with the same options.")
    if cohort.time_unit and test.time_unit and cohort.time_unit != test.time_unit:
        raise InputError(
            f"test is in {test.time_unit}, but the cohort is in {cohort.time_unit}. Convert its times."
        )
