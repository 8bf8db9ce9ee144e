"""A table of predictions for new patients, with flags for those that are less reliable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yatsurv_core.frames import Covariates, select_columns
from yatsurv_core.preprocessing import flag_far_values, flag_outside_range
from yatsurv_core.runtime import make_batch_slices
from yatsurv_core.survival import check_times, compute_event_risk

from .base import SurvivalModel
from .designs import get_stratum_codes
from .entry import describe_min_entry, get_min_entry, read_entry_times
from .forecasting import compute_end_times
from .new_data import check_new_data, describe_new_data
from .summaries import median_survival, restricted_mean

# About 40 MB of encoded rows.
_BATCH_ELEMENTS = 5_000_000


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row per patient in ``table``, and ``notes`` on missing values, unseen levels and unsupported times."""

    table: pd.DataFrame
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """Return ``table``."""
        return self.table


def predict_patients(
    model: SurvivalModel,
    X: Covariates,
    times: ArrayLike = (),
    *,
    entry: str | None = None,
    summaries: bool = False,
    same_units: bool = False,
) -> Predictions:
    """Return the risk, the probabilities at ``times`` and the flags of each patient.

    Parameters
    ----------
    model : SurvivalModel
        A fitted model of this library.
    X : data frame
        Columns are matched by name. A stratified model needs its strata among them.
    times : array-like
        Past the training follow-up a probability is NaN, and ``past_follow_up`` lists those times.
    entry : str, optional
        The column with the time already survived, from which ``times`` then count. A model fitted with delayed
        entry needs one, by default that of its training file. For an entry earlier than the model supports, every
        probability is NaN and ``before_supported_entry`` is true.
    summaries : bool
        Add the median survival, and the restricted mean up to each time. They cost a whole curve per patient.
    same_units : bool
        Confirm that the covariates are in the model's units although a column looks different.

    Returns
    -------
    Predictions
        Where events compete, survival is free of any event, and each cause has its cumulative incidence. A Yat
        model also gives its shift flag and the three prototypes that move each patient furthest from the average
        risk, with their centred terms and whether the patient activates each more ("like") or less than usual.
    """
    frame = model.encoder_.select_columns(X)
    grid = pd.unique(check_times(times))
    check_new_data(model, frame, same_units=same_units)
    notes = [*frame.attrs.get("warnings", ()), *describe_new_data(model, frame)]
    patients = frame.copy(deep=False)
    if strata := model.strata_:
        patients[strata.name] = select_columns(X, [strata.name]).iloc[:, 0].array
    start = None
    if len(grid) or summaries:
        start = read_entry_times(model, X, entry)
        notes += _describe_design(model, has_entry=start is not None)
    table = _predict_in_batches(model, patients, grid, start, summaries)

    far_flags = flag_far_values(model.encoder_, frame)
    if far_flags.any(axis=None):
        table["far_outside_training"] = _join_flagged_names(far_flags)
    is_early = np.zeros(len(frame), dtype=bool) if start is None else start < get_min_entry(model, patients)
    if is_early.any():
        table["before_supported_entry"] = is_early
        notes.append(
            f"Probabilities are left empty for {is_early.sum():,} of {len(frame):,} patients, who entered "
            "before the model's curves start. Enough training patients were at risk only from "
            f"{describe_min_entry(get_min_entry(model, patients)[is_early])}."
        )
    late_flags = pd.DataFrame(
        {f"{time:.10g}": table[f"survival_at_{time:.10g}"].isna().to_numpy() & ~is_early for time in grid}
    )
    if late_flags.any(axis=None):
        table["past_follow_up"] = _join_flagged_names(late_flags)
        notes.append(_describe_late_times(model, late_flags))
    if summaries and table["median_survival"][~is_early].isna().any():
        notes.append("A median is left empty where survival stays above one half to the end of follow-up.")
    if model.provenance_.ignores_competing_event and len(grid):
        table["ignores_competing_event"] = True
        notes.append("All probabilities ignore the competing event, which was treated as censoring.")
    return Predictions(table.rename_axis(_choose_index_name(frame, table)), tuple(notes))


def _describe_design(model: SurvivalModel, *, has_entry: bool) -> list[str]:
    notes = []
    if has_entry:
        notes.append("Times count from each patient's entry, given that they were free of events then.")
    if model.cause_models_:
        event = model.provenance_.causes[0]
        notes.append(
            f"Events compete: incidence_at is the probability of {event}, risk ranks its cause-specific "
            "hazard, and survival is free of any event."
        )
    return notes


