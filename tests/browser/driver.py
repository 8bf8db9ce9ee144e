"""A real server and a real Chromium, for browser tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

from playwright.sync_api import sync_playwright

PAGE_TITLES = (
    "Trial",
    "Prototypes",
    "Patient",
    "Calibration",
    "Sweeps",
    "Shift",
    "Explain",
    "Random Machines",
    "Cohort",
    "Validate",
    "Predict",
)

_OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

_IS_IDLE_SCRIPT = """() => {
    const app = document.querySelector('[data-testid="stApp"]');
    return app?.dataset.testScriptState === 'notRunning' && document.querySelector('h1')
        && !document.querySelector('[data-testid="stProgress"], [data-testid="stSkeleton"], [data-stale="true"]')
        && [...document.querySelectorAll('[data-testid="stPlotlyChart"]')].every(c => c.querySelector('.main-svg'));
}"""


@dataclass(frozen=True)
class Server:
    url: str
    pid: int


def find_chromium():
    names = (os.environ.get("YATSURV_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def run_server(*, command=(sys.executable, "-m", "yatsurv_app"), cwd=None, port=None, **environment):
    """Run ``command`` on loopback, by default at a free port, with the extra variables in ``environment``."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = port or probe.getsockname()[1]
    arguments = [*command, "--port", str(port), "--no-browser"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(arguments, env=os.environ | environment, cwd=cwd, **streams) as process:
        try:
            deadline = time.monotonic() + 120
            while not _is_listening(port):
                assert process.poll() is None, "the server did not start"
                assert time.monotonic() < deadline, "the server did not start"
                time.sleep(0.05)
            yield Server(f"http://127.0.0.1:{port}", process.pid)
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def launch_browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium(), args=_OFFLINE_FLAGS) as browser,
    ):
        yield browser


def open_client_page(browser, *, width=1280, height=900, theme="light"):
    """Open a page in a new browser context, which has separate cookies and a separate session."""
    page = browser.new_context(viewport={"width": width, "height": height}, color_scheme=theme).new_page()
    page.set_default_timeout(180_000)
    return page


def wait_until_idle(page):
    """Wait until the script has run, background work is done and every chart is drawn, and stays so."""
    while True:
        page.wait_for_function(_IS_IDLE_SCRIPT)
        page.wait_for_timeout(400)
        if page.evaluate(_IS_IDLE_SCRIPT):
            return


def find_prototype_toggle(page, prototype):
    """Return the toggle that deletes a prototype on the Prototypes page."""
    return page.get_by_role("switch", name=f"Prototype {prototype}", exact=True)


def find_deleted_prototypes(page):
    """Return the cells with the number and status of each deleted prototype."""
    return page.locator(".st-key-readout tr.off td:nth-child(2)")


def time_page_load(page, title):
    """Return the seconds from a click in the menu until the page has run and rendered every chart."""
    link = page.get_by_test_id("stSidebarNav").get_by_role("link", name=title)
    start = time.perf_counter()
    link.dispatch_event("click")
    page.wait_for_function(
        f"title => document.querySelector('h1')?.textContent === title && ({_IS_IDLE_SCRIPT})()", arg=title
    )
    seconds = time.perf_counter() - start
    wait_until_idle(page)
    return seconds


def upload_cohort(page, file):
    """Upload on the Cohort page a file that needs no reading options, and select its cohort."""
    page.set_input_files("input[type=file]", file)
    page.get_by_role("button", name="Use this cohort").click()
    page.get_by_text("This cohort is loaded").wait_for()
    wait_until_idle(page)


def click_and_wait(page, role, name):
    page.get_by_role(role, name=name).first.click()
    wait_until_idle(page)


def upload_file(page, key, path):
    page.locator(f".st-key-{key} input[type=file]").set_input_files(path)
    page.locator(f".st-key-{key}").get_by_text(path.name).wait_for()
    wait_until_idle(page)


def download_file(page, key, path):
    with page.expect_download() as started:
        page.locator(f".st-key-{key} button:visible").click()
    started.value.save_as(path)
    return path
