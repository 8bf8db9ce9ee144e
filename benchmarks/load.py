"""Ten browsers at once, editing and switching cohorts for two minutes."""

import random
import re
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from playwright.sync_api import Page, expect

from benchmarks.harness import Row
from tests.browser.driver import (
    Server,
    find_deleted_prototypes,
    find_prototype_toggle,
    launch_browser,
    open_client_page,
    run_server,
    upload_cohort,
    wait_until_idle,
)
from tests.support import simulate

CLIENT_COUNT = 10
DURATION_SECONDS = 120
COHORT_TITLES = ("WHAS500", "METABRIC", "SUPPORT", "GBSG2", "Veterans", "FLCHAIN")

# The production server, except that it logs each fit, redirects standard error to a file, and leaves
# bands off: unlike a real user, a client here waits for all background work after each action.
_INSTRUMENTED_SERVER = """
import sys
sys.stderr = open(sys.argv.pop(1), "w", buffering=1)
from yatsurv_app.cli import main
from yatsurv_app.components import bands
from yatsurv_core import YatSurvival
bands.MAX_AUTOMATIC_ELEMENTS = 0
fit = YatSurvival.fit
def fit_and_log(self, X, y, **options):
    fit(self, X, y, **options)
    sys.stderr.write(f"FIT {self.training_.digest} {type(self).__name__} {self.get_params()}\\n")
    return self
YatSurvival.fit = fit_and_log
main()
"""


@dataclass
class ClientResult:
    action_count: int = 0
    errors: list[str] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)


def run_client(number: int, server: Server, ready: threading.Barrier) -> ClientResult:
    """Act at random, and check that the page shows only this client's edits. Every third client uploads a file."""
    result = ClientResult()
    rng = random.Random(number)
    cohorts = list(COHORT_TITLES)
    deleted_ids = defaultdict[str, set[int]](set)
    current = "WHAS500"
    with launch_browser() as browser:
        page = open_client_page(browser)
        page.goto(f"{server.url}/cohort")
        wait_until_idle(page)
        if number % 3 == 0:
            X, y, _ = simulate(400, seed=number)
            table = X.rename(columns={"age": f"private{number}"}).assign(time=y["time"], event=y["event"])
            content = table.to_csv(index=False).encode()
            upload_cohort(page, {"name": f"private{number}.csv", "mimeType": "text/csv", "buffer": content})
            current = f"Yours: private{number}"
            cohorts.append(current)
        page.get_by_role("link", name="Prototypes").click()
        wait_until_idle(page)
        ready.wait()
        deadline = time.monotonic() + DURATION_SECONDS
        while time.monotonic() < deadline:
            if rng.random() < 0.3:
                current = rng.choice([name for name in cohorts if name != current])
                _select_cohort(page, current)
            else:
                prototype = rng.randrange(page.locator(".st-key-readout input").count())
                deleted_ids[current] ^= {prototype}
                find_prototype_toggle(page, prototype).click()
            wait_until_idle(page)
            result.action_count += 1
            result.errors += page.locator(
                "[data-testid=stException], [data-testid=stAlertContentError]"
            ).all_inner_texts()
            try:
                expect(find_deleted_prototypes(page)).to_have_text(
                    [re.compile(f"^{prototype} ") for prototype in sorted(deleted_ids[current])],
                    timeout=30_000,
                )
            except AssertionError as error:
                result.leaks.append(str(error))
            result.leaks += set(re.findall(r"private\d", page.content())) - {f"private{number}"}
    return result


def _select_cohort(page: Page, title: str) -> None:
    old_heading = page.locator("h4").inner_text()
    page.get_by_role("combobox", name="Cohort").click()
    page.get_by_role("option", name=re.compile(f"^{title}(\\.csv)?$")).click()
    page.wait_for_function("old => (document.querySelector('h4')?.innerText ?? old) !== old", arg=old_heading)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(CLIENT_COUNT) as pool:
        log = Path(directory, "log")
        ready = threading.Barrier(CLIENT_COUNT + 1, timeout=400)
        with run_server(
            command=(sys.executable, "-c", _INSTRUMENTED_SERVER, str(log)), YATSURV_CACHE=directory
        ) as server:
            futures = [pool.submit(run_client, number, server, ready) for number in range(CLIENT_COUNT)]
            ready.wait()
            memory = []
            for _ in range(4):
                time.sleep(DURATION_SECONDS / 4)
                memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
            results = [future.result() for future in futures]
        lines = log.read_text().splitlines()
    fits = Counter(line for line in lines if line.startswith("FIT"))
    errors = [line for line in lines if line.startswith("Traceback")]
    errors += [error for result in results for error in result.errors]
    yield Row(
        f"Edits and cohort switches by {CLIENT_COUNT} browsers in {DURATION_SECONDS} s",
        sum(result.action_count for result in results),
        "",
    )
    yield Row("Errors on a page or in the log", len(errors), "", maximum=0)
    yield Row(
        "Pages that showed another client's edit or upload",
        sum(len(result.leaks) for result in results),
        "",
        maximum=0,
    )
    yield Row("Fits logged", len(fits), "", minimum=1)
    yield Row(f"Fits run twice, of {len(fits)}", fits.total() - len(fits), "", maximum=0)
    for quarter, megabytes in enumerate(memory, start=1):
        yield Row(f"Server memory after {quarter * DURATION_SECONDS // 4} s", megabytes, "MB")
