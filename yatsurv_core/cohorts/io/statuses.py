"""What each value of the event column means: the event, censoring or a competing event.

Only plain codings are read without a declaration: flags such as 0/1 and yes/no, dead/alive, and 0/1/2.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from yatsurv_core.cohorts.messages import (
    STATUS_ARGUMENTS,
    Doubt,
    Question,
    ReadOptionError,
    format_list,
    format_value,
)
from yatsurv_core.cohorts.names import normalize_text
from yatsurv_core.exceptions import InputError

from .cells import is_unknown_label
from .columns import ColumnReader
from .name_patterns import is_censoring_name

EVENT, CENSORED, COMPETING = STATUS_ARGUMENTS

_NO_CENSORING = "none"
"""The ``censored_value`` of a cohort in which every patient was followed to some event."""

_FLAGS = dict.fromkeys(["1", "true", "t", "yes", "y", "checked"], True)
_FLAGS |= dict.fromkeys(["0", "false", "f", "no", "n", "unchecked"], False)
_VITAL_STATES = dict.fromkeys(["dead", "died", "death", "deceased", "event"], True)
_VITAL_STATES |= dict.fromkeys(["alive", "living", "survived", "censored", "no event"], False)
_CODE_PREFIX = re.compile(r"^(\d) ?[:=] ?")  # cBioPortal writes 1:DECEASED.
_MAX_STATUS_VALUES = 50  # More than any list of causes that a status holds.
_MIN_EVENTS_PER_CAUSE = 20  # Fewer leave too few events in a split.
_MAX_COMPETING_CAUSES = 3  # More crowd a chart.


@dataclass(frozen=True)
class Statuses:
    """The event column, interpreted.

    Attributes
    ----------
    cause : ndarray of int8
        Per row, as in ``Outcome``. An undeclared value counts as competing until it is declared.
    cause_names : tuple of str
        Empty where nothing competes.
    declared : dict
        Argument of ``read_cohort`` -> the values that a model must remember.
    doubt : Doubt or None
        The question on the undeclared values.
    """

    cause: np.ndarray
    cause_names: tuple[str, ...]
    declared: dict[str, Any]
    ignores_competing_event: bool
    doubt: Doubt | None


def read_status_levels(reader: ColumnReader, name: str, declared: Sequence[object] = ()) -> pd.Categorical:
    """Read the event column as levels. A value such as "unknown" is missing, unless it is among ``declared``."""
    status = reader.read_categories(name)
    level_count = len(status.categories)
    if level_count > _MAX_STATUS_VALUES:
        raise InputError(
            f"'{name}' has {level_count:,} different values. Choose an event column, such as 1 or 0."
        )
    unknown = set(filter(is_unknown_label, status.categories))
    model_values = (value for meaning in STATUS_ARGUMENTS for value in getattr(reader.model_options, meaning))
    unknown -= {_find_level(reader, name, status.categories, value) for value in (*declared, *model_values)}
    return status.remove_categories(list(unknown))


def resolve_meanings(
    reader: ColumnReader, name: str, levels: Sequence[str], arguments: Mapping[str, Sequence[object]]
) -> dict[str, str]:
    """Map levels to their meaning: from ``arguments``, else from a model's options, else from a plain coding.

    A level that none of those settles is absent from the result.
    """
    declared = _match_arguments(reader, name, levels, arguments)
    inherited = _match_model_options(reader, name, levels)
    if events := _select_levels(declared, levels, EVENT):
        # The model's event competes with another of its causes, and otherwise needs a new declaration.
        are_model_causes = all(inherited.get(level) == COMPETING for level in events)
        for level in _select_levels(inherited, levels, EVENT):
            del inherited[level]
            if are_model_causes:
                inherited[level] = COMPETING
    meanings = inherited | declared
    if EVENT not in meanings.values():
        undeclared = [level for level in levels if level not in meanings]
        meanings |= _read_plain_coding(name, undeclared)
    if EVENT not in meanings.values():
        return meanings
    is_uncensored = _is_uncensored(reader, name, arguments)
    return _complete_meanings(name, levels, meanings, is_uncensored=is_uncensored) | meanings


def read_statuses(
    reader: ColumnReader, name: str, status: pd.Categorical, arguments: Mapping[str, Sequence[object]]
) -> Statuses:
    """Interpret ``status``, the levels of column ``name``. Raise ``Question`` if the event itself is undeclared."""
    levels = status.categories.tolist()
    meanings = resolve_meanings(reader, name, levels, arguments)
    events, censored, competing = (_select_levels(meanings, levels, meaning) for meaning in STATUS_ARGUMENTS)
    undeclared = [level for level in levels if level not in meanings]
    if undeclared and not events:
        raise Question({name: _make_event_doubt(reader, name, status, undeclared)})
    doubt = None
    if undeclared:
        reason = (
            f"also holds {format_list(undeclared, max_count=_MAX_STATUS_VALUES)}. "
            "Say of each whether it is the event, "
            "censoring (the event could still follow) or a competing event (it no longer could)."
        )
        doubt = Doubt(reason, tuple(undeclared), CENSORED)

    groups = [events, *_group_competing_levels(status.value_counts()[competing + undeclared])]
    codes = {level: code for code, group in enumerate(groups, start=1) for level in group}
    cause = np.array([*(codes.get(level, 0) for level in levels), 0], dtype=np.int8)[status.codes]

    declared = {EVENT: tuple(events), CENSORED: tuple(censored), COMPETING: tuple(competing)}
    if meanings == _read_plain_coding(name, levels):
        # A plain 0 or 1 is not remembered for a model, since it would mislead in a file that is coded 1/2.
        declared = dict.fromkeys(declared, ())
    elif competing and not censored and _is_uncensored(reader, name, arguments):
        declared[CENSORED] = (_NO_CENSORING,)
    defaults = _complete_meanings(name, levels, dict.fromkeys(events, EVENT), is_uncensored=False)
    ignored = [
        level for level in censored if defaults.get(level) == COMPETING or _VITAL_STATES.get(level.lower())
    ]
    if ignored:
        reader.notes.append(
            f"In '{name}', {format_list(ignored)} counts as censoring. "
            "If that is another kind of event, probabilities ignore it and overstate the risk."
        )
    return Statuses(cause, _make_cause_names(name, groups), declared, bool(ignored), doubt)


def _select_levels(meanings: Mapping[str, str], levels: Sequence[str], meaning: str) -> list[str]:
    return [level for level in levels if meanings.get(level) == meaning]


def _make_cause_names(name: str, groups: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Name each group of levels of column ``name``, the event first. A single group has no name."""
    events, *competing_groups = groups
    if not competing_groups:
        return ()
    labels = [" or ".join(events)]
    labels += [" or ".join(group) if len(group) < 3 else "other causes" for group in competing_groups]
    return tuple(f"{name} {label}" if label[0].isdigit() else label for label in labels)


