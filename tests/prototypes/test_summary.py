"""The readout, one patient's breakdown, and the measures of legibility."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sksurv.nonparametric import kaplan_meier_estimator

from tests.designs.truth import DESIGNS, simulate_design
from yatsurv_core import Edit, YatSurvival, predict_patients, prototype_readout, score_breakdown
from yatsurv_core.prototypes.interpretability import legibility
from yatsurv_core.survival import kaplan_meier


def test_the_readout_states_what_the_model_and_the_patients_do(yat, train):
    table = prototype_readout(yat, train, horizon=200).table
    nearest = yat.nearest_prototype(train.X)
    assert table["description"].is_unique
    assert table["share"].sum() == pytest.approx(1)
    assert_allclose(table["hazard_ratio"], np.exp(yat.predict(yat.prototypes_) - yat.predict(train.X).mean()))
    assert ((table["hazard_ratio"] > 1) == (table["weight"] > 0)).all()
    for prototype, row in table.dropna().iterrows():
        members = train.subset(nearest == prototype)
        times, survival = kaplan_meier_estimator(members.event, members.time)
        assert (row["patients"], row["events"]) == (len(members), members.event.sum())
        assert row["observed"] == pytest.approx(1 - survival[times <= 200].min(initial=1))
        assert row["low"] <= row["observed"] <= row["high"]
        assert row["low"] < row["high"]


def test_edits_are_marked_and_leave_the_other_descriptions_alone(yat, train):
    edits = [Edit.delete(1), Edit.scale(2, 0.5), Edit.add(train.X.index[0], 2)]
    edited = yat.edited(edits, recalibrate_on=(train.X, train.y))
    before, after = (prototype_readout(model, train).table for model in (yat, edited))
    assert after["status"].iloc[[0, 1, 2, -1]].tolist() == ["trained", "deleted", "scaled", "added"]
    assert after["description"][:-1].equals(before["description"])
    assert after["share"][1] == 0


def test_under_a_design_the_readout_gives_the_weighted_incidence_since_entry():
    cohort = simulate_design(*DESIGNS, patients=600)[0]
    model = YatSurvival(6).fit(cohort.X, cohort.y)
    readout = prototype_readout(model, cohort, horizon=0.5)
    members = model.nearest_prototype(cohort.X) == 0
    expected = 1 - kaplan_meier(cohort.outcome.to_time_since_entry()[members]).at(0.5)
    assert readout.competing
    assert readout.table["observed"][0] == pytest.approx(expected)
    assert model.average_risk_ == pytest.approx(
        np.average(model.predict(cohort.X), weights=cohort.outcome.weight)
    )


def test_a_breakdown_says_of_a_patient_only_what_is_true(yat, held_out):
    table = predict_patients(yat, held_out.X).table
    for row in range(0, len(held_out), 10):
        patient = held_out.X.iloc[[row]].assign(bmi=np.nan) if row == 0 else held_out.X.iloc[[row]]
        result = score_breakdown(yat, patient)
        assert result.terms.sum() == pytest.approx(result.relative_score)
        for resemblance in result.leading:
            compared = pd.concat([resemblance.shared, resemblance.different])
            assert sorted(compared.index) == sorted(patient.dropna(axis=1).columns)
            assert compared["patient"].tolist() == patient[compared.index].iloc[0].tolist()
            levels = compared.index.isin(patient.select_dtypes("category").columns)
            assert (
                (compared["patient"] == compared["prototype"])
                == compared.index.isin(resemblance.shared.index)
            )[levels].all()
        if row:
            first = result.leading[0]
            word = table["resemblance_1"].iloc[row]
            assert first.describe().startswith(f"{word.title()} {table['prototype_1'].iloc[row]}.")


def test_legibility_matches_the_definitions(yat, held_out):
    terms = yat.contributions(held_out.X)
    risk = yat.predict(held_out.X)
    centred = (terms - terms.mean()).to_numpy()
    distances = yat.bank_.compute_squared_distances(yat.encode(held_out.X))
    activations = terms / yat.weights_
    like = []
    near = []
    for row in np.delete(np.argsort(risk), slice(50, 100)):
        leading = np.abs(centred[row]).argmax()
        like.append(activations[leading].iloc[row] > activations[leading].mean())
        near.append(like[-1] and leading in np.argsort(distances[row])[:3])
    measured = legibility(yat, held_out.X)
    sizes = np.abs(centred).mean(axis=0)
    assert (measured.like, measured.near) == pytest.approx((np.mean(like), np.mean(near)))
    assert measured.largest_share == pytest.approx(sizes.max() / sizes.sum())
    assert measured.arrows == 1
    assert measured.like > 0.8
    assert measured.largest_share < 0.2
    weights = yat.weights_.copy()
    weights[-1] *= -1e-6
    assert legibility(yat.with_weights(weights), held_out.X).arrows < 1
