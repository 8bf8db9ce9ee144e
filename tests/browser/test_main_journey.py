import re

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.driver import (
    find_deleted_prototypes,
    find_prototype_toggle,
    open_client_page,
    wait_until_idle,
)
from yatsurv_core import Edit, load_model
from yatsurv_core.prototypes.descriptions import format_percent

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)


def find_concordance(page):
    return page.locator(".st-key-edit-numbers [data-testid=stMetricValue]").first


def click_point(page, chart, trace, point_index):
    point = (
        page.locator(f".st-key-{chart} .scatterlayer .trace").nth(trace).locator(".point").nth(point_index)
    )
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=50)


def test_from_the_forest_plot_to_a_deletion_to_one_patient(
    page, server, browser, yat, train, held_out, whas500
):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.url)
    wait_until_idle(page)
    expect(page.locator(".st-key-trial .errorbar")).to_have_count(5)

    page.get_by_role("link", name="Prototypes").click()
    expect(find_concordance(page)).to_have_text(f"{yat.score(held_out.X, held_out.y):.4f}")
    find_prototype_toggle(page, 0).click()
    edited = yat.without([0], recalibrate_on=(train.X, train.y))
    expect(find_concordance(page)).to_have_text(f"{edited.score(held_out.X, held_out.y):.4f}")
    expect(page).to_have_url(re.compile("edits=d%3A0"))

    other = open_client_page(browser)
    other.goto(f"{server.url}/prototypes")
    expect(find_concordance(other)).to_have_text(f"{yat.score(held_out.X, held_out.y):.4f}")
    other.context.close()

    page.get_by_role("link", name="Patient").click()
    expect(page).to_have_url(f"{server.url}/patient?edits=d%3A0")
    patient = whas500.X.loc[[int(page.get_by_role("combobox", name="Patient id").input_value())]]
    expect(page.locator("h4")).to_contain_text(
        f"of {format_percent(edited.predict_incidence(patient, [1095]).item())}"
    )
    wait_until_idle(page)
    page.get_by_role("spinbutton", name="Age (years)").fill("41")
    page.keyboard.press("Enter")
    younger = edited.predict_incidence(patient.assign(age=41), [1095]).item()
    expect(page.locator("h4")).to_contain_text(f"of {format_percent(younger)}")
    assert [url for url in requests if not url.startswith((server.url, "blob:", "data:"))] == []


def test_deletions_do_not_follow_a_user_to_another_cohort(page, server):
    page.goto(f"{server.url}/prototypes?cohort.bands=0&edits=d:6,d:8")
    wait_until_idle(page)
    page.get_by_role("combobox", name="Cohort").click()
    page.get_by_role("option", name="GBSG2").click()
    expect(page.get_by_test_id("stSidebar")).to_contain_text("686 patients")
    expect(find_deleted_prototypes(page)).to_have_count(0)
    find_prototype_toggle(page, 3).click()
    expect(page).to_have_url(f"{server.url}/prototypes?cohort=gbsg2&edits=d%3A3")


def test_three_edits_with_reasons_are_downloaded_undone_and_lead_to_a_patient(page, server, yat, tmp_path):
    page.goto(f"{server.url}/prototypes?cohort.bands=0")
    wait_until_idle(page)
    find_prototype_toggle(page, 3).click()
    page.get_by_role("textbox", name="Reason for edit 1").fill("a *coding* error, 50%")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Deleted prototype 3: a *coding* error, 50%.")).to_be_visible()
    page.get_by_role("button", name="Scale prototype 0").click()
    page.get_by_role("textbox", name="Reason", exact=True).fill("too strong")
    page.get_by_role("button", name="Scale", exact=True).click()
    wait_until_idle(page)
    page.get_by_role("button", name="Add a prototype").click()
    for patient, message in (("nobody", "There is no patient 'nobody'"), ("17", "Added prototype")):
        page.get_by_role("textbox", name="At patient").fill(patient)
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.get_by_text(message)).to_be_visible()
    expect(page.locator(".st-key-readout [aria-current=true]")).to_contain_text("added")
    wait_until_idle(page)
    page.get_by_role("button", name="Keep").click()
    page.get_by_text("Include training patients' covariates").click()
    wait_until_idle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download model").click()
    download.value.save_as(tmp_path / "edited.yatsurv")
    assert load_model(tmp_path / "edited.yatsurv").edits_ == (
        Edit.delete(3, reason="a *coding* error, 50%"),
        Edit.scale(0, 0.5, reason="too strong"),
        Edit("add", len(yat.weights_), 2.0),
    )
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".st-key-readout tbody tr")).to_have_count(len(yat.weights_))
    wait_until_idle(page)
    find_prototype_toggle(page, 3).click()
    expect(find_deleted_prototypes(page)).to_have_count(0)
    expect(page).to_have_url(re.compile("edits=s%3A0%3A0.5%3Atoo"))
    mover = page.locator(".st-key-movers tbody button").first
    patient = mover.inner_text()
    mover.click()
    expect(page.locator("h4")).to_contain_text(f"Patient {patient} has")


def test_charts_can_be_clicked(page, server):
    page.goto(f"{server.url}/prototypes?cohort.bands=0")
    wait_until_idle(page)
    click_point(page, "map", 1, 5)
    expect(page.locator(".st-key-readout [aria-current=true]")).to_contain_text(re.compile("^5 "))
    page.locator(".st-key-readout tbody tr").nth(2).click()
    expect(page.get_by_role("heading", name="Prototype 2")).to_be_visible()
    page.goto(f"{server.url}/patient?cohort.bands=0&patient=1")
    page.get_by_role("radio", name="Chart").click()
    wait_until_idle(page)
    click_point(page, "held-out-patients", 0, 3)
    expect(page).to_have_url(re.compile(r"patient=(?!1(&|$))\d+"))


def test_the_server_listens_on_loopback_only(server):
    connections = psutil.Process(server.pid).net_connections()
    assert {connection.laddr.ip for connection in connections if connection.status == "LISTEN"} == {
        "127.0.0.1"
    }
