import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.driver import wait_until_idle

pytestmark = pytest.mark.browser


def test_compare_two_models_download_their_importance_and_explain_a_patient(server, page):
    page.goto(f"{server.url}/explain?cohort=veterans&cohort.bands=0")
    wait_until_idle(page)
    expect(page.get_by_text("The Yat model relies most on")).to_be_visible()
    page.get_by_role("combobox", name="Compare with").click()
    page.get_by_role("option", name="Cox", exact=True).click()
    expect(page.get_by_test_id("stPlotlyChart")).to_have_count(3, timeout=60_000)
    wait_until_idle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Data").first.click()
    table = pd.read_csv(download.value.path())
    assert set(table["model"]) == {"Yat", "Cox"}
    assert "Brier" in table["loss"][0]

    page.get_by_role("tab", name="SurvSHAP(t)").click()
    expect(page.get_by_text("Exact values, against").last).to_be_visible(timeout=60_000)

    page.get_by_role("link", name="Patient").click()
    with page.expect_download() as download:
        page.locator(".st-key-waterfall-download button:visible").click()
    table = pd.read_csv(download.value.path())
    assert table["factor"].prod() == pytest.approx(table["hazard ratio"][0])
    page.get_by_text("Prototype by variable", exact=True).click()
    expect(page.get_by_text("The total is this patient's score")).to_be_visible(timeout=60_000)
