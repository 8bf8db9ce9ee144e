"""Normalisation of the names of columns, levels and time units."""

import re
import unicodedata

import numpy as np

DAYS_PER_UNIT = {
    "seconds": 1 / 86400,
    "minutes": 1 / 1440,
    "hours": 1 / 24,
    "days": 1.0,
    "weeks": 7.0,
    "months": 365.25 / 12,
    "years": 365.25,
}
UNITS_PER_YEAR = {"days": 365.0, "weeks": 52.0, "months": 12.0, "years": 1.0}
"""A year in each unit, rounded to a whole number."""
UNIT_SPELLINGS = {"yr": "years", "yrs": "years", "mos": "months", "wks": "weeks", "hrs": "hours"}
UNIT_SPELLINGS |= {word: unit for unit in DAYS_PER_UNIT for word in (unit, unit[:-1])}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def normalize_text(text: object) -> str:
    """Return ``text`` in composed Unicode, with single spaces and none at its ends."""
    return " ".join(unicodedata.normalize("NFC", str(text)).replace("\ufeff", "").split())


def normalize_name(name: object) -> str:
    """Return a key for ``name`` that ignores letter case, spaces and underscores."""
    return re.sub(r"[\s_]", "", normalize_text(name).casefold())


def make_natural_sort_key(text: object) -> tuple[list[tuple[float, str]], str]:
    """Return a sort key that ignores letter case and puts "stage 2" before "stage 10"."""
    tokens = re.findall(r"(^-?[0-9]+(?:\.[0-9]+)?|[0-9]+)|([^0-9]+)", normalize_text(text).casefold())
    return [(float(number), "") if number else (np.inf, letters) for number, letters in tokens], str(text)


def split_words(name: str) -> list[str]:
    """Split ``name`` into lower-case words: ``OS_months`` and ``osMonths`` both give ``os`` and ``months``."""
    return [word.lower() for word in _WORD.findall(name)]


def parse_time_unit(name: str) -> str | None:
    """Return the time unit that a column's ``name`` states, if it states exactly one."""
    units = {
        UNIT_SPELLINGS[word] for word in split_words(name) if word in UNIT_SPELLINGS and word != "second"
    }
    return units.pop() if len(units) == 1 and not re.search(r"\d", name) else None


def normalize_time_unit(unit: str) -> str:
    """Convert a spelling such as ``Day`` to ``days``. An unknown unit, such as ``cycles``, is unchanged."""
    unit = normalize_text(unit)
    return UNIT_SPELLINGS.get(unit.lower(), unit)


def make_unit_key(unit: str | None) -> str:
    """Return a key that all spellings of ``unit`` have in common. It is empty for None."""
    return normalize_time_unit(unit or "").casefold()
