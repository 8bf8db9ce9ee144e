"""Every use of Streamlit's non-public API. Review this module when upgrading Streamlit."""

import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.formparsers import MultiPartParser
from streamlit import config, net_util, runtime
from streamlit.delta_generator import DeltaGenerator as DeltaGenerator
from streamlit.elements.lib.mutable_expander_container import ExpanderContainer as ExpanderContainer
from streamlit.runtime.scriptrunner import ScriptRunContext, get_script_run_ctx
from streamlit.web import bootstrap
from streamlit.web.server.starlette.starlette_app_utils import decode_xsrf_token_string
from streamlit.web.server.starlette.starlette_server_config import XSRF_COOKIE_NAME

# These adapt the server to a host or proxy, and disable no safeguard.
_DEPLOYMENT_OPTIONS = frozenset(
    {
        "server.baseUrlPath",
        "server.cookieSecret",
        "server.enableWebsocketCompression",
        "server.port",
        "server.sslCertFile",
        "server.sslKeyFile",
        "server.websocketPingInterval",
    }
)


def keep_uploads_in_memory() -> None:
    """Stop Starlette from spooling an upload above 1 MB to a temporary file."""
    MultiPartParser.spool_max_size = 0


def disable_address_lookups() -> None:
    """Stop the origin check from asking an external service for this host's address before it rejects an origin."""
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)


def isolate_configuration(script_path: Path) -> None:
    """Read the ``config.toml`` beside ``script_path``, and only ``_DEPLOYMENT_OPTIONS`` from any other source.

    An allowlist also covers the options that a later Streamlit adds.
    """
    # ``st.App`` keeps the path of an earlier app in this process, whose file would then be trusted.
    config._main_script_path = str(script_path)
    app_config_file = config.get_config_files("config.toml")[-1]
    trusted_sources = {app_config_file, config._DEFINED_BY_FLAG, config._USER_DEFINED}
    set_option = config._set_option

    def set_trusted_option(key: str, value: Any, where_defined: str) -> None:
        if where_defined in trusted_sources or key in _DEPLOYMENT_OPTIONS:
            set_option(key, value, where_defined)

    vars(config).update(_set_option=set_trusted_option)


def load_options(overrides: Mapping[str, Any]) -> None:
    """Load the configuration, with ``overrides`` taking precedence over files and environment variables."""
    bootstrap.load_config_options(dict(overrides))


def set_port(port: int) -> None:
    """Record the port on which the server listens, from which Streamlit builds its own URLs."""
    config.set_option("server.port", port)


def has_runtime() -> bool:
    """Return whether this process already runs a Streamlit server."""
    return runtime.exists()


def preload_plotly() -> None:
    """Make the browser start loading Plotly, which takes a second, before the page has a chart."""
    for script in Path(st.__file__).parent.glob("static/static/js/PlotlyChart.*.js"):
        st.html(f'<script>import("./static/js/{script.name}")</script>', unsafe_allow_javascript=True)


def get_session_id() -> str:
    """Return the id of the Streamlit session, which is one browser tab, of the current script run."""
    return _get_run_context().session_id


def is_history_navigation() -> bool:
    """Return whether the browser's Back or Forward button triggered the current script run."""
    return _get_run_context().is_history_navigation


def get_browser_secret() -> bytes | None:
    """Return the random token in the browser's XSRF cookie, which lasts until the browser closes, or None."""
    cookie = str(st.context.cookies.get(XSRF_COOKIE_NAME, ""))
    return decode_xsrf_token_string(cookie)[0]


def is_session_active(session_id: str) -> bool:
    """Return whether the tab with ``session_id`` is connected."""
    return runtime.get_instance().is_active_session(session_id)


def _get_run_context() -> ScriptRunContext:
    context = get_script_run_ctx()
    assert context is not None
    return context


class SessionTracker:
    """Weak references to Streamlit's sessions, so that one can be cleared after Streamlit has stopped listing it.

    Streamlit keeps a reference to the last session that it served, and so to that session's uploads.
    """

    def __init__(self) -> None:
        self._sessions = weakref.WeakValueDictionary[str, Any]()

    def track_sessions(self) -> None:
        """Record every session that the runtime currently lists."""
        for info in runtime.get_instance()._session_mgr.list_sessions():
            self._sessions[info.session.id] = info.session

    def close_session(self, session_id: str) -> None:
        """Close the session with ``session_id``, and release its state immediately."""
        runtime.get_instance().close_session(session_id)
        session = self._sessions.get(session_id)
        if session is not None:
            session.shutdown()
            session._fragment_storage.clear()
            # ``SessionState.clear`` would keep the widgets' callbacks, and everything that they reference.
            session.session_state.__init__()
