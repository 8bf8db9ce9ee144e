"""The state that one browser's tabs share, and its expiry."""

import secrets
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from yatsurv_app.jobs import Scheduler
from yatsurv_app.state.edit_store import EditStore
from yatsurv_app.state.model_entry import ModelEntry
from yatsurv_core.cohorts import Cohort
from yatsurv_core.runtime import ResultCache

# Long enough for a reload or a dropped connection.
RETENTION_SECONDS = 600.0
# More entries than a browser's history keeps.
_MAX_PRIVATE_LINKS = 500

type OpenFile = dict[str, Any]
"""An upload under the key ``"file"``, and the cached results of reading it."""


@dataclass(eq=False)
class ClientState:
    """One browser's state. It is held in memory, and is reachable only through that browser's cookie.

    Attributes
    ----------
    cohorts, models : dict
        Uploaded cohorts and saved models, by their names in a link. Each tab selects its own.
    scheduler : Scheduler
        The jobs and results that derive from an upload.
    open_files : dict
        The files that its tabs have open in each upload form.
    edit_store : EditStore
        The edit histories of every model.
    parameters : dict
        The latest value of each parameter, by scope, from which a new or reloaded tab starts.
    file_parameters : dict
        The parameters that name the contents of an upload, and so are never in a link.
    private_links : mapping
        The parameters that each private link's token stands for.
    secret : bytes
        The key from which those tokens are computed.
    session_ids : set
        The ids of its Streamlit sessions.
    last_seen : float
        When it last had a connected tab, by ``time.monotonic``.
    """

    cohorts: dict[str, Cohort] = field(default_factory=dict)
    models: dict[str, ModelEntry] = field(default_factory=dict)
    scheduler: Scheduler = field(default_factory=lambda: Scheduler(ResultCache()))
    open_files: dict[str, list[OpenFile]] = field(default_factory=dict)
    edit_store: EditStore = field(default_factory=EditStore)
    parameters: dict[tuple[str | None, ...], dict[str, str]] = field(default_factory=dict)
    file_parameters: dict[str, str] = field(default_factory=dict)
    private_links: LRUCache[str, dict[str, str]] = field(default_factory=lambda: LRUCache(_MAX_PRIVATE_LINKS))
    secret: bytes = field(default_factory=secrets.token_bytes)
    session_ids: set[str] = field(default_factory=set)
    last_seen: float = field(default_factory=time.monotonic)

    def drop_cohorts(self) -> None:
        """Release the uploaded cohorts, and every result computed from them."""
        self.scheduler.close()
        self.cohorts = {}
        self.scheduler = Scheduler(ResultCache())
        self.private_links.clear()


_clients: dict[Hashable, ClientState] = {}
_lock = threading.Lock()


def register_session(browser_secret: Hashable, session_id: str) -> ClientState:
    """Add ``session_id`` to the client with ``browser_secret``, which is created if necessary, and return it."""
    with _lock:
        client = _clients.setdefault(browser_secret, ClientState())
        client.session_ids.add(session_id)
        client.last_seen = time.monotonic()
    return client


def drop_expired_clients(is_session_active: Callable[[str], bool]) -> list[str]:
    """Remove the clients with no active session for ``RETENTION_SECONDS``, and return their session ids."""
    current_time = time.monotonic()
    expired_session_ids: list[str] = []
    with _lock:
        for browser_secret, client in list(_clients.items()):
            if any(map(is_session_active, client.session_ids)):
                client.last_seen = current_time
            elif current_time - client.last_seen > RETENTION_SECONDS:
                del _clients[browser_secret]
                client.scheduler.close()
                expired_session_ids += client.session_ids
    return expired_session_ids
