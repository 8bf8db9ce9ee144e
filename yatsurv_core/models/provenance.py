"""The record of how, when and on which patients a model was fitted."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Literal

import yatsurv_core
from yatsurv_core.cohorts import make_cause_names
from yatsurv_core.runtime import LIBRARIES
from yatsurv_core.survival import Outcome

from .fingerprint import HASH_VERSION, Fingerprint


@dataclass(frozen=True)
class Update:
    """One update on a new population. ``slopes`` has one for each cause, or none if only the baseline changed.

    ``events`` counts the event of interest, and is 0 if another cause has since replaced it.
    """

    date: str
    cohort: str
    patients: int
    events: int
    slopes: tuple[float, ...]

    def __str__(self) -> str:
        slope = f", after the log-risk was multiplied by {self.slopes[0]:.3f}" if self.slopes else ""
        events = f", with {self.events:,} events" if self.events else ""
        return (
            f"On {self.date} the baseline hazard was estimated again on {self.patients:,} patients of "
            f"{self.cohort}{events}{slope}."
        )


@dataclass(frozen=True)
class Provenance:
    """``fit`` records the date and the software; ``with_provenance`` adds the rest.

    Attributes
    ----------
    fitted_on : str
        An ISO date, in UTC.
    cohort_digest : str or None
        ``compute_rows_digest`` of the whole cohort, of which the training rows may be a part.
    labels : mapping
        Column name, as text -> name with its unit, for display.
    design : tuple of str
        The designs of the training outcome, as in ``Outcome.design``.
    causes : tuple of str
        Where events compete, the name of each, the event of interest first.
    """

    fitted_on: str
    versions: Mapping[str, str]
    cohort: str | None = None
    cohort_digest: str | None = None
    time_unit: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    ignores_competing_event: bool = False
    design: tuple[str, ...] = ()
    stratified_by: str = ""
    causes: tuple[str, ...] = ()
    updates: tuple[Update, ...] = ()


@dataclass(frozen=True)
class TrainingRecord:
    """A summary of a model's training rows, and of any others that its baseline hazard came from."""

    patients: int
    events: int
    follow_up: float
    median_event_time: float
    rows: Fingerprint
    baseline_rows: Fingerprint | None = None
    hash_version: Literal[1, 2] = HASH_VERSION
    has_unrecorded_rows: bool = False
    """Whether it is a loaded twin whose teacher, which the file does not hold, was trained elsewhere."""

    @property
    def digest(self) -> str:
        return self.rows.digest


def make_provenance(outcome: Outcome) -> Provenance:
    """Return the provenance of a model that is being fitted to ``outcome``."""
    return Provenance(
        get_current_date(),
        get_software_versions(),
        design=outcome.design,
        stratified_by=outcome.stratified_by,
        causes=make_cause_names(outcome),
    )


def get_current_date() -> str:
    """Return today's ISO date, in UTC."""
    return datetime.now(UTC).date().isoformat()


@cache
def get_software_versions() -> Mapping[str, str]:
    """Return the versions of yatsurv, Python and the libraries that a fit depends on."""
    libraries = {library: version(library) for library in LIBRARIES}
    return {"yatsurv": yatsurv_core.__version__, "python": platform.python_version(), **libraries}
