"""Helpers that drive a page with AppTest, without a browser."""

import time
from pathlib import Path

from streamlit.testing.v1 import AppTest

from yatsurv_app import dashboard
from yatsurv_app.state.clients import ClientState
from yatsurv_app.state.links import UPLOADED_COHORT
from yatsurv_app.state.session import Session

DASHBOARD_SCRIPT = Path(dashboard.__file__)


def open_page(name, *, uploaded_cohort=None, **parameters):
    """Open the page ``name`` with these URL ``parameters``, and wait for its background jobs."""
    app = AppTest.from_file(str(DASHBOARD_SCRIPT), default_timeout=120)
    app.query_params.update(parameters)
    if uploaded_cohort is not None:
        app.session_state["session"] = Session(
            ClientState({UPLOADED_COHORT: uploaded_cohort}),
            {("view",): {"cohort": UPLOADED_COHORT, **parameters}},
        )
    return wait_for_jobs(app.switch_page(f"views/{name}.py"))


def wait_for_jobs(app, timeout_seconds=240):
    """Rerun until no progress bar is left, as a browser would."""
    deadline = time.monotonic() + timeout_seconds
    while app.run().get("progress"):
        assert time.monotonic() < deadline, "the page never finished its background work"
        time.sleep(0.1)
    assert not app.exception, app.exception[0].stack_trace
    return app


def find_control(app, name):
    """Return the widget that is bound to the parameter ``name``."""
    return next(element for element in app if str(getattr(element, "key", "")).partition("@")[0] == name)


def set_control(app, name, value):
    return wait_for_jobs(find_control(app, name).set_value(value).run())


def open_tab(app, name, label):
    """Set the parameter ``name`` as a click would, since AppTest cannot click a tab or an expander."""
    session = app.session_state["session"]
    session.parameters.setdefault(session.get_scope(name), {})[name] = label
    return wait_for_jobs(app)


def upload_file(app, key, name, content):
    return wait_for_jobs(
        app.file_uploader(key=key).set_value((name, content, "application/octet-stream")).run()
    )


def get_page_text(app):
    """Return all text on the page, without Markdown escapes."""
    elements = [
        *app.markdown,
        *app.caption,
        *app.subheader,
        *app.info,
        *app.warning,
        *app.error,
        *app.success,
    ]
    return "\n".join(element.value for element in elements).replace("\\", "").replace("\u2060", "")
