"""Starting the dashboard: ``show`` from a script or a notebook, and ``start_server`` from the command line.

Streamlit and the library are imported inside functions, so that the server answers before they have loaded.
"""

import os
import sys
import threading
import webbrowser
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from yatsurv_app.server import LOOPBACK, parse_host_name, wait_until_interrupted

if TYPE_CHECKING:
    from yatsurv_core.cohorts import Cohort

_import_lock = threading.Lock()


def show(
    cohort: Cohort | str,
    models: Mapping[str, Any] | None = None,
    *,
    test: Cohort | None = None,
    port: int | None = None,
    open_browser: bool = True,
    wait: bool | None = None,
) -> str:
    """Open the dashboard on a cohort, with your models beside the built-in ones. Nothing is written to disk.

    The server listens on 127.0.0.1 for as long as Python runs. A later call replaces what it shows.

    Parameters
    ----------
    cohort : Cohort or str
        The patients to show, or the name of a built-in cohort.
    models : mapping of name -> model, optional
        Each is a fitted model of any kind, a function, or predictions: whatever ``validate`` takes.
        With ``test``, an unfitted estimator is fitted on the other patients.
    test : Cohort, optional
        Patients from ``cohort`` or from elsewhere. Every model is evaluated on them, and the built-in ones are
        trained on the rest. Without it, the sidebar's split decides. They are called held out from a fitted model
        only if it records its training patients, as this library's models and those from ``fit_any`` do.
    port : int, optional
        The port to listen on. By default 8501, or the next free port.
    open_browser : bool
        Whether to open the page, on a computer that has a display.
    wait : bool, optional
        Whether to return only on Ctrl+C. By default a script waits, and a notebook or a prompt does not.

    Returns
    -------
    str
        The dashboard's URL.
    """
    from yatsurv_app.state import set_startup_config
    from yatsurv_core import load_cohort

    if isinstance(cohort, str):
        cohort = load_cohort(cohort)
    set_startup_config(cohort, {} if models is None else models, test)
    url = start_server(port=port, open_browser=open_browser)
    if wait is None:
        # IPython and Jupyter define the prompt too.
        wait = not (hasattr(sys, "ps1") or sys.flags.interactive)
    if wait:
        wait_until_interrupted(url)
    return url


def start_server(
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    allow_hosts: Iterable[str] = (),
    open_browser: bool = True,
) -> str:
    """Serve the dashboard from a thread of this process, until the process ends.

    A process has one server: a second call with the same address returns the URL of the running one.

    Parameters
    ----------
    host : str
        The address to listen on.
    port : int, optional
        The port to listen on. By default 8501, or the next free port.
    allow_hosts : iterable of str
        Other names or addresses by which browsers or a proxy may reach the server, on any port.
    open_browser : bool
        Whether to open the page, on a computer that has a display.

    Returns
    -------
    str
        The dashboard's URL, which already accepts requests.
    """
    allowed_hosts = tuple(sorted(map(parse_host_name, allow_hosts)))
    from yatsurv_app.server import AppCallbacks, serve_app

    callbacks = AppCallbacks(_render_page, _import_dashboard, _drop_expired_clients)
    url = serve_app(callbacks, host, port, allowed_hosts)
    # Without a display, a text browser would take over the terminal.
    has_display = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if open_browser and has_display:
        webbrowser.open(url)
    return url


def _render_page() -> None:
    """Render the dashboard. Run as a script instead, it would replace the ``__main__`` of the calling program."""
    from yatsurv_app.server import preload_plotly

    if _import_lock.locked():
        preload_plotly()
    render_dashboard = _import_dashboard()
    render_dashboard()


def _import_dashboard() -> Callable[[], None]:
    # Two threads that import one package at once can each receive a partially initialized module.
    with _import_lock:
        import sklearn.base  # noqa: F401

        from yatsurv_app.dashboard import render_dashboard
    return render_dashboard


def _drop_expired_clients() -> list[str]:
    from yatsurv_app.server import is_session_active
    from yatsurv_app.state import drop_expired_clients

    return drop_expired_clients(is_session_active)
