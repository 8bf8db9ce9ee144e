"""Warnings for the user, with a kind by which code can filter them without parsing their text."""

from typing import Literal, Self

NoteKind = Literal["caution", "failure", "left out", "apparent", "cohort"]


class Note(str):
    """A message with a ``kind``. ``"cohort"`` marks one that repeats a warning of the cohort itself."""

    kind: NoteKind

    def __new__(cls, kind: NoteKind, text: str) -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note

    def __getnewargs__(self) -> tuple[NoteKind, str]:  # type: ignore[override]
        return self.kind, str(self)
