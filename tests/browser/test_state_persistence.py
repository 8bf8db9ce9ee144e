import re
import sys
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.driver import (
    find_deleted_prototypes,
    find_prototype_toggle,
    open_client_page,
    run_server,
    time_page_load,
    upload_cohort,
    wait_until_idle,
)
from tests.cohorts.tables import make_clean_table

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

UPLOAD = {
    "name": "mine.csv",
    "mimeType": "text/csv",
    "buffer": make_clean_table(200).to_csv(index=False).encode(),
}
# A server that retains an upload for two seconds, and reports how many uploaded tables and files it holds.
SHORT_RETENTION_SERVER = """
import gc, pathlib, sys, threading, time
from streamlit.runtime.uploaded_file_manager import UploadedFile, UploadedFileRec
from yatsurv_app.cli import main
from yatsurv_app.server import startup
from yatsurv_app.state import clients
from yatsurv_core import Cohort
clients.RETENTION_SECONDS = 2
startup._EXPIRY_INTERVAL_SECONDS = 0.25
def report_upload_count(log=pathlib.Path(sys.argv.pop(1))):
    while time.sleep(0.1) is None:
        if log.exists() and not log.read_text():
            kinds = (Cohort, UploadedFile, UploadedFileRec)
            log.write_text(str(sum("mine" in item.name for item in gc.get_objects() if type(item) in kinds)))
threading.Thread(target=report_upload_count, daemon=True).start()
main()
"""


def test_back_and_forward_restore_each_view_and_a_model_keeps_its_edits(page, server):
    start = f"{server.url}/prototypes?split=4&cohort.bands=0"
    locality = page.get_by_role("slider", name="Locality")
    local = start.replace("split=4", "split=4&locality=0.25")
    page.goto(start)
    wait_until_idle(page)
    find_prototype_toggle(page, 1).click()
    expect(page.locator("h4")).to_contain_text(re.compile(r"a sum over \d+ of its"))
    locality.press("ArrowRight")
    expect(page).to_have_url(local)
    wait_until_idle(page)
    expect(find_deleted_prototypes(page)).to_have_count(0)
    time_page_load(page, "Patient")

    page.go_back()
    expect(page).to_have_url(local)
    expect(page.locator("h1")).to_have_text("Prototypes")
    page.go_back()
    expect(find_deleted_prototypes(page)).to_have_text([re.compile("^1 ")])
    expect(page.get_by_test_id("stSidebar")).not_to_contain_text("locality")
    page.go_back()
    expect(find_deleted_prototypes(page)).to_have_count(0)
    page.go_forward()
    expect(find_deleted_prototypes(page)).to_have_count(1)
    page.go_forward()
    expect(page.get_by_test_id("stSidebar")).to_contain_text("locality 0.25")
    wait_until_idle(page)
    page.reload()
    wait_until_idle(page)
    locality.press("Home")
    expect(page).to_have_url(f"{start}&edits=d%3A1")
    expect(find_deleted_prototypes(page)).to_have_count(1)


def test_a_tab_and_its_controls_persist_across_another_tab_and_page_back_and_a_reload(page, server):
    page.goto(f"{server.url}/shift")
    push = page.get_by_role("tab", name="Push the cohort")
    slider = page.get_by_role("slider")
    push.click()
    slider.press("End")
    expect(page).to_have_url(re.compile("push=5"))
    page.get_by_role("tab", name="Probes").click()
    wait_until_idle(page)
    for navigate in (
        page.go_back,
        page.reload,
        lambda: [time_page_load(page, title) for title in ("Cohort", "Shift")],
    ):
        navigate()
        wait_until_idle(page)
        expect(push).to_have_attribute("aria-selected", "true")
        expect(slider).to_have_value("5")


def test_the_view_persists_across_a_restart_of_the_server(page):
    with run_server() as first:
        page.goto(f"{first.url}/cohort?cohort=gbsg2&split=2&cohort.bands=0&edits=d:3")
        wait_until_idle(page)
        time_page_load(page, "Prototypes")
    with run_server(port=urlsplit(first.url).port):
        expect(page.get_by_test_id("stApp")).to_have_attribute(
            "data-test-connection-state", "CONNECTED", timeout=90_000
        )
        wait_until_idle(page)
        time_page_load(page, "Patient")
        expect(page.get_by_test_id("stSidebar")).to_contain_text("686 patients")
        expect(page.get_by_test_id("stMain")).to_contain_text("Prototype 3 is deleted")
        expect(page).to_have_url(f"{first.url}/patient?cohort=gbsg2&split=2&cohort.bands=0&edits=d%3A3")


def test_an_upload_persists_across_a_reload_opens_for_nobody_else_and_expires(page, browser, tmp_path):
    def count_retained_uploads():
        log = tmp_path / "upload_count"
        log.write_text("")
        while not log.read_text():
            time.sleep(0.1)
        return int(log.read_text())

    with run_server(
        command=(sys.executable, "-c", SHORT_RETENTION_SERVER, str(tmp_path / "upload_count"))
    ) as server:
        page.goto(f"{server.url}/cohort")
        wait_until_idle(page)
        upload_cohort(page, UPLOAD)
        page.get_by_role("link", name="Patient").click()
        page.get_by_text("95% bands").click()
        wait_until_idle(page)
        page.get_by_role("spinbutton", name="age").fill("41")
        page.keyboard.press("Enter")
        expect(page.locator("h4")).to_contain_text("With your changes")
        wait_until_idle(page)
        link = page.url
        sentence = page.locator("h4").inner_text()
        assert re.fullmatch(r"cohort=own&private=\w+", urlsplit(link).query)
        page.reload()
        expect(page.locator("h4")).to_have_text(sentence)

        other = open_client_page(browser)
        other.goto(link)
        expect(other.get_by_role("alert").first).to_contain_text("came from another browser")
        wait_until_idle(other)
        assert "mine" not in other.get_by_test_id("stApp").inner_text()
        other.context.close()

        assert count_retained_uploads()
        page.goto("about:blank")
        deadline = time.monotonic() + 30
        while count_retained_uploads():
            assert time.monotonic() < deadline, "the upload is still in memory"
        page.goto(link)
        expect(page.get_by_role("alert").first).to_contain_text("Your upload has expired")


def test_typing_persists_across_a_rerun_and_the_click_that_ends_it_counts(page, server):
    page.goto(f"{server.url}/machines?cohort=veterans&view.machines-settings=1&view.machines-set-kernels=rbf")
    wait_until_idle(page)
    alpha = page.get_by_role("spinbutton", name="alpha")
    alpha.fill("-3")
    # A click that leaves the focus where it is, like the rerun when background work ends.
    page.get_by_role("button", name="Train").dispatch_event("click")
    expect(page.locator("h4")).to_contain_text("held-out concordance")
    expect(alpha).to_have_value("-3")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("alert")).to_contain_text("must be a number above 0")
    expect(page.get_by_test_id("stPlotlyChart")).to_have_count(0)
