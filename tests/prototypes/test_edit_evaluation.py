import numpy as np
import pytest
from numpy.testing import assert_allclose

from yatsurv_core import InputError
from yatsurv_core.metrics import brier_score, integrate
from yatsurv_core.models.predictors import make_predictor
from yatsurv_core.plots.patient import plot_waterfall
from yatsurv_core.plots.prototypes import plot_map, plot_profiles
from yatsurv_core.prototypes.decomposition import find_nearest_patients, score_breakdown
from yatsurv_core.prototypes.edit_evaluation import EditBench
from yatsurv_core.prototypes.interpretability import legibility
from yatsurv_core.prototypes.prototype_profiles import compute_prototype_profiles
from yatsurv_core.trial.fits import forecast_held_out


@pytest.fixture(scope="module")
def bench(yat, train, held_out):
    return EditBench(yat, train, held_out)


def test_the_bench_agrees_with_the_edited_model(bench, yat, train, held_out):
    edited = yat.without([2, 9], recalibrate_on=(train.X, train.y))
    predicted = forecast_held_out(make_predictor(edited, train.X), held_out, train.time.max())
    effect = bench.effect([9, 2])
    brier = brier_score(held_out.time, held_out.event, predicted.survival(), predicted.times)
    assert_allclose(effect.after.risk, predicted.risk, atol=1e-9)
    assert effect.after.concordance == pytest.approx(edited.score(held_out.X, held_out.y))
    assert effect.after.integrated_brier == pytest.approx(integrate(brier, predicted.times))
    assert effect.before.concordance == pytest.approx(yat.score(held_out.X, held_out.y))
    assert not bench.effect([]).moved.any()


def test_legibility_matches_its_definition_and_a_single_deletion(bench, yat, held_out):
    terms = yat.contributions(held_out.X)
    nearest = yat.nearest_prototype(held_out.X)
    centred = terms - terms.mean()
    ratios = {
        prototype: centred[prototype][nearest == prototype].abs().mean()
        / centred[prototype][nearest != prototype].abs().mean()
        for prototype in range(len(yat.bank_))
        if (nearest == prototype).sum() >= 3
    }
    measured = legibility(yat, held_out.X)
    assert measured.cancellation == pytest.approx(
        centred.abs().sum(axis=1).mean() / centred.sum(axis=1).abs().mean()
    )
    assert measured.selectivity == pytest.approx(np.median(list(ratios.values())))
    assert {prototype: bench.effect([prototype]).selectivity for prototype in ratios} == pytest.approx(ratios)


def test_refitting_makes_up_for_a_damaging_deletion(bench):
    alternatives = bench.alternatives(range(4), n_bootstrap=100)
    assert (
        alternatives.loc["Readout refitted", "Integrated Brier"]
        < alternatives.loc["Deleted", "Integrated Brier"]
    )
    assert alternatives.index[-1].startswith("Retrained without")
    assert_allclose(
        alternatives["Change"], alternatives["Concordance"] - alternatives.loc["Original", "Concordance"]
    )
    with pytest.raises(InputError, match="Too few events"):
        bench.alternatives(range(len(bench.model.bank_)))


@pytest.mark.parametrize("deleted", [[], [0, 5], None])
def test_the_waterfall_adds_up_to_the_score(yat, train, held_out, deleted):
    edited = yat.without(range(len(yat.bank_)) if deleted is None else deleted)
    patient = held_out.X.iloc[[4]]
    breakdown = score_breakdown(edited, patient)
    assert breakdown.average == pytest.approx(edited.predict(train.X).mean(), abs=1e-9)
    bars = plot_waterfall(breakdown, lambda name: "<a href='x'>y</a>").data[0]
    assert breakdown.average + sum(bars.x) == pytest.approx(edited.predict(patient)[0], abs=1e-9)
    assert "<a" not in "".join(bars.hovertext)


def test_similar_patients_exclude_the_patient(yat, train):
    patient = train.X.iloc[[0]]
    duplicate = patient.set_axis([-1])
    assert find_nearest_patients(yat, duplicate, train).X.index[0] == patient.index[0]
    assert list(find_nearest_patients(yat, patient, train).X.index[:4]) == list(
        find_nearest_patients(yat, duplicate, train).X.index[1:]
    )


def test_profiles_describe_prototypes_in_clinical_units(yat, train):
    profiles = compute_prototype_profiles(yat, train)
    assert profiles.to_frame()["nearest patients"].sum() == len(train)
    assert profiles.percentiles["age"].tolist() == pytest.approx(
        [
            ((train.X["age"] < age).mean() + (train.X["age"] <= age).mean()) / 2
            for age in yat.prototypes_["age"]
        ]
    )
    profile = profiles.make_profile_table(0).set_index("Variable")
    assert float(profile.loc["Age (years)", "All"]) == train.X["age"].median()
    assert list(plot_map(profiles).data[1].customdata) == list(range(len(yat.bank_)))
    assert plot_profiles(profiles).data[0].z.shape == (len(yat.bank_), 13)
