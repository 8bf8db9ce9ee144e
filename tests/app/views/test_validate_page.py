from dataclasses import replace

import numpy as np

from tests.app.pages import (
    find_control,
    get_page_text,
    open_page,
    open_tab,
    set_control,
    upload_file,
    wait_for_jobs,
)
from tests.support import simulate
from yatsurv_core import Cohort, CoxSurvival, make_outcome, read_cohort, updated, validate
from yatsurv_core.models.state import serialize_model
from yatsurv_core.trial.splits import split_cohort


def simulate_cohort(patients=200, seed=0):
    return Cohort("mine", *simulate(patients, seed=seed)[:2], time_unit="years")


def encode_csv(cohort):
    return cohort.to_frame().to_csv(index=False).encode()


def get_displayed_values(app):
    return app.dataframe[0].value["Value (95% interval)"].tolist()


def compute_expected_values(model, cohort, horizon):
    return [f"{estimate}" for estimate in validate(model, cohort, horizon).metrics.values()]


def open_with_saved_model(cohort, content):
    return upload_file(open_page("validate", uploaded_cohort=cohort), "model-file", "m.yatsurv", content)


def test_the_page_shows_the_library_s_numbers_for_the_edited_model_on_held_out_patients(yat, train, held_out):
    app = open_page("validate", edits="d:2")
    edited = yat.without([2], recalibrate_on=(train.X, train.y))
    assert get_displayed_values(app) == compute_expected_values(edited, held_out, app.number_input[0].value)
    assert list(app.dataframe[0].proto.column_order) == ["Measure", "Value (95% interval)", "How to read it"]
    assert "150 held-out patients" in get_page_text(app)
    assert "Difference from Cox" in app.dataframe[1].value
    assert "Differences are Yat (edited) minus" in get_page_text(app)


def open_trained_on_all(cohort):
    app = open_page("validate", uploaded_cohort=cohort, **{"view.model": "cox", "view.refits-of-200": "20"})
    return wait_for_jobs(app.button(key="develop").click().run())


def assert_corrected_as(app, expected):
    displayed = app.dataframe[0].value
    assert displayed["Corrected (95% interval)"].tolist() == [
        f"{estimate}" for estimate in expected.metrics.values()
    ]
    assert displayed["Apparent"][0] == f"{expected.internal.apparent['harrell_c'].value:.3f}"


def test_training_on_all_patients_is_validated_internally_at_each_horizon():
    cohort = simulate_cohort()
    app = set_control(
        set_control(open_trained_on_all(cohort), "cohort.threshold", 0.3), "cohort.horizons", "0.25"
    )
    horizon = app.number_input[0].value
    assert_corrected_as(
        app, validate(CoxSurvival(), cohort, horizon, internal="auto", n_refits=20, threshold=0.3)
    )
    assert "At 0.25 years" in app.dataframe[1].value
    assert "other side of a 0.3 threshold" in get_page_text(app)
    assert not app.warning
    assert not any(button.disabled for button in app.download_button)
    assert "past the end" in get_page_text(wait_for_jobs(app.number_input[0].set_value(999).run()))
    assert app.download_button(key="report-download").disabled


def test_centres_can_be_left_out_in_turn():
    cohort = simulate_cohort()
    cohort = replace(cohort, y=make_outcome(cohort.time, cohort.event, cluster=np.resize([*"ABCD"], 200)))
    app = set_control(open_trained_on_all(cohort), "view.internal", "clusters")
    assert "each of 4 centres" in get_page_text(app)
    assert any("Centre: D" in chart.proto.spec for chart in app.get("plotly_chart"))


def test_an_update_for_other_patients_is_cross_validated_beside_the_original():
    cohort = simulate_cohort()
    development_cohort = simulate_cohort(seed=1)
    model = CoxSurvival().fit(development_cohort.X, development_cohort.y)
    app = open_with_saved_model(cohort, serialize_model(model))
    app = set_control(app, f"file.update-{cohort.digest[:12]}", "slope")
    updated_model = updated(model, cohort, slope=True)
    assert_corrected_as(app, validate(updated_model, cohort, app.number_input[0].value, internal="folds"))
    assert "Difference from m as it was" in app.dataframe[1].value
    assert "The downloads are of the updated" in get_page_text(app)


def test_a_saved_model_of_this_split_is_scored_on_the_held_out_patients_only():
    cohort = simulate_cohort()
    train, test = split_cohort(cohort, 0)
    model = CoxSurvival().fit(train.X, train.y)
    app = open_with_saved_model(cohort, serialize_model(model))
    assert get_displayed_values(app) == compute_expected_values(model, test, app.number_input[0].value)


