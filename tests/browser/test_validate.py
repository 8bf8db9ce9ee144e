import numpy as np
import pandas as pd
import pytest

from tests.browser.driver import click_and_wait, download_file, upload_file
from tests.support import simulate
from yatsurv_core import load_model, read_cohort, validate
from yatsurv_core.trial.splits import split_cohort

pytestmark = pytest.mark.browser

MARKUP = "<b>marker</b> *x*"


def write_messy_file(path):
    """Write a cp1252 file with a title, semicolons, decimal commas, untidy levels, missing outcomes and leakage."""
    X, y, _ = simulate(240)
    table = X.round(3).rename(columns={"age": "âge", "marker": MARKUP})
    table.loc[::7, "stage"] = " " + table["stage"].str.lower()
    table["patient_id"] = [f"MRN{number:04}" for number in range(240)]
    table["follow_up_years"] = np.where(np.arange(240) < 3, np.nan, y["time"].round(4))
    table["status"] = np.where(y["event"], "Dead", "alive")
    table["cause_of_death"] = np.where(y["event"], np.resize(["heart", "cancer"], 240), None)
    rows = table.to_csv(index=False, sep=";", decimal=",", na_rep="N/A")
    path.write_text(f"Registry export\n\n{rows}", encoding="cp1252")


def test_a_messy_upload_ends_in_a_report_a_model_and_predictions(page, server, tmp_path):
    messy = tmp_path / "registry.csv"
    write_messy_file(messy)
    page.goto(f"{server.url}/cohort")
    upload_file(page, "own-file", messy)
    click_and_wait(page, "button", "Use this cohort")
    click_and_wait(page, "link", "Validate")
    page.get_by_role("spinbutton", name="Horizon").fill("0.8")
    page.keyboard.press("Enter")
    page.get_by_text("Performance at 0.8 years").wait_for()
    report = download_file(page, "report-download", tmp_path / "report.html")
    saved = download_file(page, "model-download", tmp_path / "model.yatsurv")

    model = load_model(saved)
    cohort = read_cohort(messy, time="follow_up_years", event="status", id="patient_id", covariates="all")
    expected = validate(model, split_cohort(cohort, 0)[1], 0.8)
    assert model.encoder_.names == ["âge", MARKUP, "stage", "treated", "noise"]
    assert not expected.apparent

    click_and_wait(page, "link", "Predict")
    upload_file(page, "model-file", saved)
    upload_file(page, "new-patients", messy)
    predictions = pd.read_csv(download_file(page, "predictions-download", tmp_path / "predictions.csv"))
    np.testing.assert_allclose(predictions["risk"][3:], model.predict(cohort.X))

    reader = page.context.new_page()
    requests = []
    errors = []
    reader.on("request", lambda request: requests.append(request.url))
    reader.on("pageerror", errors.append)
    reader.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
    page.context.set_offline(True)
    reader.goto(report.as_uri())
    reader.locator("#subgroups-plot .point").first.wait_for()
    text = reader.inner_text("body")
    assert requests == [report.as_uri()]
    assert not errors
    assert reader.locator(".js-plotly-plot").count() == 4
    assert reader.locator("b").count() == 0
    assert all(f"{estimate}" in text for estimate in expected.metrics.values())
    assert "Rows in the source\t240" in text
    assert "cause_of_death" in text
    assert MARKUP in text
    assert "MRN0" not in report.read_text(encoding="utf-8")
    assert reader.evaluate("document.body.scrollWidth <= document.body.clientWidth")
