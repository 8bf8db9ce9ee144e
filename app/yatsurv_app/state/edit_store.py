"""The edit histories of one browser. They belong to a model and a cause, and no tab or link overwrites them."""

import threading
from collections.abc import Hashable
from dataclasses import replace

from yatsurv_core.exceptions import InputError
from yatsurv_core.models.yat import Edit, edits_from_text


class EditStore:
    """Histories in the text form of ``edits_to_text``, by model and by the name of a cause's parameter.

    A cause usually has one history. It gains another when the user edits from a view that lacks the stored edits:
    after Back, in a second tab, or from somebody else's link. The most recently used history is last.
    """

    def __init__(self) -> None:
        self._histories: dict[Hashable, dict[str, list[str]]] = {}
        self._lock = threading.RLock()

    def get_latest_histories(self, model: Hashable) -> dict[str, str]:
        """Return each cause's most recently used history, unless that is empty."""
        with self._lock:
            causes = self._histories.get(model, {})
            return {name: histories[-1] for name, histories in causes.items() if histories and histories[-1]}

    def find_alternatives(self, model: Hashable, name: str, current: str) -> list[str]:
        """Return the stored histories that have an edit or a reason which ``current`` lacks."""
        with self._lock:
            histories = self._get_histories(model, name)
            return [history for history in histories if not _is_subsequence(history, current)]

    def retain_history(self, model: Hashable, name: str, history: str) -> None:
        """Store a history that came from a link, unless it is a subsequence of a longer one."""
        with self._lock:
            histories = self._get_histories(model, name)
            if history in histories or not any(_is_subsequence(history, other) for other in histories):
                self.replace_history(model, name, history, history)

    def replace_history(self, model: Hashable, name: str, old: str, new: str) -> None:
        """Replace the history ``old`` with ``new``, which becomes the latest. Drop the subsequences of ``new``."""
        with self._lock:
            histories = self._get_histories(model, name)
            histories[:] = [other for other in histories if other != old and not _is_subsequence(other, new)]
            histories.append(new)

    def discard(self, model: Hashable, name: str, history: str) -> None:
        """Remove ``history`` if it is stored."""
        with self._lock:
            histories = self._get_histories(model, name)
            histories[:] = [other for other in histories if other != history]

    def _get_histories(self, model: Hashable, name: str) -> list[str]:
        return self._histories.setdefault(model, {}).setdefault(name, [])


def _is_subsequence(candidate: str, history: str) -> bool:
    """Return whether ``history`` has every edit and every reason of ``candidate``, in order.

    Unparsable text holds no edits.
    """
    remaining = iter(_parse_or_empty(history))
    return all(
        any(edit in (other, replace(other, reason="")) for other in remaining)
        for edit in _parse_or_empty(candidate)
    )


def _parse_or_empty(history: str) -> tuple[Edit, ...]:
    try:
        return edits_from_text(history)
    except InputError:
        return ()