def _describe_late_times(model: SurvivalModel, late_flags: pd.DataFrame) -> str:
    follow_up = f"{model.unique_times_[-1]:.10g}"
    if model.strata_:
        follow_up += " or, in a stratum, sooner"
    late_times = "; ".join(late_flags.columns[late_flags.any()])
    if any(late_flags.any() != late_flags.all()):
        late_times += " for some patients"
    return f"Training follow-up ended at {follow_up}, so survival is left empty at {late_times}."


def _predict_in_batches(
    model: SurvivalModel, patients: pd.DataFrame, times: np.ndarray, start: np.ndarray | None, summaries: bool
) -> pd.DataFrame:
    batch_size = _BATCH_ELEMENTS // max(model.encoder_.width, 100)
    tables = []
    # A table without rows still gets its columns, from one empty batch.
    for batch in make_batch_slices(max(len(patients), 1), batch_size):
        batch_start = None if start is None else start[batch]
        tables.append(_predict_batch(model, patients.iloc[batch], times, batch_start, summaries))
    return pd.concat(tables)


def _predict_batch(
    model: SurvivalModel, patients: pd.DataFrame, times: np.ndarray, start: np.ndarray | None, summaries: bool
) -> pd.DataFrame:
    strata = model.strata_
    frame = patients[model.encoder_.names] if strata else patients
    encoded = model.encoder_.transform(frame)
    columns: dict[str, ArrayLike] = {}
    if strata:
        columns["stratum"] = patients[strata.name].to_numpy()
    if start is not None:
        columns["entry"] = start
    columns["risk"] = model._predict_risk(encoded)
    if len(times):
        rows = (
            np.column_stack([encoded, get_stratum_codes(strata, patients[strata.name])])
            if strata
            else encoded
        )
        for prefix, curves in _predict_probabilities(model, rows, times, start).items():
            columns |= {
                f"{prefix}_at_{time:.10g}": values for time, values in zip(times, curves.T, strict=True)
            }
    if summaries:
        columns["median_survival"] = median_survival(model, patients, entry=start)
        for time in times[times > 0]:
            columns[f"restricted_mean_to_{time:.10g}"] = restricted_mean(model, patients, time, entry=start)
    columns |= model._make_prediction_columns(frame, encoded)
    columns["imputed"] = _join_flagged_names(frame.isna())
    columns["outside_training"] = _join_flagged_names(_flag_outside_training(model, frame))
    return pd.DataFrame(columns, index=frame.index)


def _predict_probabilities(
    model: SurvivalModel, rows: np.ndarray, times: np.ndarray, start: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Return arrays of shape ``(patients, times)``, keyed by the prefix of their columns' names."""
    end_times = compute_end_times(times, start)
    hazard = model._predict_hazard_between(rows, start, end_times)
    if not model.cause_models_:
        return {"survival": np.exp(-hazard)}
    incidences = {"incidence": compute_event_risk(hazard)}
    for cause in model.cause_models_:
        cause_hazard = model.for_cause(cause)._predict_hazard_between(rows, start, end_times)
        incidences[f"incidence_of_{model.provenance_.causes[cause - 1]}"] = compute_event_risk(cause_hazard)
    return {"survival": (1 - np.sum(list(incidences.values()), axis=0)).clip(0)} | incidences


def _flag_outside_training(model: SurvivalModel, frame: pd.DataFrame) -> pd.DataFrame:
    unseen = model.encoder_.flag_unseen(frame)
    outside = flag_outside_range(model.encoder_, frame).reindex(columns=unseen.columns, fill_value=False)
    return unseen | outside.to_numpy()


def _join_flagged_names(flags: pd.DataFrame) -> np.ndarray:
    """Return, for each row, the names of its true columns."""
    names = np.full(len(flags), "", dtype=object)
    for name, column in flags.loc[:, flags.any()].items():
        rows = np.flatnonzero(column)
        names[rows] += np.where(names[rows] == "", str(name), f"; {name}").astype(object)
    return names


def _choose_index_name(frame: pd.DataFrame, table: pd.DataFrame) -> object:
    names = frame.index.names
    if len(names) > 1:
        return names
    return "patient" if names[0] is None or names[0] in table else names[0]
