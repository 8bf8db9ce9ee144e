from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.models.cohorts import CAUSES, fit_named, make_cohort, read_table, simulate_table
from yatsurv_core import (
    CoxSurvival,
    EditBench,
    InputError,
    YatSurvival,
    assess_calibration,
    prototype_readout,
    updated,
    validate,
    validation_report,
)
from yatsurv_core.models.cause_matching import CauseMismatchError, has_same_causes, match_causes, rename_event
from yatsurv_core.survival import kaplan_meier

TRAINING = make_cohort(simulate_table(300), "competing")
NEW_TABLE = simulate_table(300, seed=1)
NEW = make_cohort(NEW_TABLE, "competing")


@pytest.fixture(scope="module")
def model():
    return fit_named(CoxSurvival(), TRAINING)


def predict_incidence(model, cause=1):
    return model.predict_incidence(NEW.X, [1], cause=cause)


def remove_names(cohort):
    return replace(cohort, causes=())


def recode_status(replacements, causes, table=NEW_TABLE):
    return make_cohort(table.replace({"status": replacements}), "competing", causes=causes)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    order=st.permutations([0, 1, 2]),
    saved_cause=st.integers(1, 3),
    selected_cause=st.integers(1, 3),
    spell=st.sampled_from([str.upper, str.title, " {} ".format, lambda name: name.replace(" ", "_")]),
)
def test_every_cause_gets_the_hazard_of_its_name(model, order, saved_cause, selected_cause, spell):
    cohort = make_cohort(NEW_TABLE, "competing", causes=[CAUSES[index] for index in order])
    respelled = replace(cohort, causes=tuple(map(spell, cohort.causes)))
    matched = match_causes(model.for_cause(saved_cause), respelled, cause=selected_cause)
    for number, name in enumerate(cohort.for_cause(selected_cause).causes, start=1):
        assert_allclose(predict_incidence(matched, number), predict_incidence(model, CAUSES.index(name) + 1))


@pytest.mark.parametrize("causes", list(permutations(CAUSES)))
def test_an_update_gives_each_cause_its_own_observed_incidence(model, causes):
    new = updated(model.for_cause(2), make_cohort(NEW_TABLE, "competing", causes=causes), slope=False)
    assert new.provenance_.causes == model.for_cause(2).provenance_.causes
    assert new.provenance_.updates[0].events == (NEW_TABLE["status"] == CAUSES[1]).sum()
    for number, name in enumerate(new.provenance_.causes, start=1):
        observed = 1 - kaplan_meier(NEW.for_cause(CAUSES.index(name) + 1).outcome).at(1)
        assert predict_incidence(new, number).mean() == pytest.approx(observed, abs=0.015)


def test_an_update_keeps_each_slope_with_its_cause(model):
    new = updated(model, NEW, slope=True)
    reordered = match_causes(new, make_cohort(NEW_TABLE, "competing", causes=(*CAUSES[1:], CAUSES[0])))
    first, second, third = new.provenance_.updates[0].slopes
    assert reordered.provenance_.updates[0].slopes == (second, third, first)


def test_a_validation_of_another_cause_says_so_and_has_a_report(model):
    saved = model.for_cause(2)
    result = validate(saved, NEW, 1, n_bootstrap=0)
    assert result.expected == pytest.approx(predict_incidence(model).mean())
    assert any("These figures are for 'relapse'" in note for note in result.notes)
    assert "Event: relapse" in validation_report(result, saved, NEW)


def test_internal_validation_and_calibration_match_causes_by_name(model):
    options = {"internal": "folds", "n_refits": 10, "n_bootstrap": 0}
    expected = validate(model, TRAINING, 1, **options)
    assert validate(model.for_cause(3), TRAINING, 1, **options).expected == pytest.approx(expected.expected)
    calibration = assess_calibration(model.for_cause(3), NEW).to_frame()
    assert calibration.equals(assess_calibration(model, NEW).to_frame())


def test_an_edit_bench_and_a_readout_are_of_the_cohort_s_event():
    yat = fit_named(YatSurvival(3), TRAINING)
    assert_allclose(EditBench(yat.for_cause(2), TRAINING, NEW).model.predict(NEW.X), yat.predict(NEW.X))
    assert prototype_readout(yat.for_cause(2), NEW).to_frame().equals(prototype_readout(yat, NEW).to_frame())


def test_the_training_cohort_is_recognised_under_every_cause():
    model = CoxSurvival().fit(TRAINING.X[:30], TRAINING.y[:30]).with_provenance(TRAINING)
    assert validate(model, TRAINING.for_cause(2), 0.5, n_bootstrap=0).overlap == "part"


def test_provenance_names_the_causes_of_an_exchanged_model():
    exchanged = CoxSurvival().fit(TRAINING.X, TRAINING.y).for_cause(2)
    assert exchanged.with_provenance(TRAINING).provenance_.causes == TRAINING.for_cause(2).causes


