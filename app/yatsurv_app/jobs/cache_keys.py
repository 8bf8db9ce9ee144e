"""Cache keys derived from a call's arguments. A key also says whether clients may share the result."""

import hashlib
import inspect
import uuid
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from numbers import Number
from typing import Any, NamedTuple

import pandas as pd

from yatsurv_core.cohorts import Cohort


class ResultKey(NamedTuple):
    """``is_public`` means that the value derives only from built-in cohorts and plain settings."""

    digest: str
    is_public: bool


_keys_by_id: dict[int, ResultKey] = {}


def make_cache_key(value: Any) -> ResultKey:
    """Return the key of ``value``. An object of an unrecognised type is keyed by its identity, and is private."""
    key = _keys_by_id.get(id(value)) or _make_structural_key(value)
    if key is None:
        key = _make_cohort_key(value) if isinstance(value, Cohort) else ResultKey(uuid.uuid4().hex, False)
        register_cache_key(value, key)
    return key


def register_cache_key(value: Any, key: ResultKey) -> None:
    """Associate ``key`` with ``value`` for the value's lifetime, so that a result can be a later call's argument."""
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            register_cache_key(item, ResultKey(f"{key.digest}[{index}]", key.is_public))
    elif id(value) not in _keys_by_id:
        # A number, a list or a dict has no weak references, and is keyed by its contents.
        with suppress(TypeError):
            weakref.finalize(value, _keys_by_id.pop, id(value), None)
            _keys_by_id[id(value)] = key


def _make_structural_key(value: Any) -> ResultKey | None:
    """Return a key computed from the contents of ``value``, or None for a cohort or an opaque object."""
    match value:
        case None | str() | Number() | Enum():
            return ResultKey(repr(value), True)
        case tuple() | list():
            return _combine_keys("items", *value)
        case Mapping():
            return _combine_keys("mapping", *value.items())
        case partial():
            return _combine_keys("partial", value.func, value.args, value.keywords)
        case pd.DataFrame():
            return _make_frame_key(value)
        case _ if inspect.ismethod(value):
            return _combine_keys(value.__func__, value.__self__)
        case _ if inspect.isfunction(value) or inspect.isclass(value):
            return _make_definition_key(value)
        case _ if _is_value_dataclass(value):
            return _combine_keys(type(value), *(getattr(value, field.name) for field in fields(value)))
    return None


def _is_value_dataclass(value: Any) -> bool:
    return is_dataclass(value) and type(value).__eq__ is not object.__eq__ and not isinstance(value, Cohort)


def _make_frame_key(frame: pd.DataFrame) -> ResultKey:
    row_digest = hashlib.sha256(pd.util.hash_pandas_object(frame).to_numpy().tobytes()).hexdigest()
    key = _combine_keys(row_digest, repr([*frame.dtypes.items()]), repr(frame.attrs))
    return ResultKey(key.digest, False)


def _make_cohort_key(cohort: Cohort) -> ResultKey:
    metadata = [getattr(cohort, field.name) for field in fields(cohort) if field.name not in ("X", "y")]
    return ResultKey(_combine_keys(cohort.digest, repr(metadata)).digest, cohort.is_builtin)


def _make_definition_key(definition: Callable[..., Any]) -> ResultKey:
    if "<" in definition.__qualname__ or definition.__module__ == "__main__":
        raise TypeError(
            f"{definition.__qualname__} can read more than its arguments. Define it at the top level of a module."
        )
    return ResultKey(f"{definition.__module__}.{definition.__qualname__}", True)


def _combine_keys(*values: Any) -> ResultKey:
    keys = [make_cache_key(value) for value in values]
    digest = hashlib.sha256(repr([key.digest for key in keys]).encode()).hexdigest()
    return ResultKey(digest, all(key.is_public for key in keys))
