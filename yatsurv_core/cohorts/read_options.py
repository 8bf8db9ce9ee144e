"""The options with which a cohort was read, which a model applies to later files."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

import pandas as pd
from msgspec import convert

_ATTRIBUTE = "reading"


@dataclass(frozen=True)
class ReadOptions:
    """Arguments of ``read_cohort``, with columns as the table spells them and values as ``format_value`` does.

    They are stored in the covariates' ``attrs``, so a model fitted on ``cohort.X`` or on some of its rows has them.

    Attributes
    ----------
    missing : tuple of str
        Values that mean "missing" in every covariate.
    missing_in : mapping
        Column -> values that mean "missing" there.
    time, end : tuple of str
        Columns, of which the first that is filled counts.
    """

    missing: tuple[str, ...] = ()
    missing_in: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    id: str | None = None
    time: tuple[str, ...] = ()
    start: str | None = None
    end: tuple[str, ...] = ()
    event: str | None = None
    event_value: tuple[str, ...] = ()
    decimal: str | None = None
    date_order: str | None = None
    censored_value: tuple[str, ...] = ()
    entry: str | None = None
    weight: str | None = None
    strata: str | None = None
    cluster: str | None = None
    competing_value: tuple[str, ...] = ()
    frequency: str | None = None
    separate_units: bool = False

    @classmethod
    def from_frame(cls, X: pd.DataFrame) -> Self:
        """Return the options attached to ``X``, or the defaults if ``read_cohort`` did not read it."""
        return convert(X.attrs.get(_ATTRIBUTE, {}), cls)

    def attach_to_frame(self, X: pd.DataFrame) -> None:
        """Store these options in ``X.attrs``, as plain values, since pandas writes ``attrs`` into Parquet files."""
        X.attrs[_ATTRIBUTE] = {name: value for name, value in asdict(self).items() if value}

    def get_missing_codes(self, column: object) -> tuple[str, ...]:
        """Return the values that mean "missing" in one covariate."""
        return *self.missing, *self.missing_in.get(str(column), ())
