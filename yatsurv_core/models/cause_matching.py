"""Match a model's competing causes to a cohort's by name."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from yatsurv_core.cohorts import Cohort, ReadOptions, format_list, normalize_name
from yatsurv_core.exceptions import InputError

from .abstract import AbstractModel

# ``read_cohort`` joins the status values of one cause with this separator.
_VALUE_SEPARATOR = " or "
# ``read_cohort`` gives this name to any pool of three or more rare causes, so it does not identify its members.
_POOL_NAME = "other causes"


class CauseMismatchError(InputError):
    """A cause of the cohort cannot be identified among the model's causes."""


def match_causes[Model: AbstractModel](model: Model, cohort: Cohort, *, cause: int = 1) -> Model:
    """Return ``model`` with its causes renumbered as in ``cohort.for_cause(cause)``.

    Names match whatever their order, letter case, spaces or underscores. Causes that were given only as numbers
    are identified by the training patients' digest if possible, and otherwise by position where the order is
    not in doubt.

    Parameters
    ----------
    model : a fitted model of this library
    cohort : Cohort
    cause : int
        The cohort's cause that becomes the model's event of interest.

    Returns
    -------
    A model of the same kind, which shares its fits with ``model``. It is ``model`` itself if nothing changes.
    Causes that the cohort does not name come last.

    Raises
    ------
    CauseMismatchError
        If the model has no hazard that is known to be that of the cohort's ``cause``.

    Examples
    --------
    >>> from yatsurv_core import CoxSurvival, load_cohort
    >>> cohort = load_cohort("flchain-causes")
    >>> model = CoxSurvival().fit(cohort.X, cohort.y).with_provenance(cohort)
    >>> match_causes(model, cohort.for_cause(2)).provenance_.causes[0]
    'cancer death'
    """
    model_causes = pair_causes(model, cohort)
    if model_causes.get(cause) not in (1, *model.cause_models_):
        raise _make_event_error(model, cohort, cause)
    cohort_order = list(range(1, cohort.outcome.causes + 1))
    cohort_order[0] = cause
    cohort_order[cause - 1] = 1
    order = [model_causes[number] for number in cohort_order if number in model_causes]
    order += [number for number in _list_cause_numbers(model) if number not in order]
    matched = reorder_causes(model, order)
    if _has_cause_names(model) or list(model_causes) == list(model_causes.values()):
        return matched
    # The numbers under which the model was fitted would now contradict the cohort's.
    matched = copy.copy(matched)
    matched.provenance_ = replace(matched.provenance_, causes=cohort.for_cause(cause).causes)
    return matched


def reorder_causes[Model: AbstractModel](model: Model, order: Sequence[int]) -> Model:
    """Return the model in which cause ``i + 1`` is cause ``order[i]`` of ``model``.

    ``order`` lists every cause once, and starts with one that has a fitted hazard.
    """
    if list(order) == sorted(order):
        return model
    cause_models = {1: model._to_cause_specific(), **model.cause_models_}
    reordered = copy.copy(cause_models[order[0]])
    reordered.cause_models_ = {
        number: cause_models[cause]
        for number, cause in enumerate(order[1:], start=2)
        if cause in cause_models
    }
    slope_indices = [list(cause_models).index(cause) for cause in order if cause in cause_models]
    updates = tuple(
        replace(
            update,
            events=update.events if order[0] == 1 else 0,
            slopes=update.slopes and tuple(update.slopes[index] for index in slope_indices),
        )
        for update in model.provenance_.updates
    )
    reordered.provenance_ = replace(
        model.provenance_,
        causes=tuple(model.provenance_.causes[cause - 1] for cause in order),
        cohort_digest=reordered.provenance_.cohort_digest,
        updates=updates,
    )
    return reordered


