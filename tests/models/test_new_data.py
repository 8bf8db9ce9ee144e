from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.models.cohorts import fit_named, make_cohort, simulate_table
from tests.support import get_shared_path
from yatsurv_core import (
    Cohort,
    CoxSurvival,
    InputError,
    make_outcome,
    predict_patients,
    updated,
    validate,
    validation_report,
)
from yatsurv_core.preprocessing.encoder import fit_encoder
from yatsurv_core.preprocessing.ranges import describe_rescaled_columns, flag_extreme_values

USES = {
    "predict": lambda model, cohort, **options: predict_patients(model, cohort.X, [1], **options),
    "validate": lambda model, cohort, **options: validate(model, cohort, 1, n_bootstrap=0, **options),
    "update": updated,
}
NEW_TABLE = simulate_table(300, seed=1)


def add_columns(cohort, seed):
    generator = np.random.default_rng(seed)
    columns = {
        "protein": generator.lognormal(2, 1.3, len(cohort)),
        "male": generator.integers(0, 2, len(cohort)),
        "year": generator.integers(2000, 2005, len(cohort)),
    }
    return replace(cohort, X=cohort.X.assign(**columns))


NEW = add_columns(make_cohort(NEW_TABLE), 1)


def change_columns(**columns):
    return replace(NEW, X=NEW.X.assign(**columns))


@pytest.fixture(scope="module")
def model():
    return fit_named(CoxSurvival(), add_columns(make_cohort(simulate_table(300)), 0))


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("column", "convert"),
    [
        pytest.param("creatinine", lambda values: values / 88.4, id="smaller unit"),
        pytest.param("creatinine", lambda values: values * 2.2, id="larger unit"),
        pytest.param("creatinine", lambda values: values.mask(values.index < 90, values / 88.4), id="mixed"),
        pytest.param("protein", lambda values: values / 10, id="within the range"),
        pytest.param("male", lambda values: values + 1, id="recoded flag"),
    ],
)
def test_another_unit_is_rejected_by_every_use(model, use, column, convert):
    with pytest.raises(InputError, match=f"'{column}' ranged from"):
        USES[use](model, change_columns(**{column: convert(NEW.X[column])}))


@pytest.mark.parametrize("use", ["predict", "validate"])
def test_a_confirmed_unit_is_still_noted(model, use):
    result = USES[use](model, change_columns(protein=NEW.X["protein"] / 10), same_units=True)
    assert any("Check the units. 'protein'" in note for note in result.notes)


def test_a_confirmed_update_can_be_validated_internally(model):
    cohort = change_columns(protein=NEW.X["protein"] / 10)
    new = updated(model, cohort, same_units=True)
    result = validate(new, cohort, 1, internal="folds", n_refits=10, n_bootstrap=0, same_units=True)
    assert result.internal.refits == 10


def test_later_calendar_years_are_not_taken_for_another_unit(model):
    assert updated(model, change_columns(year=NEW.X["year"] + 30)).provenance_.updates


def test_one_patient_in_another_unit_is_flagged(model):
    table = predict_patients(model, NEW.X[:1].assign(creatinine=1.1)).table
    assert table["far_outside_training"].tolist() == ["creatinine"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"stage": NEW.X["stage"].mask(NEW.X.index < 2, "stage IV")}, "never seen, in 2 of 300 .*'stage IV'"),
        ({"creatinine": np.nan}, "'creatinine' is empty for every patient"),
        ({"creatinine": NEW.X["creatinine"].mask(NEW.X.index == 0, 999)}, r"creatinine \(1 of 300\)"),
    ],
)
def test_an_update_rejects_what_a_prediction_only_flags(model, columns, message):
    cohort = change_columns(**columns)
    assert predict_patients(model, cohort.X).notes
    with pytest.raises(InputError, match=message):
        updated(model, cohort)


def test_an_update_rejects_an_unnamed_change_of_time_unit(model):
    months = replace(NEW, y=make_outcome(NEW.time * 12, NEW.event), time_unit=None)
    with pytest.raises(InputError, match="time unit looks different"):
        updated(model, months)
    assert updated(model, months, same_time_unit=True).provenance_.updates


@pytest.mark.parametrize("use", USES)
def test_a_missing_entry_is_rejected_by_every_use(use):
    model = fit_named(CoxSurvival(), make_cohort(simulate_table(), "entry"))
    with pytest.raises(InputError, match="entry= or --entry"):
        USES[use](model, NEW)


def test_an_update_rejects_missing_weights():
    model = fit_named(CoxSurvival(), make_cohort(simulate_table(), "weight"))
    with pytest.raises(InputError, match="fitted with case weights"):
        updated(model, NEW)


