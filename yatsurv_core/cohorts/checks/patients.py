"""Finding patients who have several rows."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from yatsurv_core.cohorts.io import ColumnReader, ColumnValues, RowSelection, is_patient_id_name
from yatsurv_core.cohorts.messages import ReadOptionError, format_row_numbers
from yatsurv_core.cohorts.read_options import ReadOptions
from yatsurv_core.survival import Outcome
from yatsurv_core.survival.intervals import find_continuations, has_interval_rows

from .screening import count_pairs

_ONE_ROW_REMEDY = (
    "A row for each visit or endpoint counts one patient several times. "
    "Give one row per patient, with the values known at time 0."
)
_MAX_EVENTS = 20_000  # The earliest events stand for all in the search for repeats.
_MAX_ROWS_PER_PATIENT = 20  # Larger clusters are centres, within which patients may still repeat.
_MIN_PATIENTS = 10  # Fewer could show the pattern of visits by chance.


def check_patients(
    reader: ColumnReader, roles: ReadOptions, rows: RowSelection, outcome: Outcome, id_names: Collection[str]
) -> tuple[pd.Index, bool]:
    """Reject ids and clusters that show several of ``rows`` to be one patient.

    ``id_names`` are columns that are only named like ids. Return the index of the cohort, and whether the
    patients are known to be distinct, so that their covariates need no search for repeats.
    """
    if roles.frequency:
        return pd.RangeIndex(1, len(outcome) + 1, name="patient"), True
    row_numbers = reader.table.frame.index[rows]
    # One patient can give several samples, so sample ids identify nobody.
    names = [roles.id] if roles.id else []
    if not roles.id or "sample" in roles.id.lower():
        names += [name for name in reader.table.columns if name in id_names]
    id_columns = [reader.read_ids(name)[rows] for name in names]
    if not id_columns and is_patient_id_name(str(row_numbers.name)):
        id_columns = [row_numbers]
    for ids in id_columns:
        _check_ids(ids, row_numbers, outcome, is_declared=ids.name == roles.id)
    cluster_count = 0 if outcome.cluster is None else len(np.unique(outcome.cluster))
    if _check_interval_rows(outcome, row_numbers):
        reader.notes.append(
            f"These are start/stop rows of {cluster_count:,} patients, and each row is counted as "
            "a patient. A model can be fitted to them, but not evaluated."
        )
    if roles.cluster and not roles.separate_units:
        for groups in (reader.read_ids(roles.cluster)[rows], *id_columns):
            _check_separate_units(groups, row_numbers, outcome)
    has_small_clusters = len(outcome) < _MAX_ROWS_PER_PATIENT * cluster_count
    are_identified = (
        roles.separate_units or has_small_clusters or any("sample" not in name.lower() for name in names)
    )
    index = id_columns[0] if roles.id and id_columns[0].is_unique else reader.read_ids(None)[rows]
    return index, bool(are_identified)


def _check_ids(ids: pd.Index, row_numbers: pd.Index, outcome: Outcome, *, is_declared: bool) -> None:
    """Reject repeated ``ids``, unless each stays within one cluster. Undeclared ids are only named like them."""
    if is_declared and ids.hasnans:
        raise ReadOptionError(
            f"The id '{ids.name}' is empty in {format_row_numbers(row_numbers[ids.isna()])}. Fill it in."
        )
    if ids.dropna().is_unique:
        return
    is_repeat = ids.duplicated() & ids.notna()
    if outcome.cluster is not None:
        is_repeat &= ~pd.MultiIndex.from_arrays([ids, outcome.cluster]).duplicated()
    if not is_repeat.any():
        return
    first = ids[is_repeat][0]
    location = format_row_numbers(row_numbers[ids == first])
    message = f"The id '{first}' in column '{ids.name}' is repeated, in {location}. {_ONE_ROW_REMEDY}"
    options = []
    if not _describe_visits(ids.factorize()[0], outcome):
        message += " If the rows are separate units, such as two eyes, name the ids as the cluster."
        options.append("cluster")
    if not is_declared:
        message += " If it is no id, drop it."
        options.append("drop")
    raise ReadOptionError(message, *options)


def _check_separate_units(groups: pd.Index, row_numbers: pd.Index, outcome: Outcome) -> None:
    """Reject ``groups``, a cluster or ids that repeat within one, whose rows look like one patient's visits."""
    codes = groups.factorize()[0]
    if pattern := _describe_visits(codes, outcome):
        example = format_row_numbers(row_numbers[codes == np.bincount(codes[codes >= 0]).argmax()].unique())
        raise ReadOptionError(
            f"Rows with the same '{groups.name}' {pattern}, as in {example}. {_ONE_ROW_REMEDY} "
            "If they are separate units, such as two eyes, confirm that.",
            "separate_units",
        )


