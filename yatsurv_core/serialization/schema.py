"""The model file, field by field. Files exist in these forms, so nothing here may change its meaning.

A later version only adds fields, each with the default that describes the earlier files.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta, Struct, field
from numpy.typing import ArrayLike

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]


class Record(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind"):
    """Every object in the file is tagged with its kind, and has no unknown fields."""


class Array(Struct, frozen=True, forbid_unknown_fields=True):
    """Little-endian float64 in row order, which JSON holds as base64."""

    shape: tuple[Count, ...]
    data: bytes

    @classmethod
    def from_values(cls, values: ArrayLike) -> Self:
        """Encode an array of numbers."""
        array = np.asarray(values, dtype="<f8")
        return cls(array.shape, array.tobytes())

    def to_numpy(self, *shape: int | None) -> np.ndarray:
        """Return the numbers, which must be finite and have ``shape``. None allows any length but 0."""
        has_shape = len(shape) == len(self.shape) and all(
            length > 0 if expected is None else length == expected
            for expected, length in zip(shape, self.shape, strict=True)
        )
        is_complete = len(self.data) == 8 * math.prod(self.shape)
        check_consistency(has_shape and is_complete, f"an array has the wrong shape, {self.shape}")
        values = np.frombuffer(self.data, dtype="<f8").astype(np.float64).reshape(self.shape)
        check_consistency(np.isfinite(values).all(), "an array holds a value that is not finite")
        return values


class Number(Record, tag="number", frozen=True):
    name: str | int
    fill: float
    low: float
    high: float
    values: tuple[float, ...]
    mean: float
    sd: Positive
    power: float
    centre: float
    scale: Positive
    capped: bool
    step: Annotated[float, Meta(ge=0)] = 0.0


class Category(Record, tag="category", frozen=True):
    name: str | int
    levels: tuple[bool | int | float | str, ...]
    fill: Count
    centre: tuple[float, ...]
    scale: tuple[Positive, ...]
    known_fraction: Annotated[float, Meta(ge=0, le=1)] = 1.0
    withheld_fraction: Annotated[float, Meta(ge=0, le=1)] = 0.0


class Baseline(Record, tag="baseline", frozen=True):
    """``start`` is the earliest entry time that the baseline supports."""

    times: Array
    cumulative_hazard: Array
    reference_risk: float
    follow_up: float
    start: Annotated[float, Meta(ge=0)] = 0.0


class Strata(Record, tag="strata", frozen=True):
    """A baseline for each level of the column ``Provenance.stratified_by``."""

    baselines: Annotated[dict[str, Baseline], Meta(min_length=1)]


class Cox(Record, tag="cox", frozen=True):
    coefficients: Array


class Coxnet(Record, tag="coxnet", frozen=True):
    coefficients: Array
    l1_ratio: float
    alpha: float


class SplineCox(Record, tag="cox-spline", frozen=True):
    """``knots`` pairs an encoded column with its knots."""

    coefficients: Array
    knots: tuple[tuple[Count, Array], ...]


class Weibull(Record, tag="weibull", frozen=True):
    coefficients: Array
    intercept: float
    shape: Positive


class DeepSurv(Record, tag="deepsurv", frozen=True):
    width: Annotated[int, Meta(ge=1)]
    parameters: Array


class Shift(Record, tag="mixture", frozen=True):
    means: Array
    whiteners: Array
    log_peaks: Array
    reference_scores: Array
    straight: bool


class Edit(Record, tag="edit", frozen=True):
    """``replaced`` is the prototype's weight before it."""

    action: Literal["delete", "scale", "add"]
    prototype: Count
    factor: float
    reach: float
    reason: str
    replaced: float


class Yat(Record, tag="yat", frozen=True):
    centres: Array
    relevance: Array
    bias: Array
    epsilon: Array
    weights: Array
    mean_activations: Array
    deleted: tuple[Count, ...]
    shift: Shift
    edits: tuple[Edit, ...] = ()


class KernelTerm(Record, tag="term", frozen=True):
    """``rows`` are indices in the support, and ``columns`` the encoded columns that the kernel sees."""

    kernel: Literal["linear", "rbf", "polynomial", "wavelet", "yat"]
    parameters: dict[str, float]
    columns: tuple[Count, ...]
    rows: tuple[Count, ...]
    coefficients: Array


class Machines(Record, tag="machines", frozen=True):
    intercept: float
    slopes: Array
    support: Array
    terms: tuple[KernelTerm, ...]


class Sketch(Record, tag="sketch", frozen=True):
    cells: tuple[Annotated[int, Meta(ge=-(10**7), le=10**7)], ...]
    chance: Annotated[float, Meta(ge=0, le=1)]


class Training(Record, tag="training", frozen=True):
    """``hash_version`` is the definition of the row hashes behind every digest and sketch of the model."""

    patients: Count
    events: Count
    follow_up: float
    median_event_time: float
    digest: str
    sketch: Sketch | None = None
    baseline_digest: str | None = None
    baseline_sketch: Sketch | None = None
    hash_version: Literal[1, 2] = 1
    has_unrecorded_rows: bool = False


class Reading(Record, tag="reading", frozen=True):
    missing: tuple[str, ...] = ()
    missing_in: dict[str, tuple[str, ...]] = {}
    id: str | None = None
    time: tuple[str, ...] = ()
    start: str | None = None
    end: tuple[str, ...] = ()
    event: str | None = None
    event_value: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    censored_value: tuple[str, ...] = ()
    entry: str | None = None
    weight: str | None = None
    strata: str | None = None
    cluster: str | None = None
    competing_value: tuple[str, ...] = ()
    frequency: str | None = None
    separate_units: bool = False


class Update(Record, tag="update", frozen=True):
    date: str
    cohort: str
    patients: Count
    events: Count
    slopes: tuple[float, ...]


class Provenance(Record, tag="provenance", frozen=True):
    fitted_on: str
    versions: dict[str, str]
    cohort: str | None
    cohort_digest: str | None
    time_unit: str | None
    labels: dict[str, str]
    ignores_competing_event: bool
    design: tuple[str, ...] = ()
    stratified_by: str = ""
    causes: tuple[str, ...] = ()
    updates: tuple[Update, ...] = ()


Predictor = Cox | SplineCox | Weibull | Coxnet | DeepSurv | Yat | Machines


class Model(Record, tag="model", frozen=True):
    """``settings`` are the constructor's arguments, kept as a record: no prediction depends on them.

    From version 3 on, ``version`` repeats the file's, so that the checksum covers it.
    """

    provenance: Provenance
    training: Training
    settings: dict[str, Any]
    notes: tuple[str, ...]
    variables: Annotated[tuple[Number | Category, ...], Meta(min_length=1)]
    predictor: Predictor
    baseline: Baseline | Strata | None
    reading: Reading = field(default_factory=Reading)
    competitors: dict[Annotated[int, Meta(ge=2, le=100)], Model] = {}
    version: int | None = None


class CorruptModelError(ValueError):
    """The fields of a model file are inconsistent."""


def check_consistency(condition: object, fault: str) -> None:
    """Raise ``CorruptModelError`` with the message ``fault`` unless ``condition`` is true."""
    if not condition:
        raise CorruptModelError(fault)


def to_json_value(value: object) -> Any:
    """Convert ``value`` to JSON types. Any other object, such as a random generator, becomes its ``repr``."""
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): to_json_value(item) for name, item in value.items()}
    scalar = value.item() if isinstance(value, np.generic) else value
    return scalar if isinstance(scalar, bool | int | float | str | None) else repr(scalar)