def record_cohort[Model: AbstractModel](model: Model, cohort: Cohort) -> Model:
    """Return a copy of ``model`` whose provenance describes ``cohort``, with each cause under its name there."""
    cohort_causes = pair_training_causes(model, cohort)
    cause_models = {}
    for cause, cause_model in {1: model, **model.cause_models_}.items():
        cause_models[cause] = copy.copy(cause_model)
        if cause in cohort_causes:
            digest = model._compute_digest(cohort.for_cause(cohort_causes[cause]))
            cause_models[cause].provenance_ = replace(cause_model.provenance_, cohort_digest=digest)
    cause_names = tuple(
        cohort.causes[cohort_causes[cause] - 1] if cohort.causes and cause in cohort_causes else name
        for cause, name in enumerate(model.provenance_.causes, start=1)
    )
    feature_names = set(model.encoder_.names)
    if model.strata_:
        feature_names.add(model.strata_.name)
    result = cause_models.pop(1)
    result.cause_models_ = cause_models
    result.provenance_ = replace(
        result.provenance_,
        cohort=cohort.name,
        time_unit=cohort.time_unit,
        labels={str(name): label for name, label in cohort.labels.items() if name in feature_names},
        ignores_competing_event=cohort.ignores_competing_event,
        causes=cause_names,
    )
    return result


def has_same_causes(model: AbstractModel, cohort: Cohort) -> bool:
    """Return whether each cause of ``model`` is one cause of ``cohort``, and the reverse."""
    try:
        return len(pair_causes(model, cohort)) == cohort.outcome.causes == len(_list_cause_numbers(model))
    except CauseMismatchError:
        return False


def find_model_event(model: AbstractModel, cohort: Cohort) -> int | None:
    """Return the number in ``cohort`` of the model's event of interest, or None if it is not known to be there."""
    with suppress(CauseMismatchError):
        for cohort_cause, model_cause in pair_causes(model, cohort).items():
            if model_cause == 1:
                return cohort_cause
    return None


def rename_event(cohort: Cohort, model: AbstractModel, name: str) -> Cohort:
    """Return ``cohort`` with its event of interest declared to be the model's cause ``name``."""
    causes = model.provenance_.causes
    if not (causes and cohort.causes):
        raise InputError(
            f"The event cannot be renamed to '{name}' unless both the model and the cohort have competing causes."
        )
    if _make_key(name) not in map(_make_key, causes):
        raise InputError(f"The model has no cause '{name}'. Its causes are {format_list(causes)}.")
    if _make_key(name) in map(_make_key, cohort.causes[1:]):
        raise InputError(f"'{name}' is a competing cause in this cohort. Choose it as the event instead.")
    return replace(cohort, causes=(name, *cohort.causes[1:]))


def pair_causes(model: AbstractModel, cohort: Cohort) -> dict[int, int]:
    """Map the number of each cause in ``cohort`` to its number in ``model``, omitting causes with no known match."""
    if not (model.provenance_.causes and cohort.causes):
        _check_event_values(model, cohort)
        return {1: 1}
    if _has_cause_names(model) and not _are_numbered(cohort.causes, ReadOptions.from_frame(cohort.X)):
        return _pair_by_name(model, cohort)
    if pairs := _pair_by_digest(model, cohort):
        return pairs
    _check_event_values(model, cohort)
    _check_numbered_order(model, cohort)
    return _pair_by_position(model, cohort)


def pair_training_causes(model: AbstractModel, cohort: Cohort) -> dict[int, int]:
    """Map the number of each cause in ``model`` to its number in ``cohort``, which holds its training rows."""
    pairs = pair_causes(model, cohort)
    if len(pairs) < min(len(model.provenance_.causes), len(cohort.causes)):
        # The training cohort's causes have been renamed.
        return _pair_by_position(model, cohort)
    return {model_cause: cohort_cause for cohort_cause, model_cause in pairs.items()}


