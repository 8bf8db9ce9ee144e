"""Neither navigation nor a second tab loses edits or uploads."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import (
    find_deleted_prototypes,
    find_prototype_toggle,
    open_client_page,
    time_page_load,
    upload_cohort,
    wait_until_idle,
)
from tests.cohorts.tables import make_clean_table
from yatsurv_core import CoxSurvival

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)


def open_url(page, url):
    page.goto(url)
    wait_until_idle(page)


def open_second_tab(page, url):
    tab = page.context.new_page()
    tab.set_default_timeout(180_000)
    open_url(tab, url)
    return tab


def select_cohort(page, title, patient_count):
    page.get_by_role("combobox", name="Cohort").click()
    page.get_by_role("option", name=title).click()
    expect(page.get_by_test_id("stSidebar")).to_contain_text(f"{patient_count} patients")
    wait_until_idle(page)


def delete_with_reason(page, prototype, reason):
    find_prototype_toggle(page, prototype).click()
    page.get_by_role("textbox", name="Reason for edit 1").fill(reason)
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Deleted prototype {prototype}: {reason}.")).to_be_visible()
    wait_until_idle(page)


def expect_deletion(page, prototype, reason):
    expect(find_deleted_prototypes(page)).to_have_text([re.compile(f"^{prototype} ")])
    expect(page.get_by_role("textbox", name="Reason for edit 1")).to_have_value(reason)


def make_upload(name, row_count):
    content = make_clean_table(row_count).to_csv(index=False).encode()
    return {"name": name, "mimeType": "text/csv", "buffer": content}


def test_edits_persist_after_going_back_to_another_cohort(page, server):
    open_url(page, f"{server.url}/prototypes?cohort=gbsg2&cohort.bands=0")
    select_cohort(page, "WHAS500", 500)
    select_cohort(page, "GBSG2", 686)
    delete_with_reason(page, 3, "a coding error")
    while "gbsg2" in page.url:
        page.go_back()
        wait_until_idle(page)
    select_cohort(page, "GBSG2", 686)
    expect_deletion(page, 3, "a coding error")


def test_edits_persist_across_a_second_tab_and_a_reload(page, server):
    open_url(page, f"{server.url}/prototypes?cohort.bands=0")
    delete_with_reason(page, 2, "too few patients")
    select_cohort(page, "GBSG2", 686)
    open_second_tab(page, server.url).close()
    page.reload()
    wait_until_idle(page)
    select_cohort(page, "WHAS500", 500)
    expect_deletion(page, 2, "too few patients")


def test_an_edit_made_after_back_does_not_overwrite_the_later_ones(page, server):
    open_url(page, f"{server.url}/prototypes?cohort.bands=0")
    delete_with_reason(page, 2, "too few patients")
    while "edits" in page.url:
        page.go_back()
        wait_until_idle(page)
    delete_with_reason(page, 4, "a duplicate")
    page.get_by_role("button", name="Restore them").click()
    expect_deletion(page, 2, "too few patients")
    expect(page.locator(".st-key-other-edits")).to_contain_text("Deleted prototype 4: a duplicate.")


def test_a_second_tab_does_not_replace_the_first_tabs_upload(page, server):
    open_url(page, f"{server.url}/cohort")
    upload_cohort(page, make_upload("first.csv", 200))
    second_tab = open_second_tab(page, f"{server.url}/cohort")
    second_tab.get_by_role("button", name="Close the file").click()
    wait_until_idle(second_tab)
    upload_cohort(second_tab, make_upload("second.csv", 150))

    time_page_load(page, "Predict")
    time_page_load(page, "Cohort")
    expect(page.get_by_text("first.csv is open.")).to_be_visible()
    for tab, summary in ((page, "first: 200 patients"), (second_tab, "second: 150 patients")):
        tab.reload()
        expect(tab.locator("h4")).to_contain_text(summary)
    page.get_by_role("button", name="1. first.csv").click()
    expect(page.get_by_text("This cohort is loaded")).to_be_visible()


def test_a_second_tab_does_not_replace_the_first_tabs_saved_model(page, server, train, tmp_path):
    open_url(page, f"{server.url}/predict?view.model=cox")
    second_tab = open_second_tab(page, page.url)
    for tab, name in ((page, "first"), (second_tab, "second")):
        CoxSurvival(ridge=len(name)).fit(train.X, train.y).save(tmp_path / f"{name}.yatsurv")
        tab.locator(".st-key-model-file input[type=file]").set_input_files(tmp_path / f"{name}.yatsurv")
        expect(tab.locator("h4")).to_contain_text(name)
    page.reload()
    expect(page.locator("h4")).to_contain_text("first")


@pytest.mark.parametrize("width", [1280, 390])
def test_the_edit_forms_open_without_scrolling(browser, server, width):
    page = open_client_page(browser, width=width, height=800)
    with page.context:
        open_url(page, f"{server.url}/prototypes?cohort.bands=0")
        for opener, action in (
            ("Scale prototype", "Scale"),
            ("Add a prototype", "Add"),
            ("Keep", "Download model"),
        ):
            page.get_by_role("button", name=opener).click()
            button = page.get_by_role("button", name=re.compile(f"{action}$"))
            expect(button).to_be_in_viewport(ratio=1)
            page.keyboard.press("Escape")
            expect(button).to_be_hidden()
            wait_until_idle(page)
