"""A model saved for each cause, loaded under each event of interest."""

import re
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.browser.driver import (
    click_and_wait,
    download_file,
    open_client_page,
    run_server,
    upload_file,
    wait_until_idle,
)
from tests.models.cohorts import simulate_table
from yatsurv_core import load_model
from yatsurv_core.prototypes.descriptions import format_percent
from yatsurv_core.survival import Outcome
from yatsurv_core.trial.splits import split_rows

pytestmark = pytest.mark.browser

CAUSES = ("status 1", "status 2")
CODES = {"alive": 0, "transplant": 0, "relapse": 1, "cardiac death": 2}
TABLE = simulate_table(300)[["creatinine", "stage", "years", "status"]].pipe(
    lambda table: table.assign(id=table.index + 1, status=table["status"].map(CODES))
)


def get_event_box(page):
    return page.get_by_test_id("stSidebar").get_by_role("combobox", name="Event of interest")


def select_option(page, box, option):
    box.click()
    page.get_by_role("option", name=option, exact=True).click()
    wait_until_idle(page)


def get_headline(page):
    return page.locator("h4").first.inner_text().replace("\u2060", "")


@pytest.fixture(scope="module")
def cohort_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("causes") / "registry.csv"
    TABLE.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def cohort_server(browser, private_cache, cohort_file):
    flags = ["--time", "years", "--event", "status", "--event-value", "1", "--id", "id"]
    with run_server(
        command=[sys.executable, "-m", "yatsurv_app", "open", str(cohort_file), *flags]
    ) as server:
        yield server


@pytest.fixture(scope="module")
def model_files(browser, cohort_server, cohort_file):
    """Return the paths of the Yat model, downloaded under each event of interest."""
    page = open_client_page(browser)
    page.goto(f"{cohort_server.url}/predict")
    wait_until_idle(page)
    paths = {}
    for cause in CAUSES:
        select_option(page, get_event_box(page), cause)
        paths[cause] = download_file(
            page, "model-download", cohort_file.with_name(f"saved{cause[-1]}.yatsurv")
        )
    page.context.close()
    return paths


def assert_pages_show_cause(page, model, label, cause, output_directory):
    """Check Predict, Validate and Patient against the library's incidence of ``cause``."""
    number = 1 + model.provenance_.causes.index(cause)
    click_and_wait(page, "link", "Predict")
    assert f"The event of interest is “{cause}”" in get_headline(page)
    predictions = pd.read_csv(
        download_file(page, "predictions-download", output_directory / "predictions.csv")
    )
    assert_allclose(predictions["incidence_at_1"], model.predict_incidence(TABLE, [1], cause=number)[:, 0])

    click_and_wait(page, "link", "Validate")
    horizon = float(page.get_by_role("spinbutton", name="Horizon").input_value())
    held_out = TABLE.iloc[split_rows(Outcome.of(TABLE["years"], TABLE["status"] > 0), 0)[1]]
    incidence = format_percent(model.predict_incidence(held_out, [horizon], cause=number).mean())
    assert f"the {label} model" in get_headline(page)
    assert f"For “{cause}”, it predicts a cumulative incidence of {incidence}" in get_headline(page)

    click_and_wait(page, "link", "Patient")
    select_option(page, page.get_by_role("combobox", name="Yat model to explore"), label)
    patient_id, horizon = re.search(r"Patient (\d+) .* within ([\d.]+) years?", get_headline(page)).groups()
    patient = TABLE[TABLE["id"] == int(patient_id)]
    incidence = format_percent(model.predict_incidence(patient, [float(horizon)], cause=number)[0, 0])
    assert f"a probability of {incidence} of the event “{cause}”" in get_headline(page)


@pytest.mark.parametrize("selected_cause", CAUSES)
@pytest.mark.parametrize("saved_cause", CAUSES)
def test_a_loaded_model_gives_its_own_cause_and_then_follows_the_sidebar(
    page, cohort_server, cohort_file, model_files, tmp_path, saved_cause, selected_cause
):
    path = model_files[saved_cause]
    model = load_model(path)
    assert model.provenance_.causes[0] == saved_cause
    # The bands on the Patient page would take minutes of refits.
    page.goto(f"{cohort_server.url}/predict?cohort.bands=0")
    wait_until_idle(page)
    select_option(page, get_event_box(page), selected_cause)
    upload_file(page, "model-file", path)
    upload_file(page, "new-patients", cohort_file)
    page.get_by_role("textbox", name="Predict at times").fill("1")
    page.keyboard.press("Enter")
    wait_until_idle(page)
    assert_pages_show_cause(page, model, path.stem, saved_cause, tmp_path)
    if selected_cause != saved_cause:
        select_option(page, get_event_box(page), selected_cause)
        assert_pages_show_cause(page, model, path.stem, selected_cause, tmp_path)
