"""The dashboard in headless Chromium: cold start, edits, page loads and memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.harness import Row, read_peak_gigabytes
from tests.browser.driver import (
    PAGE_TITLES,
    find_prototype_toggle,
    launch_browser,
    open_client_page,
    run_server,
    time_page_load,
    wait_until_idle,
)

# From a click to the first frame painted after the numbers change, and after all else that an edit changes has.
_TIME_EDIT_SCRIPT = """button => new Promise(resolve => {
    const selectors = ['.st-key-edit-numbers', '.st-key-readout', '.st-key-movers', 'h4', '.st-key-edit-history'];
    const readTexts = () => selectors.map(selector => document.querySelector(selector)?.textContent);
    const oldTexts = readTexts();
    const start = performance.now();
    let numbersTime;
    const poll = () => requestAnimationFrame(() => {
        const changed = readTexts().map((text, index) => text && text !== oldTexts[index]);
        setTimeout(() => {
            const now = performance.now() - start;
            if (changed[0]) numbersTime ??= now;
            changed.every(Boolean) ? resolve([numbersTime, now]) : poll();
        });
    });
    button.click();
    poll();
})"""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"YATSURV_CACHE": cache, "NUMBA_CACHE_DIR": cache}
        start = time.perf_counter()
        command = [sys.executable, "-m", "yatsurv_app", "trial", "whas500"]
        subprocess.run(command, env=environment, capture_output=True, check=True)
        yield Row("yatsurv trial whas500, nothing stored or compiled", time.perf_counter() - start)
    with launch_browser() as browser, tempfile.TemporaryDirectory() as cache:
        page = open_client_page(browser)
        start = time.perf_counter()
        with run_server(YATSURV_CACHE=cache, NUMBA_CACHE_DIR=cache) as server:
            page.goto(server.url)
            page.locator(".st-key-trial .point").first.wait_for()
            yield Row(
                "First chart after a cold start, nothing stored or compiled",
                time.perf_counter() - start,
                maximum=10,
            )
            wait_until_idle(page)
            yield Row("The whole first page", time.perf_counter() - start)

            page.goto(f"{server.url}/?cohort=support")
            for title in PAGE_TITLES:
                page.get_by_role("link", name=title).click()
                wait_until_idle(page)
            load_times = [{title: time_page_load(page, title) for title in PAGE_TITLES} for _ in range(3)]
            for title in PAGE_TITLES:
                yield Row(
                    f"{title} page opens, support",
                    statistics.median(repeat[title] for repeat in load_times),
                    maximum=1,
                )

            time_page_load(page, "Prototypes")
            edit_times = []
            for prototype in range(15):
                wait_until_idle(page)
                edit_times.append(find_prototype_toggle(page, prototype).evaluate(_TIME_EDIT_SCRIPT))
            numbers_time, total_time = map(statistics.median, zip(*edit_times, strict=True))
            yield Row("A toggled prototype updates the numbers, support", numbers_time, "ms", maximum=150)
            yield Row("And the table, the history and who moved", total_time, "ms", maximum=160)
            yield Row(
                "The server's peak memory after all that", read_peak_gigabytes(server.pid), "GB", maximum=1.5
            )