def group_causes_for_update(model: AbstractModel, cohort: Cohort) -> dict[int, list[int]]:
    """Map each fitted cause of ``model`` to the causes of ``cohort`` whose events give its new baseline hazard.

    If exactly one competing cause of the model has no match, it takes all unmatched competing causes of the
    cohort. The incidence of the other causes depends only on their total hazard.
    """
    pairs = pair_causes(model, cohort)
    if 1 not in pairs:
        raise _make_event_error(model, cohort, 1)
    fitted = [1, *model.cause_models_]
    observed = [number for number in range(1, cohort.outcome.causes + 1) if number in cohort.outcome.cause]
    if len(fitted) > 2 and len(observed) > 2 and not _are_competitors_identified(model, cohort):
        raise CauseMismatchError(
            f"The model's causes, {format_list(model.provenance_.causes)}, cannot be matched to this cohort's, "
            f"{format_list(cohort.causes)}, because only one set has names. Name a model's causes with "
            "model.with_provenance(training_cohort), and a cohort's with Cohort(..., causes=...)."
        )
    groups = {pairs[number]: [number] for number in observed if pairs.get(number) in fitted}
    unmatched_fitted = [number for number in fitted if number not in groups]
    unmatched_observed = [number for number in observed if pairs.get(number) not in fitted]
    if len(unmatched_fitted) == 1 and unmatched_observed:
        remaining = unmatched_fitted[0]
        if remaining != 1 and remaining not in pairs.values() and not pairs.keys() & unmatched_observed:
            return groups | {remaining: unmatched_observed}
    if unmatched_fitted or unmatched_observed:
        raise CauseMismatchError(
            "An update needs events of each of the model's causes, and of no other. The model has "
            f"{_describe_causes(model.provenance_.causes, fitted)}, but this cohort has "
            f"{_describe_causes(cohort.causes, observed)}. Give the status column the model's values and "
            "grouping, or fit the model again."
        )
    return groups


def name_updated_causes(
    model: AbstractModel, cohort: Cohort, groups: dict[int, list[int]]
) -> tuple[str, ...]:
    """Return the model's cause names, with one that takes unmatched causes of ``cohort`` named after them."""
    names = list(model.provenance_.causes)
    if not _has_cause_names(model):
        return tuple(names)
    pairs = pair_causes(model, cohort)
    for model_cause, cohort_causes in groups.items():
        if model_cause not in pairs.values():
            members = [cohort.causes[number - 1] for number in cohort_causes]
            names[model_cause - 1] = _POOL_NAME if _POOL_NAME in members else _VALUE_SEPARATOR.join(members)
    return tuple(names)


def _list_cause_numbers(model: AbstractModel) -> range:
    return range(1, max(len(model.provenance_.causes), 1) + 1)


def _describe_causes(names: Sequence[str], numbers: Sequence[int]) -> str:
    if not names:
        return "no competing cause"
    return format_list([names[number - 1] for number in numbers])


def _make_key(name: str, status_column: str | None = None) -> frozenset[str]:
    """Return the normalised status values in ``name``, without any prefix ``status_column``."""
    if status_column:
        name = name.removeprefix(f"{status_column} ")
    return frozenset(map(normalize_name, name.split(_VALUE_SEPARATOR)))


def _list_numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"cause {number}" for number in range(1, count + 1))


def _are_numbered(names: Sequence[str], reading: ReadOptions) -> bool:
    """Return whether ``names`` are positions in an array. A file's column "cause" gives the same text to codes."""
    return set(names) == set(_list_numbered_names(len(names))) and reading.event != "cause"


def _has_cause_names(model: AbstractModel) -> bool:
    # ``fit`` sees only numbers, even if the covariates came from a file.
    reading = ReadOptions() if model.provenance_.cohort is None else model.encoder_.reading
    return not _are_numbered(model.provenance_.causes, reading)


def _are_competitors_identified(model: AbstractModel, cohort: Cohort) -> bool:
    cohort_has_names = not _are_numbered(cohort.causes, ReadOptions.from_frame(cohort.X))
    return _has_cause_names(model) == cohort_has_names or bool(_pair_by_digest(model, cohort))


def _pair_by_position(model: AbstractModel, cohort: Cohort) -> dict[int, int]:
    count = min(len(model.provenance_.causes), len(cohort.causes))
    return {number: number for number in range(1, count + 1)}


def _pair_by_name(model: AbstractModel, cohort: Cohort) -> dict[int, int]:
    model_names = model.provenance_.causes
    model_values = [_make_key(name, model.encoder_.reading.event) for name in model_names]
    cohort_values = [_make_key(name, ReadOptions.from_frame(cohort.X).event) for name in cohort.causes]
    # The same codes in the same order match even if the status column has been renamed.
    if model_values == cohort_values:
        return _pair_by_position(model, cohort)
    model_numbers = {_make_key(name): number for number, name in enumerate(model_names, start=1)}
    cohort_keys = list(map(_make_key, cohort.causes))
    if len(model_numbers) < len(model_names) or len(set(cohort_keys)) < len(cohort_keys):
        raise CauseMismatchError(
            f"Two causes differ only in letter case or spacing, among the model's {format_list(model_names)} or this "
            f"cohort's {format_list(cohort.causes)}. Give each cause one spelling."
        )
    if set(cohort_keys) != set(model_numbers):
        model_numbers.pop(_make_key(_POOL_NAME), None)
    return {
        number: model_numbers[key] for number, key in enumerate(cohort_keys, start=1) if key in model_numbers
    }


