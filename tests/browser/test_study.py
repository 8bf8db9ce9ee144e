import numpy as np
import pandas as pd
import pytest

from tests.browser.driver import click_and_wait, download_file, upload_file, wait_until_idle
from tests.support import simulate
from yatsurv_core import CoxSurvival, read_cohort

pytestmark = pytest.mark.browser


def select_option(page, label, option):
    page.get_by_role("combobox", name=label).first.click()
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")
    wait_until_idle(page)


def test_a_study_with_competing_risks_ends_in_a_report_a_calculator_and_incidences(page, server, tmp_path):
    X, y, _ = simulate(240)
    status = np.where(y["event"], np.resize(["relapse", "relapse", "other"], 240), "alive")
    study = tmp_path / "study.csv"
    X.assign(years=y["time"], status=status).to_csv(study, index=False)
    page.goto(f"{server.url}/cohort")
    upload_file(page, "own-file", study)
    select_option(page, "Counts as the event", "relapse")
    select_option(page, "Competes with the event", "other")
    click_and_wait(page, "button", "Use this cohort")
    click_and_wait(page, "link", "Validate")
    select_option(page, "Model", "Cox")
    click_and_wait(page, "button", "Train on all and validate")
    page.get_by_role("heading", name="Instability").wait_for()
    report = download_file(page, "report-download", tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Corrected by" in report
    assert "Cumulative incidence of relapse, by Aalen-Johansen" in report
    assert "relapse" in download_file(page, "calculator-download", tmp_path / "c.html").read_text(
        encoding="utf-8"
    )

    click_and_wait(page, "link", "Predict")
    select_option(page, "Model", "Cox")
    upload_file(page, "new-patients", study)
    predicted = pd.read_csv(download_file(page, "predictions-download", tmp_path / "p.csv")).filter(
        like="incidence_at_"
    )
    cohort = read_cohort(study, time="years", event="status", event_value="relapse", competing_value="other")
    time = float(predicted.columns[0].removeprefix("incidence_at_"))
    np.testing.assert_allclose(
        predicted, CoxSurvival().fit(cohort.X, cohort.y).predict_incidence(cohort.X, [time])
    )
