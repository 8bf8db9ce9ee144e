"""Serving an ``st.App`` from a background thread, with the same safeguards for every caller.

``streamlit run`` and ``App.run`` are unsuitable: they need the main thread, and update files in the user's home.
"""

import asyncio
import gc
import inspect
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import streamlit as st
import uvicorn

from yatsurv_app.server import streamlit_internals
from yatsurv_app.server.addresses import (
    LOCAL_HOST_NAMES,
    LOOPBACK,
    WILDCARD_ADDRESSES,
    format_url_host,
    open_listener,
)
from yatsurv_core.exceptions import InputError

_DEFAULT_PORT = 8501
# This and the next two are the values with which ``streamlit run`` starts uvicorn.
_MAX_PORT_RETRIES = 100
_DEFAULT_PING_SECONDS = 30
_BYTES_PER_MEGABYTE = 1_000_000
# Small compared with the minutes for which an upload is retained.
_EXPIRY_INTERVAL_SECONDS = 10.0
_STARTUP_POLL_SECONDS = 0.005


@dataclass(frozen=True)
class AppCallbacks:
    """The functions through which the server calls the app.

    Attributes
    ----------
    render_page : callable
        Called for every script run. ``.streamlit/config.toml`` and the pages are found beside its source file.
    import_modules : callable
        Called once in a background thread, while the browser loads its scripts.
    drop_expired_clients : callable
        Called periodically. Returns the ids of the sessions to close.
    """

    render_page: Callable[[], None]
    import_modules: Callable[[], object]
    drop_expired_clients: Callable[[], list[str]]


@cache
def serve_app(callbacks: AppCallbacks, host: str, port: int | None, allowed_hosts: tuple[str, ...]) -> str:
    """Start this process's server and return its URL. A repeated call with the same arguments returns that URL."""
    # Reject an unusable address before changing any process-wide setting.
    open_listener(host, [port or 0]).close()
    if streamlit_internals.has_runtime():
        raise InputError(
            "This process already has a server, at another address. Use that, or start Python again."
        )
    streamlit_internals.keep_uploads_in_memory()
    streamlit_internals.disable_address_lookups()
    streamlit_internals.isolate_configuration(Path(inspect.getfile(callbacks.render_page)))

    url_host = LOOPBACK if host in WILDCARD_ADDRESSES else host
    host_names = [*LOCAL_HOST_NAMES, url_host, *allowed_hosts]
    options = {
        "server.address": host,
        "server.allowedHosts": host_names,
        # Behind a proxy, the page's origin differs from the Host header that the server receives.
        "server.corsAllowedOrigins": [format_url_host(name) for name in host_names],
    }
    streamlit_internals.load_options(options)
    app = st.App(callbacks.render_page, lifespan=partial(_run_background_tasks, callbacks))
    config = _make_uvicorn_config(app)
    listener = open_listener(host, _list_candidate_ports(port))
    bound_port = listener.getsockname()[1]
    streamlit_internals.set_port(bound_port)
    _start_thread(uvicorn.Server(config), listener)

    scheme = "https" if config.is_ssl else "http"
    base_path = st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{format_url_host(url_host)}:{bound_port}/{base_path}".removesuffix("/")


def _list_candidate_ports(port: int | None) -> range:
    """Return only the port that the user chose, or else the default port and its successors."""
    first_port = port or st.get_option("server.port")
    is_default = not port and first_port == _DEFAULT_PORT
    retry_count = _MAX_PORT_RETRIES if is_default else 0
    return range(first_port, first_port + retry_count + 1)


def _make_uvicorn_config(app: st.App) -> uvicorn.Config:
    certificate_file = st.get_option("server.sslCertFile")
    key_file = st.get_option("server.sslKeyFile")
    if bool(certificate_file) != bool(key_file):
        raise InputError("Set both of the options server.sslCertFile and server.sslKeyFile, or neither.")
    ping_seconds = int(st.get_option("server.websocketPingInterval") or _DEFAULT_PING_SECONDS)
    config = uvicorn.Config(
        app,
        lifespan="on",
        ssl_certfile=certificate_file,
        ssl_keyfile=key_file,
        ws_max_size=st.get_option("server.maxMessageSize") * _BYTES_PER_MEGABYTE,
        ws_per_message_deflate=st.get_option("server.enableWebsocketCompression"),
        ws_ping_interval=ping_seconds,
        ws_ping_timeout=ping_seconds,
        log_level="warning",
        access_log=False,
        use_colors=False,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(
            f"Cannot load server.sslCertFile={certificate_file} with server.sslKeyFile={key_file}. ({error})"
        ) from error
    return config


def _start_thread(server: uvicorn.Server, listener: socket.socket) -> None:
    """Run ``server`` in a daemon thread, and return once it accepts requests."""
    thread = threading.Thread(target=server.run, args=[[listener]], name="server", daemon=True)
    thread.start()
    while not server.started:
        thread.join(_STARTUP_POLL_SECONDS)
        if not thread.is_alive():
            listener.close()
            raise InputError("The server failed to start. Its log, above, gives the reason.")


@asynccontextmanager
async def _run_background_tasks(callbacks: AppCallbacks, app: st.App) -> AsyncIterator[None]:
    threading.Thread(target=callbacks.import_modules, name="importing", daemon=True).start()
    task = asyncio.create_task(_close_expired_sessions(callbacks))
    yield
    task.cancel()


async def _close_expired_sessions(callbacks: AppCallbacks) -> None:
    """Release expired uploads periodically. Streamlit evicts a disconnected session only when another connects."""
    tracker = streamlit_internals.SessionTracker()
    while True:
        await asyncio.sleep(_EXPIRY_INTERVAL_SECONDS)
        tracker.track_sessions()
        if session_ids := callbacks.drop_expired_clients():
            for session_id in session_ids:
                tracker.close_session(session_id)
            gc.collect()
