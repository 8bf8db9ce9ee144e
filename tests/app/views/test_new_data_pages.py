from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.app.pages import find_control, get_page_text, open_page, set_control, upload_file, wait_for_jobs
from tests.models.cohorts import fit_named, make_cohort, read_table, simulate_table
from yatsurv_core import CoxSurvival, WeibullSurvival, updated, validate
from yatsurv_core.models.state import serialize_model
from yatsurv_core.trial.splits import split_cohort

NEW_TABLE = simulate_table(200, seed=1)


def open_with_model(page, model, cohort=None):
    return upload_file(
        open_page(page, uploaded_cohort=cohort), "model-file", "m.yatsurv", serialize_model(model)
    )


def upload_table(app, key, table):
    content = table.drop(columns=["weight", "family"]).to_csv(index=False).encode()
    return upload_file(app, key, "new.csv", content)


def find_update_controls(app):
    return [element for element in app if str(getattr(element, "key", "")).startswith("file.update-")]


def test_predict_uses_the_model_that_was_chosen_or_loaded_on_validate():
    cohort = make_cohort(simulate_table())
    app = set_control(open_page("validate", uploaded_cohort=cohort), "view.model", "cox")
    app = upload_table(wait_for_jobs(app.switch_page("views/predict.py")), "new-patients", NEW_TABLE)
    training = split_cohort(cohort, 0)[0]
    assert_allclose(app.dataframe[0].value["risk"], fit_named(CoxSurvival(), training).predict(NEW_TABLE))
    saved = fit_named(WeibullSurvival(), make_cohort(simulate_table(seed=2)))
    app = upload_file(
        wait_for_jobs(app.switch_page("views/validate.py")), "model-file", "m.yatsurv", serialize_model(saved)
    )
    app = wait_for_jobs(app.switch_page("views/predict.py"))
    assert_allclose(app.dataframe[0].value["risk"], saved.predict(NEW_TABLE))


@pytest.mark.parametrize(("model", "count"), [(CoxSurvival(), 1), (WeibullSurvival(), 0)])
def test_an_update_is_offered_only_for_a_model_that_can_be_updated(model, count):
    app = open_with_model("validate", fit_named(model, make_cohort(simulate_table())), make_cohort(NEW_TABLE))
    assert app.dataframe
    assert len(find_update_controls(app)) == count


def test_a_stratified_model_is_updated_for_new_centres():
    model = fit_named(CoxSurvival(), make_cohort(simulate_table(), "strata"))
    cohort = make_cohort(NEW_TABLE.assign(centre=np.resize(["east", "west"], 200)), "strata")
    app = open_with_model("validate", model, cohort)
    assert "no baseline hazard for 'east', 'west'" in get_page_text(app)
    app = wait_for_jobs(find_update_controls(app)[0].set_value("baseline").run())
    expected = validate(updated(model, cohort), cohort, app.number_input[0].value, internal="folds")
    displayed = app.dataframe[0].value["Corrected (95% interval)"].tolist()
    assert displayed == [f"{estimate}" for estimate in expected.metrics.values()]


def test_another_unit_stops_validate_and_predict_until_it_is_confirmed():
    model = fit_named(CoxSurvival(), make_cohort(simulate_table()))
    table = NEW_TABLE.assign(creatinine=NEW_TABLE["creatinine"] / 3)
    for app in (
        open_with_model("validate", model, make_cohort(table)),
        upload_table(open_with_model("predict", model), "new-patients", table),
    ):
        assert "'creatinine' ranged from" in get_page_text(app)
        assert not app.dataframe
        assert wait_for_jobs(app.checkbox[0].check().run()).dataframe


def test_an_unseen_level_stops_an_update():
    model = fit_named(CoxSurvival(), make_cohort(simulate_table()))
    app = open_with_model(
        "validate", model, make_cohort(NEW_TABLE.replace({"stage": {"stage I": "stage 0"}}))
    )
    app = wait_for_jobs(find_update_controls(app)[0].set_value("baseline").run())
    assert "levels that the model has never seen" in get_page_text(app)
    assert not app.download_button


def test_an_uploaded_cohort_is_validated_for_the_event_that_the_model_was_saved_for():
    cohort = read_table(simulate_table(300), "relapse")
    model = fit_named(CoxSurvival(), cohort).for_cause(1 + cohort.causes.index("transplant"))
    table = NEW_TABLE.assign(status=NEW_TABLE["status"].str.upper()).drop(columns="entry")
    app = upload_table(open_with_model("validate", model), "external-file", table)
    expected = model.predict_incidence(NEW_TABLE, [app.number_input[0].value]).mean()
    assert f"For “TRANSPLANT”, it predicts a cumulative incidence of {expected:.0%}" in get_page_text(app)


def test_predict_counts_entries_before_the_model_s_curves_start():
    table = simulate_table().assign(
        entry=lambda rows: rows["entry"] + 60, years=lambda rows: rows["years"] + 60
    )
    app = open_with_model("predict", fit_named(CoxSurvival(), read_table(table, "relapse", entry="entry")))
    app = upload_table(app, "new-patients", table[:3].assign(entry=[40, 60.5, 50]))
    assert "no probabilities for 2 who entered before" in get_page_text(app)
    assert app.dataframe[0].value["before_supported_entry"].tolist() == [True, False, True]


@pytest.mark.parametrize("statuses", [["relapse", "alive", "relapse"], ["relapse", "relapse", "alive"]])
def test_three_patients_are_validated_or_explained(statuses):
    cohort = replace(make_cohort(NEW_TABLE[:3].assign(status=statuses)), time_unit=None)
    app = open_page("validate", uploaded_cohort=cohort, **{"view.model": "cox"})
    assert "could not be computed" not in get_page_text(app)
    text = get_page_text(set_control(app, "view.train-on-all", True))
    assert "too few events to judge its ranking" in text
    assert "Internal validation needs 10 patients" in text
    assert find_control(app, "view.model").value == "cox"
