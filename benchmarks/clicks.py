"""Timing a click inside a page of the dashboard."""

import time

from playwright.sync_api import Locator, Page

from tests.browser.driver import wait_until_idle

_IS_CHART_RENDERED = """name => document.querySelector(`.st-key-${name} .main-svg`)
    && document.querySelector('[data-testid="stApp"]').dataset.testScriptState === 'notRunning'
    && !document.querySelector('[data-testid="stProgress"], [data-stale="true"]')"""


def time_chart_update(page: Page, control: Locator, chart: str) -> float:
    """Return the seconds from a click on ``control`` until the page is idle and the chart keyed ``chart`` is drawn."""
    start = time.perf_counter()
    control.click()
    page.wait_for_function(_IS_CHART_RENDERED, arg=chart)
    elapsed_seconds = time.perf_counter() - start
    wait_until_idle(page)
    return elapsed_seconds
