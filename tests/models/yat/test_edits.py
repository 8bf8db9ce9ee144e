import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.designs.truth import DESIGNS, simulate_design
from yatsurv_core import (
    Edit,
    EditBench,
    InputError,
    YatSurvival,
    make_model,
    updated,
    validate,
    validation_report,
)
from yatsurv_core.metrics import score
from yatsurv_core.models.loading import deserialize_model
from yatsurv_core.models.state import serialize_model
from yatsurv_core.models.yat.edits import edits_from_text, edits_to_text

REASONS = st.text(max_size=20)
FACTORS = st.floats(0.001, 1000)
EDITS = st.one_of(
    st.builds(Edit.delete, st.integers(0, 99), reason=REASONS),
    st.builds(Edit.scale, st.integers(0, 99), FACTORS, reason=REASONS),
    st.builds(Edit.add, st.text(max_size=8), FACTORS, reach=st.floats(0, 0.5), reason=REASONS),
)


@pytest.fixture(scope="module")
def rows(train):
    return train.X, train.y


@pytest.fixture(scope="module")
def edits(train):
    return [
        Edit.scale(0, 1 / 3, reason="trop fort: 50%, <b>vu</b>"),
        Edit.add(train.X.index[7], 2.5, reach=0.05),
        Edit.delete(0),
    ]


def test_scaling_multiplies_one_term(yat, held_out):
    expected = yat.predict(held_out.X) - 0.75 * yat.contributions(held_out.X)[4]
    assert_allclose(yat.edited(Edit.scale(4, 0.25)).predict(held_out.X), expected, atol=1e-12)


@pytest.mark.parametrize("ratio", [0.4, 3.0])
def test_an_added_prototype_gives_its_patient_that_hazard_ratio_and_moves_few_others(
    yat, rows, held_out, ratio
):
    for row in range(0, 150, 15):
        edited = yat.edited(Edit.add(held_out.X.index[row], ratio), recalibrate_on=rows, patients=held_out.X)
        before, after = (model.predict(held_out.X) - model.predict(rows[0]).mean() for model in (yat, edited))
        assert (after - before)[row] == pytest.approx(np.log(ratio))
        assert np.median(np.abs(after - before)) < 0.25 * abs(np.log(ratio))


def test_undo_retraces_each_step_exactly_even_after_saving(yat, rows, held_out, edits):
    steps = [yat.edited(edits[:count], recalibrate_on=rows) for count in range(4)]
    model = deserialize_model(serialize_model(steps.pop(), include_patient_rows=True))
    for earlier in reversed(steps):
        model = model.undo(recalibrate_on=rows)
        assert_array_equal(
            model.predict_survival(held_out.X, [365]), earlier.predict_survival(held_out.X, [365])
        )
        assert model.deleted_ == earlier.deleted_
        assert len(model.edits_) == len(earlier.edits_)
    with pytest.raises(InputError, match="no edit to undo"):
        model.undo()


@pytest.mark.parametrize("name", ["yat", "deepsurv"])
def test_an_update_rescales_a_networks_risks_by_its_slope(name, rows, held_out):
    model = make_model(name).fit(*rows)
    rescaled = updated(model, held_out, slope=True)
    (slope,) = rescaled.provenance_.updates[-1].slopes
    assert abs(slope - 1) > 1e-3
    assert_allclose(rescaled.predict(rows[0]), slope * model.predict(rows[0]), atol=1e-9)


def test_undo_after_an_update_restores_the_rescaled_weight(yat, rows, held_out):
    rescaled = updated(yat.without([0], recalibrate_on=rows), held_out, slope=True)
    (slope,) = rescaled.provenance_.updates[-1].slopes
    assert abs(slope - 1) > 1e-3
    assert_allclose(rescaled.undo().weights_, slope * yat.weights_)


