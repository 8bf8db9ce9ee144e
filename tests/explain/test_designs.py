import numpy as np
import pandas as pd
import pytest

from tests.designs.truth import DESIGNS, simulate_design
from yatsurv_core import CoxSurvival, Explainer, InputError, RandomMachines, YatSurvival, make_outcome
from yatsurv_core.trial.splits import split_cohort


def test_a_patient_with_late_entry_is_never_assigned_to_a_stratum_whose_follow_up_has_ended():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"x": generator.normal(size=400), "centre": np.repeat(["short", "long"], 200)})
    end = np.where(X["centre"] == "short", 3.0, 9.0)
    entry = generator.uniform(0, end / 4)
    time = entry + generator.exponential(2, 400)
    y = make_outcome(np.minimum(time, end), time < end, entry=entry, strata=X["centre"])
    explainer = Explainer(CoxSurvival().fit(X, y), X, y)
    assert explainer.X["entry"].max() + explainer.times[-1] <= 3
    assert np.isfinite(explainer.importance(n_rounds=2).values).all()
    assert len(explainer.X) + explainer.left_out == 400


def test_an_incidence_summed_over_merged_steps_is_explained():
    train, test = split_cohort(simulate_design("competing", patients=2000)[0], 0)
    model = CoxSurvival().fit(train.X, train.y)
    explainer = Explainer(model, test.X, test.y)
    assert len(model.steps_) > 1024
    assert explainer.predict() == pytest.approx(model.predict_incidence(test.X, explainer.times))


def test_the_prototype_table_decomposes_the_score_under_every_design():
    cohort = simulate_design(*DESIGNS, patients=500)[0]
    model = YatSurvival(6).fit(cohort.X, cohort.y)
    explainer = Explainer(model, cohort.X, cohort.y)
    patient = explainer.X.iloc[[0]]
    background = explainer.X.iloc[10:40]
    table = explainer.prototype_table(patient, background=background)
    terms = model.contributions(patient).iloc[0] - model.contributions(background).mean()
    assert list(table.values.columns) == ["age", "marker"]
    assert table.values.sum(axis=1).to_numpy() == pytest.approx(terms.to_numpy())


def test_leading_variables_rank_by_effect_and_keep_the_stratum_and_entry():
    cohort = simulate_design("entry", "strata", patients=1500)[0]
    explainer = Explainer(CoxSurvival().fit(cohort.X, cohort.y), cohort.X, cohort.y)
    assert explainer.leading_variables(1) == ["age", "centre", "entry"]


def test_random_machines_is_exact_for_one_patient_and_sampled_for_many():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(60, 8))).add_prefix("x")
    y = make_outcome(generator.exponential(np.exp(X["x0"])), np.ones(60))
    explainer = Explainer(RandomMachines(["linear"], n_machines=5).fit(X, y), X, y)
    assert explainer.survshap(X[:1], output="risk").exact
    assert not explainer.survshap(X[:10], output="risk").exact


@pytest.mark.parametrize("output", ["survival", "cumulative_hazard", "survivial"])
def test_an_incidence_is_never_given_for_another_output(output):
    cohort = simulate_design("competing", patients=200)[0]
    explainer = Explainer(CoxSurvival().fit(cohort.X, cohort.y), cohort.X, cohort.y)
    with pytest.raises(InputError, match="'incidence'"):
        explainer.predict(output=output)
