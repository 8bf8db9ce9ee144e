import sys

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.driver import run_server, time_page_load, wait_until_idle
from tests.cohorts.tables import make_clean_table

pytestmark = pytest.mark.browser

MARKUP = "![x](x.png) <b>bold</b> :red[hot]"


def list_written_paths(log):
    """Return the paths in ``log``, except Numba's cache of compiled code, which the first fit writes."""
    return [path for path in log.read_text().splitlines() if "__pycache__" not in path]


def test_a_large_upload_with_markup_in_its_names_stays_text_and_off_the_disk(page, tmp_path):
    table = make_clean_table(60_000).rename(columns={"marker": MARKUP})
    content = table.assign(**{f"{MARKUP} copy": table["days"]}).to_csv(index=False).encode()
    assert len(content) > 2 * 2**20
    # A temporary file has no name to look for, so the server reports every file that it opens to write.
    log = tmp_path / "written.txt"
    program = (
        "import os, sys; from yatsurv_app.cli import main\n"
        f"log = open({str(log)!r}, 'w', buffering=1)\n"
        "sys.dont_write_bytecode = True\n"
        "def watch(event, details):\n"
        "    if event == 'open' and details[2] & (os.O_WRONLY | os.O_RDWR): print(details[0], file=log)\n"
        "sys.addaudithook(watch); main()"
    )
    with run_server(command=(sys.executable, "-c", program)) as server:
        page.goto(f"{server.url}/cohort")
        wait_until_idle(page)
        before = list_written_paths(log)
        page.set_input_files(
            "input[type=file]", {"name": "mine.csv", "mimeType": "text/csv", "buffer": content}
        )
        page.get_by_role("button", name="Use this cohort").click()
        page.get_by_role("heading", name="60,000 patients").wait_for()
        wait_until_idle(page)
        assert list_written_paths(log) == before
        text = page.get_by_test_id("stMain").inner_text().replace("\u2060", "")
        assert f"{MARKUP} copy is left out" in text
        assert f"{MARKUP}: +" in text
        assert page.locator("img[src*='x.png']").count() == 0


def test_a_semicolon_file_with_dotted_dates_goes_through_cohort_validate_and_predict(page, server):
    base = make_clean_table(240)
    surgery = pd.Series(pd.date_range("2012-03-01", periods=240, freq="3D"))
    table = base.drop(columns="days").assign(
        patient_id=base.index.map("P{}".format),
        age=base["age"].mask(base.index == 0, 999),
        diagnosis_date=surgery - pd.to_timedelta(base["age"] % 9, "D"),
        last_contact=surgery + pd.to_timedelta(base["days"], "D"),
    )
    table.insert(0, "surgery", surgery)

    def upload_rows(rows, uploader):
        content = rows.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y").encode("cp1252")
        page.locator(f".st-key-{uploader} input[type=file]").set_input_files(
            {"name": "mine.csv", "mimeType": "text/csv", "buffer": content}
        )

    page.goto(f"{server.url}/cohort")
    wait_until_idle(page)
    upload_rows(table[:160], "own-file")
    page.get_by_text("Read 999 as missing").click()
    page.get_by_role("button", name="Use this cohort").click()
    page.get_by_role("heading", name="160 patients").wait_for()
    wait_until_idle(page)
    time_page_load(page, "Validate")
    page.get_by_text("Another cohort", exact=True).click()
    upload_rows(table[160:].assign(age=table["age"].mask(table.index == 160, 999)), "external-file")
    page.get_by_text("80 patients,").first.wait_for()
    wait_until_idle(page)
    time_page_load(page, "Predict")
    # One row cannot show that 999 is a code, or which part of its date is the day.
    upload_rows(table[:1].drop(columns=["status", "last_contact"]), "new-patients")
    page.get_by_text("age (1 of 1)").wait_for()
    wait_until_idle(page)
    text = page.get_by_test_id("stMain").inner_text()
    assert "Missing values took the training median or most common level: age (1 of 1)" in text
    with page.expect_download() as download:
        page.locator(".st-key-predictions-download button").last.click()
    assert pd.read_csv(download.value.path())["patient_id"].tolist() == ["P0"]
    assert "--" not in text


def simulate_registry(patient_count=600):
    """Return 100 columns: an id, two endpoints of which one has three statuses, a later treatment and 94 covariates."""
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(patient_count, 94)).round(2)).add_prefix("marker_")
    relapse = np.ceil(generator.exponential(900 * np.exp(-0.5 * table["marker_0"])))
    death = relapse + np.ceil(generator.exponential(500, patient_count))
    censoring = generator.integers(300, 3000, patient_count)
    alive = generator.choice(["alive", "emigrated"], patient_count, p=[0.8, 0.2])
    return table.assign(
        patient_id=table.index + 1,
        os_days=np.minimum(death, censoring),
        os_status=np.where(death <= censoring, "dead", alive),
        rfs_days=np.minimum(relapse, censoring),
        rfs_status=(relapse <= censoring) * 1,
        second_line=generator.integers(0, 2, patient_count),
    )


def test_a_wide_file_with_two_endpoints_and_three_statuses_becomes_the_right_cohort_from_one_form(
    page, server
):
    table = simulate_registry()
    page.goto(f"{server.url}/cohort")
    wait_until_idle(page)
    content = table.to_csv(index=False).encode()
    page.set_input_files(
        "input[type=file]", {"name": "registry.csv", "mimeType": "text/csv", "buffer": content}
    )
    for label, value in (("Counts as the event", "dead"), ("Counts as censoring", "emigrated")):
        page.get_by_role("combobox", name=label).click()
        page.get_by_role("option", name=value, exact=True).click()
        page.keyboard.press("Escape")
        wait_until_idle(page)

    checklist = page.locator(".st-key-covariate-checklist")
    expect(checklist).to_contain_text("95 of 97 ticked")
    for index, name in enumerate(["rfs_days", "rfs_status"]):
        expect(checklist.get_by_test_id("stCheckbox").nth(index)).to_contain_text(name)
        expect(checklist.get_by_role("checkbox").nth(index)).not_to_be_checked()
    checklist.get_by_role("textbox", name="Find a column").fill("second")
    page.keyboard.press("Enter")
    checklist.get_by_role("button", name="Untick matches").click()
    page.get_by_text("There are 94 covariates").wait_for()
    wait_until_idle(page)
    page.get_by_role("button", name="Use this cohort").click()
    event_count = (table["os_status"] == "dead").sum()
    page.get_by_role("heading", name=f"600 patients, of whom {event_count}").wait_for()
    expect(page.get_by_test_id("stMain")).not_to_contain_text("a competing one")
    expect(page.get_by_text("second_line is left out")).to_be_visible()