def test_a_damaged_model_file_gets_a_message_and_leaves_the_good_one(yat):
    app = upload_file(open_page("validate"), "model-file", "good.yatsurv", serialize_model(yat))
    before = get_displayed_values(app)
    upload_file(app, "model-file", "bad.yatsurv", serialize_model(yat)[:500])
    assert "truncated" in get_page_text(app)
    assert "good model is still loaded" in get_page_text(app)
    assert get_displayed_values(app) == before
    assert "Differences are good minus" in get_page_text(app)


def test_a_model_of_other_columns_asks_for_its_own_patients(yat):
    app = open_with_saved_model(simulate_cohort(), serialize_model(yat))
    assert "Upload patients with outcomes" in get_page_text(app)
    assert not app.error
    assert not app.warning


def test_a_saved_model_predicts_at_once_whatever_the_cohort(yat, held_out):
    app = upload_file(
        open_page("predict", uploaded_cohort=simulate_cohort()),
        "model-file",
        "m.yatsurv",
        serialize_model(yat),
    )
    app = upload_file(app, "new-patients", "new.csv", held_out.X[:5].to_csv(index=False).encode())
    np.testing.assert_allclose(app.dataframe[0].value["risk"], yat.predict(held_out.X[:5]))
    assert "predictions of the m model for 5 patients" in get_page_text(app)
    assert not app.error


def test_an_external_cohort_in_another_unit_is_held_back_until_confirmed():
    external = simulate_cohort(seed=1)
    external.y["time"] *= 12
    app = open_page("validate", uploaded_cohort=replace(simulate_cohort(), time_unit=None))
    app = wait_for_jobs(find_control(app, "cohort.patients").set_value("external").run())
    app = upload_file(app, "external-file", "external.csv", encode_csv(external))
    assert "time unit looks different" in get_page_text(app)
    assert not app.dataframe
    assert "200 patients" in get_page_text(wait_for_jobs(app.checkbox[0].check().run()))


def test_random_machines_download_only_after_confirmation():
    app = wait_for_jobs(
        open_page("validate", uploaded_cohort=simulate_cohort(60))
        .selectbox(key="view.model")
        .set_value("machines")
        .run()
    )
    assert app.download_button(key="model-download").disabled
    assert app.download_button(key="calculator-download").disabled
    assert "no calculator for" in get_page_text(app)
    assert not wait_for_jobs(app.checkbox[0].check().run()).download_button(key="model-download").disabled


def test_a_tiny_cohort_is_evaluated_with_a_warning():
    app = open_page("validate", uploaded_cohort=simulate_cohort(30))
    assert get_displayed_values(app)
    assert "estimates are imprecise" in get_page_text(app)


def test_a_model_with_age_as_its_time_scale_reads_and_predicts_from_entry():
    table = simulate_cohort().to_frame()
    table = table.assign(
        age_entry=50 + table.index % 7 / 4, age_exit=lambda t: t["age_entry"] + t["time"] + 0.01
    )
    table = table.drop(columns="time")
    cohort = read_cohort(table, time="age_exit", event="event", entry="age_entry", strata="treated")
    model = CoxSurvival().fit(cohort.X, cohort.y)
    content = table.to_csv(index=False).encode()
    app = upload_file(open_page("predict"), "model-file", "m.yatsurv", serialize_model(model))
    displayed = upload_file(app, "new-patients", "new.csv", content).dataframe[0].value
    name = displayed.filter(like="survival_at_").columns[0]
    start = table["age_entry"].iloc[0]
    time = float(name.removeprefix("survival_at_"))
    np.testing.assert_allclose(
        displayed[name].iloc[0], model.predict_survival(cohort.X[:1], [start + time], given=start)[0]
    )
    app = set_control(
        wait_for_jobs(app.switch_page("views/validate.py")),
        "view.model",
        app.session_state["session"].saved_model.name,
    )
    app = upload_file(open_tab(app, "view.refits-of-200", "10"), "external-file", "e.csv", content)
    assert "The design has delayed entry, strata (treated)" in get_page_text(app)
    assert "after entry" in get_page_text(app)


def test_training_on_all_patients_drops_the_edits_from_the_label_and_the_slow_comparators():
    link = {"edits": "d:0", "cohort.rivals-of-yat": "coxnet", "view.refits-of-200": "10"}
    app = open_page("validate", cohort="veterans", **link)
    assert find_control(app, "view.model").options[0] == "Yat (edited)"
    assert find_control(set_control(app, "view.train-on-all", True), "view.model").options[0] == "Yat"
    assert app.pills[0].value == ["cox"]