def _match_model_options(reader: ColumnReader, name: str, levels: Sequence[str]) -> dict[str, str]:
    """Map levels to the meanings that a model has for them, if its event column is ``name``."""
    meanings: dict[str, str] = {}
    if reader.model_options.event == name:
        for meaning in STATUS_ARGUMENTS:
            for value in getattr(reader.model_options, meaning):
                if level := _find_level(reader, name, levels, value):
                    meanings[level] = meaning
    return meanings


def _is_uncensored(reader: ColumnReader, name: str, arguments: Mapping[str, Sequence[object]]) -> bool:
    model_values = reader.model_options.censored_value if reader.model_options.event == name else ()
    return [format_value(value).lower() for value in arguments.get(CENSORED) or model_values] == [
        _NO_CENSORING
    ]


def _match_arguments(
    reader: ColumnReader, name: str, levels: Sequence[str], arguments: Mapping[str, Sequence[object]]
) -> dict[str, str]:
    meanings: dict[str, str] = {}
    for meaning, values in arguments.items():
        for value in values:
            level = _find_level(reader, name, levels, value)
            if level is None and meaning == CENSORED and format_value(value).lower() == _NO_CENSORING:
                continue
            if level is None:
                raise ReadOptionError(
                    f"No patient has the {meaning.replace('_', ' ')} '{format_value(value)}': "
                    f"'{name}' holds {format_list(levels)}. Choose again.",
                    meaning,
                )
            if meanings.setdefault(level, meaning) != meaning:
                raise ReadOptionError(
                    f"'{level}' of '{name}' is given two meanings. Choose one.", meanings[level], meaning
                )
    return meanings