@settings(derandomize=True, deadline=None, database=None)
@given(history=st.lists(EDITS, max_size=4))
def test_any_history_survives_a_round_trip_through_text(history):
    assert edits_from_text(edits_to_text(history)) == tuple(history)


def test_a_link_gives_the_same_model(yat, rows, held_out, edits):
    edited = yat.edited(edits, recalibrate_on=rows)
    replayed = yat.edited(edits_from_text(edits_to_text(edited.edits_)), recalibrate_on=rows)
    assert_array_equal(replayed.predict(held_out.X), edited.predict(held_out.X))
    assert replayed.edits_[0] == edits[0]


@pytest.mark.parametrize(
    "text", ["x:1", "d", "d:one", "s:1", "s:1:nan", "s:1:-2", "a:7:2", "d:1:a:b", "d:99", "d:1,d:1"]
)
def test_a_damaged_link_raises_an_error(yat, rows, text):
    with pytest.raises(InputError):
        yat.edited(edits_from_text(text), recalibrate_on=rows)


def test_an_added_patient_is_saved_only_on_request_and_is_in_no_report(yat, train, held_out):
    patient = train.X.iloc[[7]].set_axis(["MRN-4711"]).assign(bmi=31.4159)
    edit = Edit.add("MRN-4711", 2, reason="<i>missed</i>")
    edited = yat.edited(edit, recalibrate_on=(train.X, train.y), patients=patient)
    with pytest.raises(InputError, match="one real patient"):
        serialize_model(edited.without(edited.added_))
    assert b"MRN-4711" not in serialize_model(edited, include_patient_rows=True)
    assert not edited.undo().holds_patient_rows
    page = validation_report(validate(edited, held_out, 365, n_bootstrap=0), edited, held_out)
    assert "&lt;i&gt;missed" in page
    assert "withheld" in page
    assert "MRN-4711" not in page


def test_the_bench_lists_who_moved_and_pairs_the_change(yat, train, held_out, rows, edits):
    bench = EditBench(yat, train, held_out)
    edited = yat.edited(edits, recalibrate_on=rows)
    effect = bench.effect(edits)
    movers = effect.movers()
    assert set(movers.index) == set(held_out.X.index[effect.moved])
    assert movers["movement"].abs().is_monotonic_decreasing
    ratios = np.exp(edited.predict(held_out.X.loc[movers.index]) - edited.predict(train.X).mean())
    assert_allclose(movers["hazard ratio after"], ratios)
    change = bench.changes(effect)["concordance"]
    assert change.value == pytest.approx(
        edited.score(held_out.X, held_out.y) - yat.score(held_out.X, held_out.y)
    )
    assert change.low < change.value < change.high < change.low + 0.04


def test_an_edit_under_a_design_changes_one_cause_and_stays_calibrated():
    (train, _), (test, _) = (simulate_design(*DESIGNS, patients=1500, seed=seed) for seed in (0, 1))
    model = YatSurvival(6).fit(train.X, train.y).for_cause(2)
    other = train.for_cause(2)
    edited = model.without([0], recalibrate_on=(other.X, other.y))
    assert edited.cause_models_[2].baseline_ is model.cause_models_[2].baseline_
    assert validate(edited, other, 0.8, n_bootstrap=0).metrics["observed_expected"].value == pytest.approx(
        1, abs=0.1
    )
    test = test.for_cause(2)
    bench = EditBench(model, other, test)
    after = bench.effect([0]).after
    forecast = edited.forecast(test.X, after.forecast.times, test.outcome.entry)
    assert after.integrated_brier == pytest.approx(
        score(test.outcome, {"": forecast}, ["integrated_brier"]).value("", "integrated_brier")
    )
    assert_allclose(after.risk, edited.predict(test.X))
    assert bench.alternatives([0], n_bootstrap=20)["Concordance"].notna().all()
    with pytest.raises(InputError, match="strata and causes"):
        model.without([0], recalibrate_on=(other.X, other.y[["event", "time"]]))
