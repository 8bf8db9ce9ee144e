"""The user's edits to the Yat model: reading and storing their parameters, applying them, and describing them."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence

from yatsurv_app.state.session import Scope, Session
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.yat import Edit, YatSurvival, edits_from_text, edits_to_text

last_edit_time = -math.inf
"""When any client last made an edit, by ``time.monotonic``. Background refits pause for a while after it."""


def get_parameter_name(cause: int) -> str:
    """Return the name of the parameter that holds the edit history of ``cause``."""
    return "edits" if cause == 1 else f"edits.cause-{cause}"


def read_history(session: Session, cause: int) -> tuple[Edit, ...]:
    """Return the edit history of ``cause`` for the selected model, or none if it is unparsable."""
    return session.parse_parameter(get_parameter_name(cause), edits_from_text, ())


def get_history(session: Session, cause: int, scope: Scope) -> tuple[Edit, ...]:
    """Return the current history in ``scope``. A callback needs this, since another may just have stored a reason."""
    return edits_from_text(session.get_parameter(get_parameter_name(cause), scope) or "")


def store_history(
    session: Session,
    cause: int,
    history: Iterable[Edit],
    scope: Scope,
    other_parameters: Mapping[str, str | None] | None = None,
) -> None:
    """Store ``history`` and any ``other_parameters``, as one entry of the browser's history."""
    global last_edit_time
    last_edit_time = time.monotonic()
    session.set_parameters(
        {get_parameter_name(cause): edits_to_text(history) or None, **(other_parameters or {})}, scope
    )


def set_deleted_prototypes(history: Sequence[Edit], prototypes: Iterable[int]) -> list[Edit]:
    """Return ``history`` with exactly ``prototypes`` deleted. Restoring a prototype removes its deletion."""
    deleted_ids = set(prototypes)
    retained_edits = [edit for edit in history if edit.kind != "delete" or edit.prototype in deleted_ids]
    new_ids = deleted_ids - {edit.prototype for edit in retained_edits if edit.kind == "delete"}
    return retained_edits + [Edit.delete(prototype) for prototype in sorted(new_ids)]


def apply_histories(
    model: YatSurvival, histories: Mapping[int, Sequence[Edit]], train: Cohort, test: Cohort
) -> YatSurvival:
    """Return ``model`` with each cause's history applied, and its baseline hazards re-estimated on ``train``."""
    for cause, history in histories.items():
        cause_train = train.for_cause(cause)
        edited_model = model.for_cause(cause).edited(
            history, recalibrate_on=(cause_train.X, cause_train.y), patients=test.X
        )
        # ``for_cause`` swaps two causes, so a second call restores their order.
        model = edited_model.for_cause(cause)
    return model


def describe_history(model: object) -> dict[str, object]:
    """Return every edit of ``model`` with its reason, as a column for a download. It is empty without edits."""
    sentences = []
    for cause_model in _list_yat_models(model):
        prefix = "" if cause_model is model else "For a competing cause: "
        sentences += [f"{prefix}{edit.describe()}" for edit in cause_model.edits_]
    return {"Yat edits": " ".join(sentences)} if sentences else {}


def summarize_edits(model: object) -> str:
    """Return the edits of ``model`` as a clause, or "" if it has none. A bare "deleted: 0" would read as none."""
    clauses = []
    for cause_model in _list_yat_models(model):
        suffix = "" if cause_model is model else " for a competing cause"
        clauses += [f"{clause}{suffix}" for clause in _make_clauses(cause_model)]
    return ", and ".join(clauses).capitalize()


def _list_yat_models(model: object) -> list[YatSurvival]:
    """Return ``model`` and its models of competing causes, or nothing if it is not a Yat model."""
    if not isinstance(model, YatSurvival):
        return []
    return [model, *model.cause_models_.values()]


def _make_clauses(model: YatSurvival) -> list[str]:
    scale_edits = (edit for edit in model.edits_ if edit.kind == "scale")
    scaled_ids = sorted({edit.prototype for edit in scale_edits if edit.prototype is not None})
    clauses = []
    for action, ids in {"added": model.added_, "scaled": scaled_ids, "deleted": model.deleted_}.items():
        if len(ids) == 1:
            clauses.append(f"prototype {ids[0]} is {action}")
        elif ids:
            clauses.append(f"prototypes {', '.join(map(str, ids[:-1]))} and {ids[-1]} are {action}")
    return clauses
