"""Exact changes to a fitted Yat model, as values that can be listed, saved and put in a link."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import quote, unquote

from yatsurv_core.arguments import check_choice, check_number
from yatsurv_core.exceptions import InputError

Kind = Literal["delete", "scale", "add"]

DEFAULT_REACH = 0.02
"""With this reach an added prototype is about as narrow as a trained one."""

# No prognostic factor is this strong, and a few such edits would overflow a hazard.
_MAX_FACTOR = 1000.0
# A reason must fit in a link.
_MAX_REASON_LENGTH = 500
# The numeric fields of each kind of edit, in the order of its text form.
_NUMERIC_FIELDS: dict[Kind, tuple[str, ...]] = {
    "delete": (),
    "scale": ("factor",),
    "add": ("factor", "reach"),
}
_KINDS_BY_LETTER = {kind[0]: kind for kind in _NUMERIC_FIELDS}


@dataclass(frozen=True)
class Edit:
    """One exact change to a Yat model. Make one with ``Edit.delete``, ``Edit.scale`` or ``Edit.add``.

    Attributes
    ----------
    kind : {"delete", "scale", "add"}
    prototype : int or None
        The prototype's id. An added prototype gets its id when the edit is applied.
    factor : float
        The multiplier of the weight, or the hazard ratio of an added prototype.
    patient : id or None
        The patient at whom a prototype is added. A model file does not store it.
    reach : float
        See ``Edit.add``.
    reason : str
    """

    kind: Kind
    prototype: int | None = None
    factor: float = 1.0
    patient: Hashable = None
    reach: float = DEFAULT_REACH
    reason: str = ""

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ("delete", "scale", "add"))
        factor_name = "hazard_ratio" if self.kind == "add" else "factor"
        check_number(factor_name, self.factor, 1 / _MAX_FACTOR, _MAX_FACTOR, closed=True)
        check_number("reach", self.reach, 0, 0.5, closed=True)
        if not isinstance(self.reason, str) or len(self.reason) > _MAX_REASON_LENGTH:
            raise InputError(f"A reason must be text of at most {_MAX_REASON_LENGTH} characters.")

    @classmethod
    def delete(cls, prototype: int, *, reason: str = "") -> Self:
        """Set a prototype's weight to 0.

        Parameters
        ----------
        prototype : int
            The prototype's id.
        reason : str
            Free text, stored in model files and shown in reports.

        Returns
        -------
        Edit
        """
        return cls("delete", prototype, reason=reason)

    @classmethod
    def scale(cls, prototype: int, factor: float, *, reason: str = "") -> Self:
        """Multiply a prototype's weight by ``factor``.

        Parameters
        ----------
        prototype : int
            The prototype's id.
        factor : float
            From 0.001 to 1,000.
        reason : str
            Free text, stored in model files and shown in reports.

        Returns
        -------
        Edit
        """
        return cls("scale", prototype, factor, reason=reason)

    @classmethod
    def add(
        cls, patient: Hashable, hazard_ratio: float, *, reach: float = DEFAULT_REACH, reason: str = ""
    ) -> Self:
        """Add a prototype next to a real patient: near enough to act on them, but not their record.

        Parameters
        ----------
        patient : id
            A label in the table's index.
        hazard_ratio : float
            That patient's hazard, relative to the average patient's, is multiplied by exactly this.
        reach : float from 0 to 0.5
            About the fraction of training patients, the nearest, who get half of the effect or more.
        reason : str
            Free text, stored in model files and shown in reports.

        Returns
        -------
        Edit
        """
        return cls("add", None, hazard_ratio, patient, reach, reason)

    def describe(self) -> str:
        """Return a sentence that includes the reason, and names no patient."""
        target = "a prototype" if self.prototype is None else f"prototype {self.prototype}"
        action = {
            "delete": f"Deleted {target}",
            "scale": f"Multiplied the weight of {target} by {self.factor:.4g}",
            "add": f"Added {target} at one patient, multiplying their hazard by {self.factor:.4g}",
        }[self.kind]
        reason = self.reason.strip()
        return f"{action}: {reason.rstrip('.')}." if reason else f"{action}."


def edits_to_text(edits: Iterable[Edit]) -> str:
    """Format a history for a link, such as ``d:3,s:5:0.5:too%20strong``.

    Parameters
    ----------
    edits : iterable of Edit
        Oldest first. The text includes the id of each patient at whom a prototype is added.

    Returns
    -------
    str

    Examples
    --------
    >>> edits_to_text([Edit.delete(3), Edit.scale(5, 0.5)])
    'd:3,s:5:0.5'
    """
    return ",".join(map(_format_edit, edits))


def edits_from_text(text: str) -> tuple[Edit, ...]:
    """Parse the result of ``edits_to_text``.

    Parameters
    ----------
    text : str
        Patient ids are read from it as strings, which still match ids of other types.

    Returns
    -------
    tuple of Edit
    """
    return tuple(_parse_edit(entry) for entry in text.split(",") if entry)


def _format_edit(edit: Edit) -> str:
    if edit.kind == "add" and edit.patient is None:
        raise InputError("A model file does not say at which patient a prototype was added. Share the file.")
    fields = [edit.kind[0], str(edit.patient if edit.kind == "add" else edit.prototype)]
    fields += [repr(float(getattr(edit, name))).removesuffix(".0") for name in _NUMERIC_FIELDS[edit.kind]]
    if edit.reason:
        fields.append(edit.reason)
    return ":".join(quote(field, safe="") for field in fields)


def _parse_edit(entry: str) -> Edit:
    try:
        letter, target, *values = map(unquote, entry.split(":"))
        kind = _KINDS_BY_LETTER[letter]
        numbers = {name: float(values[index]) for index, name in enumerate(_NUMERIC_FIELDS[kind])}
        (reason,) = values[len(numbers) :] or [""]
        prototype = None if kind == "add" else int(target)
    except ValueError, LookupError:
        raise InputError("The list of edits is damaged. Copy the whole link again.") from None
    patient = target if kind == "add" else None
    return Edit(kind, prototype, patient=patient, reason=reason, **numbers)
