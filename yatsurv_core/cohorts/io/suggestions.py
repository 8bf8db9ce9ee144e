"""Suggested outcome columns, for the user to confirm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import pandas as pd

from .cells import NO_VALUE_PATTERN
from .columns import ColumnReader
from .name_patterns import (
    is_birth_date_name,
    is_entry_date_name,
    is_exit_date_name,
    is_patient_id_name,
    is_status_name,
    is_time_name,
    parse_endpoint,
)
from .table import Table

# These bound the time that a suggestion takes.
_MAX_ROWS = 500
_MAX_COLUMNS = 500
_MAX_END_DATES = 12

_MAX_STATUS_LEVELS = 6


@dataclass(frozen=True)
class ColumnSuggestion:
    """Column names, or None where nothing fits. ``fallback`` is used where ``time`` or ``end`` is missing."""

    time: str | None
    event: str | None
    id: str | None
    start: str | None
    end: str | None
    fallback: str | None = None


@dataclass(frozen=True)
class _Candidate:
    """An event column, and one or two columns of its follow-up: all times or all end dates."""

    event: str | None
    follow_up: tuple[str, ...] = ()
    has_dates: bool = False


def suggest_columns(table: Table, like: object = None) -> ColumnSuggestion:
    """Suggest the outcome columns of the model ``like``, or else a status and a follow-up that fit together."""
    sample = table.frame.iloc[:: len(table.frame) // _MAX_ROWS + 1]
    reader = ColumnReader(replace(table, frame=sample), like=like)
    options = reader.model_options
    names = table.frame.columns.tolist()
    dates = [name for name in names[:_MAX_COLUMNS] if not is_birth_date_name(name) and reader.has_dates(name)]
    start = options.start or max(dates, key=is_entry_date_name, default=None)
    ends = sorted((name for name in dates if name != start), key=is_exit_date_name, reverse=True)
    times = [
        name
        for name in filter(is_time_name, names)
        if name not in dates and reader.read_text(name).match_pattern(r"[\d.,]+").sum() > 2
    ]
    events = [options.event] if options.event else list(filter(is_status_name, names))
    candidates = _find_candidates(reader, events, times, ends[:_MAX_END_DATES])
    best = min(candidates, key=_rank_candidate, default=_Candidate(options.event))
    follow_up = iter(options.time or options.end or best.follow_up)
    first = next(follow_up, None)
    fallback = next(follow_up, None)
    id = options.id or next(filter(is_patient_id_name, names), None)
    if not options.time and (options.end or best.has_dates):
        return ColumnSuggestion(None, best.event, id, start, first, fallback)
    return ColumnSuggestion(first, best.event, id, None, None, fallback)


def _find_candidates(
    reader: ColumnReader, events: Sequence[str], times: Sequence[str], ends: Sequence[str]
) -> Iterator[_Candidate]:
    """Pair each of ``events`` with the follow-up of the same endpoint that is filled for two of its levels."""
    texts = {name: reader.read_text(name).mask_pattern(NO_VALUE_PATTERN) for name in (*times, *ends)}
    is_filled = pd.DataFrame({name: text.is_present[text.codes] for name, text in texts.items()})
    for event in events:
        status = reader.read_categories(event)
        if not 0 < len(status.categories) <= _MAX_STATUS_LEVELS:
            continue
        endpoint = parse_endpoint(event) or "os"
        for has_dates, names in ((False, times), (True, ends)):
            names = [name for name in names if parse_endpoint(name) in (endpoint, "")]
            # The time of the event itself is missing for many, whose follow-up is then in a second column.
            pairs = [
                (first, fallback)
                for first, fallback in permutations(names, 2)
                if parse_endpoint(first) and is_filled[first].mean() < 0.95
            ]
            for follow_up in (*pairs, *((name,) for name in names)):
                coverage = is_filled[list(follow_up)].any(axis=1).groupby(status, observed=True).mean()
                if coverage.nlargest(2).min() > 0.8:
                    yield _Candidate(event, follow_up, has_dates)


def _rank_candidate(candidate: _Candidate) -> tuple[bool, bool, bool]:
    """Prefer times to dates, then overall survival, then names that both state the endpoint."""
    endpoint = parse_endpoint(str(candidate.event))
    is_matched = endpoint and parse_endpoint(candidate.follow_up[0])
    return candidate.has_dates, endpoint not in ("os", ""), not is_matched
