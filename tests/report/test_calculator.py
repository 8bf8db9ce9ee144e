import json
import re
import stat

import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from tests.support import ROOT, simulate
from yatsurv_app.cli import main
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    Edit,
    InputError,
    YatSurvival,
    calculator,
    load_cohort,
    load_model,
    make_model,
)


def parse_model_data(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


@pytest.fixture(scope="module")
def yat():
    return YatSurvival(4).fit(*simulate()[:2])


@pytest.mark.parametrize(
    "model", [*map(make_model, ("forest", "deepsurv", "machines")), CoxPHSurvivalAnalysis()]
)
def test_other_models_are_rejected_with_the_reason(model):
    with pytest.raises(InputError, match="no calculator for .* because"):
        calculator(model)


@pytest.mark.parametrize("horizons", [[], [0], [-1], [np.nan], [1e6], np.linspace(0.1, 0.7, 7)], ids=str)
def test_unusable_horizons_are_rejected(yat, horizons):
    with pytest.raises(InputError, match="horizon"):
        calculator(yat, horizons)


def test_default_horizons_are_whole_years_within_the_follow_up():
    cohort = load_cohort("gbsg2")
    model = CoxSurvival().fit(cohort.X, cohort.y).with_provenance(cohort)
    assert parse_model_data(calculator(model))["horizons"] == [365, 1095, 1825]


def test_a_time_unit_can_be_named_but_not_changed(yat):
    assert parse_model_data(calculator(yat, time_unit="years"))["unit"] == "years"
    with pytest.raises(InputError, match="in days, not years"):
        calculator(yat.with_provenance(Cohort("", *simulate()[:2], time_unit="days")), time_unit="years")


def test_a_model_without_curves_is_rejected(yat):
    with pytest.raises(InputError, match="recalibrate_on"):
        calculator(yat.without([0]))


def test_only_variables_with_an_effect_have_a_field_and_count_towards_the_limit():
    X, y, _ = simulate()
    wide = X.join(pd.DataFrame(np.random.default_rng(1).normal(size=(len(X), 70))).add_prefix("gene"))
    with pytest.raises(InputError, match="uses 75 variables"):
        calculator(CoxSurvival().fit(wide, y))
    page = calculator(
        CoxSurvival().fit(X.assign(sex="F", **{f"copy{index}": X["age"] for index in range(70)}), y)
    )
    assert [field["label"] for field in parse_model_data(page)["fields"]] == list(X)
    assert "sex: F" in page
    assert "copy11; and 58 more" in page


def test_the_page_contains_no_value_of_a_patient(yat):
    page = calculator(yat)
    ages = simulate()[0]["age"]
    assert {age for age in ages if f"{age:.12f}"[:10] in page} == set()


def test_a_prototype_at_a_real_patient_needs_confirmation_and_makes_the_file_private(yat, tmp_path, capsys):
    model_path = tmp_path / "m.yatsurv"
    page = tmp_path / "m.html"
    yat.edited(Edit.add(7, 2.0), recalibrate_on=simulate()[:2]).save(model_path, include_patient_rows=True)
    command = ["calculator", str(model_path), "-o", str(page)]
    assert main(command) == 2
    assert "--include-patient-rows" in capsys.readouterr().err
    assert not page.exists()
    assert main([*command, "--include-patient-rows"]) == 0
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert "Protect this file" in page.read_text(encoding="utf-8")


def test_the_command_replaces_only_a_calculator(yat, tmp_path):
    model_path, page, unrelated_path = (tmp_path / name for name in ("m.yatsurv", "m.html", "paper.html"))
    yat.save(model_path)
    unrelated_path.write_text("<p>Unrelated")
    exit_codes = [
        main(["calculator", str(model_path), "-o", str(path), "--horizon", "2,1"])
        for path in (page, page, unrelated_path, model_path)
    ]
    assert exit_codes == [0, 0, 2, 2]
    assert unrelated_path.read_text() == "<p>Unrelated"
    assert page.read_text(encoding="utf-8") == calculator(yat, [1, 2])


def test_a_deletion_from_a_file_with_no_history_is_listed():
    model = load_model(ROOT / "tests/models/version1/yat.yatsurv")
    assert model.deleted_
    assert not model.edits_
    assert Edit.delete(model.deleted_[0]).describe() in calculator(model)