def _pair_by_digest(model: AbstractModel, cohort: Cohort) -> dict[int, int]:
    """Identify every cause by its events if ``cohort`` is the model's own, and otherwise return no pairs."""
    is_possible_source = len(cohort) == model.training_.patients or model.provenance_.cohort_digest
    if not is_possible_source or len(cohort.causes) != len(model.provenance_.causes):
        return {}
    pairs = {}
    for cohort_cause in range(1, len(cohort.causes) + 1):
        digest = model._compute_digest(cohort.for_cause(cohort_cause))
        for model_cause, cause_model in {1: model, **model.cause_models_}.items():
            if digest in (cause_model.training_.digest, cause_model.provenance_.cohort_digest):
                pairs[cohort_cause] = model_cause
        if cohort_cause not in pairs:
            return {}
    return pairs


def _check_event_values(model: AbstractModel, cohort: Cohort) -> None:
    """Reject a match by position if the status values that were read as the event contradict it."""
    model_reading = model.encoder_.reading
    cohort_reading = ReadOptions.from_frame(cohort.X)
    model_event = frozenset(map(normalize_name, model_reading.event_value))
    cohort_event = frozenset(map(normalize_name, cohort_reading.event_value))
    names = model.provenance_.causes
    if _has_cause_names(model):
        competing_values = [_make_key(name, model_reading.event) for name in names[1:]]
        if not cohort.causes and cohort_event in competing_values:
            name = names[1 + competing_values.index(cohort_event)]
            raise CauseMismatchError(
                f"The model predicts '{names[0]}', but this cohort's only event is '{name}'. Use "
                f"model.for_cause({1 + names.index(name)}), or a model that was saved for '{name}'."
            )
        return
    is_as_fitted = names == _list_numbered_names(len(names))
    competing_values = [_make_key(name, cohort_reading.event) for name in cohort.causes[1:]]
    if is_as_fitted and model_event != cohort_event and model_event in competing_values:
        raise CauseMismatchError(
            f"The model's cohort was read with {format_list(model_reading.event_value)} as the event, but this "
            f"cohort's event is '{cohort.causes[0]}'. Choose the model's event, or record the names of its "
            "causes with model.with_provenance(training_cohort)."
        )


def _check_numbered_order(model: AbstractModel, cohort: Cohort) -> None:
    """Reject numbered causes in different orders: the numbers and the positions then suggest different matches."""
    names = model.provenance_.causes
    if _has_cause_names(model) or not _are_numbered(cohort.causes, ReadOptions.from_frame(cohort.X)):
        return
    # ``fit`` numbers the causes of any ``y`` from 1, including those of ``cohort.for_cause(k).y``.
    is_as_fitted = model.provenance_.cohort is None and names == _list_numbered_names(len(names))
    if names[0] != cohort.causes[0] and not is_as_fitted:
        raise CauseMismatchError(
            f"The causes have only numbers, in the order {format_list(names)} in the model and "
            f"{format_list(cohort.causes)} in this cohort. Use for_cause on either to give both the same order, or "
            "name the causes with Cohort(..., causes=...)."
        )


def _make_event_error(model: AbstractModel, cohort: Cohort, cause: int) -> CauseMismatchError:
    event = cohort.causes[cause - 1]
    fitted = _describe_causes(model.provenance_.causes, [1, *model.cause_models_])
    return CauseMismatchError(
        f"The model has no hazard for '{event}', the event of interest in this cohort: it has {fitted}. Choose "
        "another event. If one of the model's causes is this event under another name, say which: choose it on "
        "the page, pass --model-cause, or change cohort.causes with dataclasses.replace."
    )