def _read_plain_coding(name: str, levels: Sequence[str]) -> dict[str, str]:
    """Map at most two ``levels`` that plainly mean event and censoring. Return nothing for any other coding."""
    flags = [_read_flag(level, trust_flags=not is_censoring_name(name)) for level in levels]
    if None in flags or len(set(flags)) < len(flags):
        return {}
    return {level: EVENT if flag else CENSORED for level, flag in zip(levels, flags, strict=True)}


def _complete_meanings(
    name: str, levels: Sequence[str], meanings: Mapping[str, str], *, is_uncensored: bool
) -> dict[str, str]:
    """Map the other levels whose meaning follows from the coding, once the event is known."""
    others = [level for level in levels if level not in meanings]
    trust_flags = not is_censoring_name(name)
    censored = [level for level in others if _read_flag(level, trust_flags=trust_flags) is False]
    codes = {level: level[0] if _CODE_PREFIX.match(level) else level for level in levels}
    is_pair = len(levels) == 2 and all(code.isdigit() or code.lower() in _FLAGS for code in codes.values())
    # CDISC's CNSR is 0 for the event, and numbers the reasons for censoring.
    if not is_uncensored and (is_pair or name.lower() == "cnsr") and CENSORED not in meanings.values():
        censored = others
    zeros = [level for level in levels if codes[level] == "0" and meanings.get(level, CENSORED) == CENSORED]
    is_zero_one_two = zeros and trust_flags and set(codes.values()) <= {"0", "1", "2"}
    competing = others if is_uncensored or is_zero_one_two else []
    return dict.fromkeys(competing, COMPETING) | dict.fromkeys(censored, CENSORED)


def _make_event_doubt(
    reader: ColumnReader, name: str, status: pd.Categorical, levels: Sequence[str]
) -> Doubt:
    reason = f"holds {format_list(levels, max_count=_MAX_STATUS_VALUES)}"
    if _read_plain_coding("", levels):
        reason += ", and is named like a censoring flag, where 1 or yes often means that there was no event"
    elif len(levels) > 2:
        rarest = status.value_counts().idxmin()
        reason += f"; the rarest is '{rarest}', in {reader.format_rows(status == rarest)}"
    request = "Say which values are the event"
    if not set(levels) <= {"0", "1", "2", *_FLAGS}:
        request += ", which are censoring, and which are competing events"
    return Doubt(f"{reason}. {request}.", tuple(levels), EVENT)


def _group_competing_levels(counts: pd.Series) -> list[list[str]]:
    """Give each common cause a model, and the rest one together. Only their sum affects the event of interest."""
    ranked = counts.sort_values(ascending=False, kind="stable")
    max_separate = _MAX_COMPETING_CAUSES
    if len(ranked) > _MAX_COMPETING_CAUSES:
        max_separate -= 1  # The pooled levels are one cause.
    separate_count = min(int((ranked >= _MIN_EVENTS_PER_CAUSE).sum()), max_separate)
    if 0 < separate_count < len(ranked) and ranked.iloc[separate_count:].sum() < _MIN_EVENTS_PER_CAUSE / 2:
        separate_count -= 1
    groups = [[level] for level in counts.index if level in ranked.index[:separate_count]]
    pooled = [level for level in counts.index if level in ranked.index[separate_count:]]
    return [*groups, pooled] if pooled else groups


def _read_flag(level: str, *, trust_flags: bool) -> bool | None:
    """Return whether ``level`` is the event, by its word or by a 0 or 1 before it. None if it does not say."""
    word = _CODE_PREFIX.sub("", level.lower())
    if word in _FLAGS:
        return _FLAGS[word] if trust_flags else None
    code = _CODE_PREFIX.match(level)
    return _VITAL_STATES.get(word, _FLAGS.get(code[1]) if code else None)


def _find_level(reader: ColumnReader, name: str, levels: Sequence[str], value: object) -> str | None:
    """Find the level that ``value`` means: by its spelling, its code or its label."""
    text = re.sub(r"^(-?\d+)\.0+$", r"\1", normalize_text(format_value(value)).lower())
    spellings = {token: level for level in levels for token in _CODE_PREFIX.split(level.lower())}
    spellings |= {level.lower(): level for level in levels}
    label = normalize_text(reader.get_value_labels(name).get(text, text)).lower()
    synonym = {"1": "true", "0": "false", "true": "1", "false": "0"}.get(text)
    return next((spellings[key] for key in (text, label, synonym) if key and key in spellings), None)