@pytest.mark.parametrize("use", [lambda model, cohort: validate(model, cohort, 1), updated])
def test_an_event_that_the_model_does_not_name_is_rejected(model, use):
    with pytest.raises(CauseMismatchError, match="no hazard for 'recurrence'"):
        use(model, replace(NEW, causes=("recurrence", *CAUSES[1:])))


def test_an_event_can_be_declared_to_be_one_of_the_model_s(model):
    cohort = replace(NEW, causes=("recurrence", *CAUSES[1:]))
    assert has_same_causes(model, rename_event(cohort, model, "Relapse"))
    with pytest.raises(InputError, match="is a competing cause in this cohort"):
        rename_event(cohort, model, "transplant")
    with pytest.raises(InputError, match="has no cause 'stroke'"):
        rename_event(cohort, model, "stroke")


def test_causes_that_differ_only_in_case_are_rejected(model):
    with pytest.raises(CauseMismatchError, match="one spelling"):
        match_causes(model, replace(NEW, causes=("relapse", "death", "Death")))


def test_a_pooled_cause_is_updated_with_the_events_of_its_members():
    pooled = dict.fromkeys(CAUSES[1:], "cardiac death or transplant")
    causes = ("relapse", "cardiac death or transplant")
    model = fit_named(CoxSurvival(), recode_status(pooled, causes, simulate_table(300)))
    new = updated(model, NEW)
    assert new.provenance_.causes == causes
    assert_allclose(
        predict_incidence(new, 2), predict_incidence(updated(model, recode_status(pooled, causes)), 2)
    )


@pytest.mark.parametrize(
    "causes",
    [("relapse", "cardiac death or stroke", "other causes"), ("relapse", "stroke", "sepsis")],
)
def test_other_competing_causes_allow_a_validation_but_no_update(model, causes):
    cohort = replace(NEW, causes=causes)
    assert not has_same_causes(model, cohort)
    assert validate(model, cohort, 1, n_bootstrap=0).expected == pytest.approx(
        predict_incidence(model).mean()
    )
    with pytest.raises(CauseMismatchError, match="events of each of the model's causes"):
        updated(model, cohort)


def test_a_cause_with_no_new_event_is_not_updated(model):
    with pytest.raises(CauseMismatchError, match="events of each of the model's causes"):
        updated(model, recode_status({"transplant": "alive"}, CAUSES))


def test_pools_of_rare_causes_match_only_if_every_other_cause_does():
    model = fit_named(CoxSurvival(), replace(TRAINING, causes=("relapse", "stroke", "other causes")))
    assert has_same_causes(model, replace(NEW, causes=("other causes", "stroke", "relapse")))
    with pytest.raises(CauseMismatchError, match="no hazard for 'other causes'"):
        match_causes(model, replace(NEW, causes=("other causes", "sepsis", "relapse")))


def test_numbered_causes_are_identified_by_the_training_patients():
    numbered = remove_names(TRAINING)
    model = CoxSurvival().fit(numbered.X, numbered.for_cause(3).y)
    assert_allclose(predict_incidence(match_causes(model, numbered)), predict_incidence(model, 3))
    assert model.provenance_.causes == ("cause 1", "cause 2", "cause 3")


def test_numbered_causes_of_new_patients_match_only_in_the_same_order():
    model = fit_named(CoxSurvival(), remove_names(TRAINING)).for_cause(2)
    assert match_causes(model, remove_names(NEW).for_cause(2)) is model
    with pytest.raises(CauseMismatchError, match="only numbers"):
        match_causes(model, remove_names(NEW))


def test_several_unnamed_competing_causes_are_not_updated_from_named_ones():
    with pytest.raises(CauseMismatchError, match="with_provenance"):
        updated(CoxSurvival().fit(TRAINING.X, TRAINING.y), NEW)


def test_an_unnamed_model_is_rejected_for_a_file_read_with_another_event():
    training = read_table(simulate_table(300), "relapse")
    with pytest.raises(CauseMismatchError, match="read with 'relapse' as the event"):
        validate(CoxSurvival().fit(training.X, training.y), read_table(NEW_TABLE, "transplant"), 1)


@pytest.mark.parametrize("column", ["status", "cause"])
def test_status_codes_match_by_value(column):
    codes = {"alive": 0, "relapse": 1, "cardiac death": 2, "transplant": 2}
    training, new = (
        table.assign(**{column: table["status"].map(codes)}) for table in (simulate_table(300), NEW_TABLE)
    )
    model = fit_named(CoxSurvival(), read_table(training, 1, column))
    matched = match_causes(model, read_table(new, 2, column))
    assert_allclose(predict_incidence(matched), predict_incidence(model, 2))


def test_a_file_with_only_a_competing_event_is_rejected():
    model = fit_named(CoxSurvival(), read_table(simulate_table(300), "relapse"))
    relapses = read_table(NEW_TABLE[NEW_TABLE["status"].isin(["alive", "relapse"])], "relapse")
    with pytest.raises(CauseMismatchError, match="only event is 'relapse'"):
        validate(model.for_cause(2), relapses, 1)
