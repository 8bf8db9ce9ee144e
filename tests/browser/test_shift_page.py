import pytest
from playwright.sync_api import expect

from tests.browser.driver import open_client_page, wait_until_idle


@pytest.mark.browser
def test_the_histograms_follow_the_slider(server, page):
    page.goto(f"{server.url}/shift")
    page.get_by_role("tab", name="Push the cohort").click()
    chart = page.locator(".st-key-pushed").first
    chart.wait_for()
    wait_until_idle(page)
    expect(chart).not_to_contain_text("AUROC 0.50")
    page.get_by_role("slider").press("Home")
    expect(chart).to_contain_text("AUROC 0.50", timeout=60_000)


@pytest.mark.browser
def test_panels_stack_on_a_phone_and_stand_side_by_side_on_a_laptop(server, browser):
    page = open_client_page(browser, width=390)
    page.goto(f"{server.url}/shift")
    has_column_count = """count => {
        const areas = document.querySelectorAll('.st-key-detectors .nsewdrag');
        const panels = [...areas].map(p => p.getBoundingClientRect());
        return new Set(panels.map(p => p.left)).size === count && panels.every(p => p.right < innerWidth);
    }"""
    page.wait_for_function(has_column_count, arg=1)
    expect(page.get_by_test_id("stMain").get_by_role("link", name="Use my own data")).to_be_in_viewport()
    page.set_viewport_size({"width": 1280, "height": 900})
    page.wait_for_function(has_column_count, arg=3, timeout=60_000)
    page.context.close()
