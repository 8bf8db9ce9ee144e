"""The Prototypes page and the Patient page."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from tests.app.pages import get_page_text, open_page, open_tab, set_control, wait_for_jobs
from tests.designs.truth import DESIGNS, simulate_design
from tests.support import simulate
from yatsurv_app.state import model_registry
from yatsurv_core import Cohort, CoxSurvival, Edit, YatSurvival, refit
from yatsurv_core.prototypes.descriptions import format_percent
from yatsurv_core.prototypes.fidelity import twin_fidelity
from yatsurv_core.trial.splits import split_cohort


def find_metric(app, label):
    return next(element for element in app.metric if element.label == label)


def click_button(app, label):
    return wait_for_jobs(next(element for element in app.button if element.label == label).click().run())


def get_column_cells(app, heading):
    """Return the cells under ``heading``, from the first row table that has that column."""
    tables = (json.loads(element.proto.json) for element in app.get("bidi_component"))
    table = next(table for table in tables if heading in dict(table["columns"]))
    column_index = list(dict(table["columns"])).index(heading) - len(table["columns"])
    return [row["cells"][column_index] for row in table["rows"]]


def test_edits_are_undone_one_at_a_time_and_reach_no_other_client(yat, train, held_out):
    history = [Edit.delete(0), Edit.scale(1, 0.5), Edit.add(17, 3.0)]
    app = open_page("prototypes", edits="d:0,s:1:0.5,a:17:3:0.02")
    assert not find_metric(open_page("prototypes"), "Concordance").delta
    for count in (3, 2, 1):
        edited = yat.edited(history[:count], recalibrate_on=(train.X, train.y), patients=held_out.X)
        assert find_metric(app, "Concordance").value == f"{edited.score(held_out.X, held_out.y):.4f}"
        assert " to " in find_metric(app, "Concordance").delta
        ratios = np.exp(edited.predict(edited.prototypes_) - edited.predict(train.X).mean())
        assert [float(cell["text"]) for cell in get_column_cells(app, "Hazard ratio")] == pytest.approx(
            ratios, rel=0.05
        )
        change = edited.predict(held_out.X) - yat.predict(held_out.X)
        assert get_column_cells(app, "Patient")[0]["text"] == str(
            held_out.X.index[np.abs(change - change.mean()).argmax()]
        )
        click_button(app, "Undo")
    assert "edits" not in app.query_params


def test_a_history_that_no_longer_applies_is_ignored():
    app = open_tab(open_page("prototypes"), "edits", "a:nobody:2:0.02")
    assert not find_metric(app, "Concordance").delta
    assert not app.error


def test_the_patient_page_follows_the_link_the_edit_and_the_form(yat, train, whas500):
    patient = whas500.X.loc[[17]]
    edited = yat.without([0, 2], recalibrate_on=(train.X, train.y))

    def format_expected(row):
        return format_percent(1 - edited.predict_survival(row, [365]).item())

    app = open_page("patient", patient="17", edits="d:0,d:2", **{"cohort.within": "365"})
    assert find_metric(app, "Probability").value == format_expected(patient)
    assert find_metric(set_control(app, "patient.age", 40.0), "Probability").value == format_expected(
        patient.assign(age=40)
    )
    assert find_metric(
        click_button(app, "Back to the recorded values"), "Probability"
    ).value == format_expected(patient)
    assert "Too few patients were followed so long" in get_page_text(set_control(app, "cohort.within", 1e6))


def test_the_percentile_slider_follows_the_patient(yat, held_out):
    risk = yat.predict(held_out.X)
    app = open_page("patient", patient=str(held_out.X.index[risk.argmin()]))
    assert set_control(app, "view.pick-by", "Risk").slider[0].value == 0
    assert f"Patient {held_out.X.index[risk.argmax()]} has" in get_page_text(
        set_control(app, "percentile", 100)
    )
    assert set_control(app, "cohort", "gbsg2").slider[0].value == 90


def test_bands_are_those_of_the_unedited_models_refits(yat, train, whas500):
    refits = refit(yat, train, 20)
    patient = whas500.X.loc[[17]]
    low, high = (format_percent(bound.item()) for bound in refits.incidence_interval(patient, [1095]))
    risk, *refit_risks = (
        fitted.predict_incidence(patient, [1095]).item() for fitted in (yat, *refits.models.values())
    )
    link = {"cohort.bands": "1", "cohort.threshold": str(risk - 0.01), "view.stability": "1", "patient": "17"}
    app = open_page("patient", edits="d:0", **link)
    assert find_metric(app, "Probability").delta == f"unedited {format_percent(risk)} (95%: {low} to {high})"
    assert f"**{np.mean(np.array(refit_risks) <= risk - 0.01):.0%}** put them below" in get_page_text(app)
    app = open_page("prototypes", **link)
    displayed = [
        [float(end) for end in cell["note"].split(" to ")] for cell in get_column_cells(app, "Hazard ratio")
    ]
    assert np.transpose(displayed) == pytest.approx(
        np.array(refits.hazard_ratio_interval(yat.prototypes_)), rel=0.05
    )
    assert "Over 20 refits" in get_page_text(app)


def test_edits_to_one_cause_still_apply_while_another_is_selected():
    cohort = simulate_design("competing", patients=400)[0]
    train = split_cohort(cohort, 0)[0]
    patient = cohort.X.loc[[5]]
    model = YatSurvival().fit(train.X, train.y)
    edited = model.edited(Edit.scale(0, 20), recalibrate_on=(train.X, train.y))
    before, after = (
        format_percent(fitted.predict_incidence(patient, [1], cause=2).item()) for fitted in (model, edited)
    )
    app = open_page("patient", uploaded_cohort=cohort)
    for name, text in {"patient": "5", "cohort.within": "1", "edits": "s:0:20", "cause": "2"}.items():
        open_tab(app, name, text)
    assert find_metric(app, "Cumulative incidence").value == after != before
    assert "Prototype 0 is scaled for a competing cause" in get_page_text(app)
    wait_for_jobs(app.switch_page("views/prototypes.py"))
    assert not any(cell["note"] for cell in get_column_cells(app, "No."))
    assert "Aalen-Johansen" in get_page_text(app)


def test_every_component_works_under_every_design_at_once():
    cohort = simulate_design(*DESIGNS, patients=700)[0]
    train = split_cohort(cohort, 0)[0]
    patient = cohort.subset(np.flatnonzero(cohort.outcome.entry > 0.3)[:1])
    model = YatSurvival().fit(train.X, train.y)
    entry = patient.outcome.entry[0]
    panels = {f"view.{name}": "1" for name in ("alternatives", "relevance", "heat-map", "plausibility")}
    app = open_page("patient", uploaded_cohort=cohort, **panels)
    for name, text in {"patient": str(patient.X.index[0]), "cohort.within": "0.5"}.items():
        open_tab(app, name, text)
    moved = patient.X.assign(centre="north" if patient.X["centre"].iloc[0] == "south" else "south")
    for row, start, change in (
        (patient.X, entry, None),
        (moved, entry, ("patient.centre", moved["centre"].iloc[0])),
        (moved, 0.1, ("patient..entry", 0.1)),
    ):
        displayed = find_metric(set_control(app, *change) if change else app, "Cumulative incidence").value
        assert displayed == format_percent(model.predict_incidence(row, [start + 0.5], given=start).item())
    for view in ("SurvSHAP(t)", "Ceteris paribus", "Prototype by variable"):
        assert len(open_tab(app, "view.patient-view", view).get("plotly_chart")) > 3, get_page_text(app)
    open_tab(app.switch_page("views/prototypes.py"), "edits", "d:0")
    for tab in ("How they fared", "Nearest patients"):
        assert not open_tab(app, "view.prototype", tab).warning, get_page_text(app)
        assert not app.error, get_page_text(app)


def test_a_twin_states_its_fidelity_and_is_named_on_other_pages(train, held_out):
    fidelity = twin_fidelity(YatSurvival(teacher="cox").fit(train.X, train.y), held_out)
    app = set_control(open_page("prototypes"), "twin", "cox")
    assert (
        f"150 held-out patients, the unedited twin follows Cox with an R² of {fidelity.r_squared:.3f}"
        in get_page_text(app)
    )
    assert "Yat (twin of Cox)" in get_page_text(wait_for_jobs(app.switch_page("views/validate.py")))


def test_the_twin_of_a_model_trained_on_everyone_is_not_called_held_out(monkeypatch):
    monkeypatch.setattr(model_registry, "startup_config", None)
    cohort = Cohort("mine", *simulate(200)[:2])
    model_registry.set_startup_config(cohort, {"Mine": CoxSurvival().fit(cohort.X, cohort.y)})
    text = get_page_text(open_page("prototypes", twin="given-1"))
    assert "twin follows Mine with an R² of 0.9" in text
    assert "apparent performance" in text
    assert "held-out" not in text
    assert "has no bands" in text


def test_a_twins_bands_come_from_training_its_user_supplied_teacher_again(monkeypatch):
    monkeypatch.setattr(model_registry, "startup_config", None)
    cohort = Cohort("mine", *simulate(200)[:2])
    teacher = CoxPHSurvivalAnalysis()
    train = cohort.subset(slice(150))
    test = cohort.subset(slice(150, None))
    model_registry.set_startup_config(cohort, {"Mine": teacher}, test)
    app = open_tab(open_page("prototypes", twin="given-1"), "cohort.bands", "1")
    twin = YatSurvival(teacher=teacher).fit(train.X, train.y)
    displayed = [
        [float(end) for end in cell["note"].split(" to ")] for cell in get_column_cells(app, "Hazard ratio")
    ]
    expected = refit(twin, train, 20).hazard_ratio_interval(twin.prototypes_)
    assert np.transpose(displayed) == pytest.approx(np.array(expected), rel=0.05)


def test_no_prototype_is_described_past_the_end_of_follow_up(train):
    app = open_page("prototypes", **{"cohort.within": "99999"})
    assert f"so this page uses {train.time.max():.0f} days" in get_page_text(app)


def test_a_what_if_is_answered_beside_its_form():
    app = open_page("patient", patient="17", **{"patient.age": "40"})
    assert app.info[0].value.startswith("With your changes, patient 17")
    assert "As recorded" in app.info[0].value


def test_any_edit_can_be_given_a_reason():
    app = open_page("prototypes", edits="d:0,s:1:0.5,d:2:kept")
    wait_for_jobs(app.text_input(key="reason-0").set_value("first").run())
    wait_for_jobs(app.text_input(key="reason-1").set_value("second").run())
    assert app.session_state["session"].get_parameter("edits") == "d:0:first,s:1:0.5:second,d:2:kept"


@pytest.mark.parametrize("button", ["Undo", "Reset"])
def test_removing_a_selected_addition_leaves_a_valid_link(yat, button):
    app = open_page("prototypes", edits="a:17:3:0.02", **{"model.prototype": str(len(yat.weights_))})
    assert click_button(app, button).query_params == {}


def test_the_patient_page_names_a_twin_and_draws_its_teacher():
    app = open_page("patient", twin="weibull")
    assert "from Yat (twin of Weibull), not from Weibull itself" in get_page_text(app)
    names = [trace.get("name") for trace in json.loads(app.get("plotly_chart")[0].proto.spec)["data"]]
    assert "Weibull" in names


def test_an_unsupported_entry_is_named_and_can_be_changed():
    cohort = simulate_design("entry", patients=300)[0]
    outcome = replace(cohort.outcome, entry=cohort.time * np.linspace(0.01, 0.5, len(cohort)))
    cohort = replace(cohort, y=outcome.to_array())
    app = open_page("patient", uploaded_cohort=cohort)
    assert "has a probability" in get_page_text(app)
    open_tab(app, "patient", str(cohort.X.index[cohort.outcome.entry.argmin()]))
    assert "earliest supported entry" in get_page_text(app)
    set_control(app, "patient..entry", float(np.median(cohort.outcome.entry)))
    assert "As recorded, the entry is too early" in get_page_text(app)