def test_an_update_gives_each_centre_one_baseline_whatever_its_spellings():
    model = fit_named(CoxSurvival(), make_cohort(simulate_table(), "strata"))
    tidy = NEW_TABLE.replace({"centre": {"south site": "EAST"}})
    mixed = tidy.assign(centre=tidy["centre"].mask(tidy.index % 2 == 0, tidy["centre"].str.title()))
    expected = updated(model, make_cohort(tidy, "strata"))
    result = updated(model, make_cohort(mixed, "strata"))
    assert result.strata_.levels == ("EAST", "north site")
    assert_allclose(result.predict_survival(tidy, [1]), expected.predict_survival(tidy, [1]))


def test_a_change_of_time_unit_is_detected_in_new_strata():
    model = fit_named(CoxSurvival(), make_cohort(simulate_table(), "strata"))
    table = NEW_TABLE.assign(centre=NEW_TABLE["centre"] + " 2", years=NEW_TABLE["years"] * 12)
    with pytest.raises(InputError, match="time unit looks different"):
        updated(model, replace(make_cohort(table, "strata"), time_unit=None))


def test_a_validation_warns_only_of_columns_that_the_model_uses(model):
    leaks = {"year": "It follows the outcome.", "unused": "It follows the outcome."}
    cohort = replace(change_columns(unused=NEW.time), kept_leaks=leaks)
    notes = " ".join(validate(model, cohort, 1, n_bootstrap=0).notes)
    assert "'year' is kept" in notes
    assert "unused" not in notes


def test_halves_of_public_cohorts_pass_and_a_tenfold_change_does_not():
    for path in sorted(get_shared_path("cohorts").glob("*.csv")):
        numbers = pd.read_csv(path).drop(columns=["time", "event"]).select_dtypes("number").iloc[:, :40]
        shuffled = numbers.sample(frac=1, random_state=0)
        encoder = fit_encoder(shuffled[::2], "zscore")
        new = shuffled[1::2]
        assert not describe_rescaled_columns(encoder, new, min_count=1), path.name
        assert not flag_extreme_values(encoder, new).any(axis=None), path.name
        measured = [
            variable.name for variable in encoder.variables if not variable.values and variable.low >= 0
        ]
        for factor in (10, 0.1):
            converted = new.assign(**{name: new[name] * factor for name in measured})
            assert len(describe_rescaled_columns(encoder, converted, min_count=5)) == len(measured), path.name


def simulate_ages(min_entry, *, seed, patient_count=1500):
    """Age is the time scale. The hazard is 0.05 a year at ``x`` = 0."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame({"x": generator.normal(size=patient_count)})
    entry = generator.uniform(min_entry, 80, patient_count)
    survival = generator.exponential(20 / np.exp(0.5 * X["x"]))
    censoring = generator.uniform(5, 15, patient_count)
    y = make_outcome(entry + np.minimum(survival, censoring), survival < censoring, entry=entry)
    return Cohort("ages", X, y)


@pytest.fixture(scope="module")
def age_model():
    return fit_named(CoxSurvival(), simulate_ages(60, seed=0))


def test_an_early_entry_is_flagged_apart_from_a_late_one(age_model):
    result = predict_patients(
        age_model, pd.DataFrame({"x": 0.0, "entry": [50, 65, 200]}), [5], summaries=True
    )
    assert result.table["before_supported_entry"].tolist() == [True, False, False]
    assert result.table["past_follow_up"].tolist() == ["", "", "5"]
    assert result.table.filter(regex="survival|mean").iloc[0].isna().all()
    assert result.table["survival_at_5"].iloc[1] == pytest.approx(np.exp(-0.25), abs=0.04)
    assert any("left empty for 1 of 3 patients" in note for note in result.notes)


def test_a_validation_counts_early_entries_and_scores_the_rest(age_model):
    cohort = simulate_ages(45, seed=1)
    is_early = cohort.outcome.entry < age_model.baseline_.start
    result = validate(age_model, cohort, 5, n_bootstrap=0)
    assert result.before_start == is_early.sum()
    assert result.patients + result.before_start + result.beyond_reach == len(cohort)
    assert result.to_frame().equals(
        validate(age_model, cohort.subset(~is_early), 5, n_bootstrap=0).to_frame()
    )
    assert result.metrics["observed_expected"].value == pytest.approx(1, abs=0.15)
    assert any(f"curves start: {is_early.sum()} of 1,500" in note for note in result.notes)
    assert "Left out: they entered before" in validation_report(result, age_model, cohort)


def test_a_cohort_of_only_early_entries_is_rejected_until_the_model_is_updated(age_model):
    cohort = simulate_ages(40, seed=1)
    young = cohort.subset(cohort.outcome.entry < 55)
    with pytest.raises(InputError, match="Every patient entered before"):
        validate(age_model, young, 5)
    assert validate(updated(age_model, young), young, 5, n_bootstrap=0).patients > 0.9 * len(young)


def test_a_change_of_time_unit_is_detected_under_delayed_entry(age_model):
    cohort = simulate_ages(60, seed=1)
    for factor in (12, 1 / 12):
        y = make_outcome(cohort.time * factor, cohort.event, entry=cohort.outcome.entry * factor)
        with pytest.raises(InputError, match="time unit looks different"):
            updated(age_model, replace(cohort, y=y))