def _describe_visits(codes: np.ndarray, outcome: Outcome) -> str:
    """Say how rows with equal ``codes`` look like visits. Return an empty string if they do not."""
    rows = pd.DataFrame({"code": codes, "time": outcome.time, "events": outcome.cause > 0})[codes >= 0]
    rows["event_time"] = rows["time"].where(rows["events"])
    groups = rows.groupby("code").agg(
        size=("time", "size"),
        first_time=("time", "min"),
        last_time=("time", "max"),
        first_event_time=("event_time", "min"),
    )
    # Separate units are often censored together, so only groups with an event are evidence.
    groups = groups[groups["size"] > 1].dropna()
    if len(groups) and (groups["first_time"] == groups["last_time"]).mean() >= 0.9:
        return "share one outcome"
    # Start/stop rows have this pattern too, and their likelihood is right.
    is_event_last = groups["first_event_time"] == groups["last_time"]
    if outcome.entry is None and len(groups) >= _MIN_PATIENTS and is_event_last.mean() >= 0.95:
        return "have their event only in the last, like visits or intervals"
    return ""


def _check_interval_rows(outcome: Outcome, row_numbers: pd.Index) -> bool:
    """Return whether these are start/stop rows. Reject them if the cluster is not the patient."""
    if outcome.entry is None:
        return False
    if has_interval_rows(outcome.entry, outcome.time, outcome.cluster):
        return True
    continues = find_continuations(outcome.entry, outcome.time) & (outcome.cause[:-1] == 0)
    late_entries = np.sum(outcome.entry > outcome.entry.min())
    if continues.sum() >= max(_MIN_PATIENTS, late_entries / 2):
        raise ReadOptionError(
            f"These look like start/stop rows: the entry is the previous row's time in "
            f"{format_row_numbers(row_numbers[1:][continues])}. Name the patient id as the cluster.",
            "cluster",
        )
    return False


def check_repeats(columns: Mapping[str, ColumnValues], outcome: Outcome, row_numbers: pd.Index) -> None:
    """Reject events that share their time and their covariates ten times as often as by chance."""
    # Censored rows are no evidence, since a date of entry can fix their time.
    rows = np.flatnonzero(outcome.event)
    rows = rows[np.argsort(outcome.time[rows], kind="stable")[:_MAX_EVENTS]]
    time_codes = pd.factorize(outcome.time[rows])[0]
    tied_pairs = count_pairs(time_codes)
    if not tied_pairs or not columns:
        return
    keys = {f"'{name}'": pd.factorize(values[rows], sort=True)[0] for name, values in columns.items()}
    whole_row = np.unique(np.stack(list(keys.values()), axis=1), axis=0, return_inverse=True)[1].ravel()
    for name, codes in ({"covariates": whole_row} | keys).items():
        observed = np.flatnonzero(codes >= 0)
        groups = pd.Index((codes * len(rows) + time_codes)[observed])
        repeat_count = len(groups) - groups.nunique()
        expected = count_pairs(codes[observed]) * tied_pairs / math.comb(len(rows), 2)
        # One or two repeats are left to chance: registers round their values.
        if repeat_count <= max(2, 10 * expected) or pdtrc(repeat_count - 1, expected) >= 1e-4 / len(keys):
            continue
        # One column alone may just fix the time, as the hour of arrival fixes the fraction of a day.
        others = [other[observed] for other in keys.values() if other is not codes]
        is_id = len(np.unique(codes[observed])) >= groups.nunique() / 2
        row_steps = pd.Series(rows[observed]).groupby(groups.to_numpy()).diff().dropna()
        are_adjacent = (np.diff(rows) < 0).any() and (row_steps == 1).mean() > 0.5
        if is_id or are_adjacent or any(_correlate_within(groups, other) > 0.5 for other in others):
            example = format_row_numbers(
                row_numbers[np.sort(rows[observed][groups == groups.value_counts().idxmax()])]
            )
            raise ReadOptionError(
                f"More rows than chance explains have the same outcome and {name}, such as {example}. "
                f"{_ONE_ROW_REMEDY} If they are different people, confirm that, or name a column of ids.",
                "separate_units",
                "id",
            )


def _correlate_within(groups: pd.Index, values: np.ndarray) -> float:
    """Correlate each row's value with that of the previous row in its group."""
    current = pd.Series(values, dtype=float)
    with np.errstate(invalid="ignore"):
        return current.corr(current.groupby(groups.to_numpy()).shift())
