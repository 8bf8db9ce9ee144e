"""Every page on an uploaded cohort of a million patients by 30 covariates."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, read_peak_gigabytes
from benchmarks.scale import simulate_yat_cohort
from tests.browser.driver import (
    PAGE_TITLES,
    launch_browser,
    open_client_page,
    run_server,
    time_page_load,
    upload_cohort,
    wait_until_idle,
)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, run_server() as server, launch_browser() as browser:
        path = Path(directory, "million.parquet")
        simulate_yat_cohort(1_000_000, 1)[0].to_frame().round(4).to_parquet(path)
        page = open_client_page(browser)
        page.set_default_timeout(900_000)
        page.goto(f"{server.url}/cohort")
        wait_until_idle(page)
        start = time.perf_counter()
        upload_cohort(page, path)
        yield Row("A million rows uploaded, checked and described", time.perf_counter() - start)
        yield Row("The server's peak memory so far", read_peak_gigabytes(server.pid), "GB")
        for title in (*PAGE_TITLES[1:], PAGE_TITLES[0]):
            yield Row(f"{title} page, first visit with its fits", time_page_load(page, title))
            yield Row("The server's peak memory so far", read_peak_gigabytes(server.pid), "GB")
        for title in (*PAGE_TITLES[1:], PAGE_TITLES[0]):
            yield Row(f"{title} page, second visit", time_page_load(page, title))
        yield Row("The server's peak memory", read_peak_gigabytes(server.pid), "GB")
