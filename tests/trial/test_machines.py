from dataclasses import replace

import numpy as np
import pytest

from tests.designs.truth import simulate_design
from tests.models.svm.reference import simulate_split
from yatsurv_core import CoxSurvival, KernelSurvivalSVM, RandomMachines, make_outcome, run_trial
from yatsurv_core.metrics import concordance
from yatsurv_core.plots import machines as plots
from yatsurv_core.trial.machines import compare_machines, describe_machines, study_machines
from yatsurv_core.trial.splits import split_cohort

TRAIN, TEST = simulate_split(150)
MIX = {"<b>mine</b>": {"kernel": "rbf", "alpha": 0.1}, "yat": "yat", "blind": {"kernel": "rbf", "gamma": 1e9}}


@pytest.fixture(scope="module")
def study():
    return study_machines(RandomMachines(MIX, n_machines=12), TRAIN, TEST)


def test_the_comparison_holds_each_models_own_concordance_and_paired_differences(study):
    cox = CoxSurvival().fit(TRAIN.X, TRAIN.y)
    comparison = compare_machines(study, {"cox": cox})
    models = {
        "machines": RandomMachines(MIX, n_machines=12),
        "<b>mine</b> kernel alone": KernelSurvivalSVM(alpha=0.1, rank_ratio=1, preprocess=True),
        "cox": CoxSurvival(),
    }
    for name, model in models.items():
        risk = model.fit(TRAIN.X, TRAIN.y).predict(TEST.X)
        assert comparison.get_estimates("concordance")[name] == concordance(
            TEST.time, TEST.event, risk, n_bootstrap=1000
        )
    table = comparison.to_frame()
    np.testing.assert_allclose(table["gap_value"][1:], table.loc["machines", "value"] - table["value"][1:])
    paired = table.loc["yat kernel alone"]
    assert paired["gap_high"] - paired["gap_low"] < paired["high"] - paired["low"]


def test_the_verdict_follows_the_paired_interval(study):
    for risk, relation in ((-TEST.time, "better than"), (TEST.time, "worse than")):
        sentence = describe_machines(study.summary, compare_machines(replace(study, ensemble_risk=risk)))
        assert "blind is dropped" in sentence
        assert relation in sentence
    censored = replace(study, test=replace(TEST, y=make_outcome(TEST.time, np.zeros(len(TEST)))))
    assert "no test score" in describe_machines(study.summary, compare_machines(censored))


def test_figures_draw_the_results_and_keep_kernel_names_as_text(study):
    summary = study.summary
    comparison = compare_machines(study)
    weights = plots.plot_kernel_weights(summary, crop=0.1)
    scores = plots.plot_machine_scores(summary)
    comparison_figure = plots.plot_machines_comparison(comparison)
    np.testing.assert_array_equal(weights.data[0].x, summary.holdout_weights)
    np.testing.assert_array_equal(scores.data[0].x, summary.machine_concordance)
    assert [trace.x[0] for trace in comparison_figure.data] == comparison.to_frame()["value"].tolist()
    assert weights.data[0].text[2].endswith("dropped")
    for figure in (weights, scores, comparison_figure, plots.plot_machines_comparison(comparison, gaps=True)):
        labels = " ".join(figure.layout.yaxis.ticktext)
        assert "&lt;b&gt;mine" in labels
        assert "<b>" not in labels


def test_the_ensemble_joins_the_trial_on_every_metric():
    trial = run_trial("simulated", ["cox", "machines"], seeds=2, n_bootstrap=0, n_jobs=1)
    assert not trial.failures
    assert trial.to_frame()["value"].notna().all()
    assert trial.difference("machines", "cox").value > 0.02


def test_a_large_test_set_is_sampled_and_progress_covers_the_single_kernels():
    train, test = simulate_split(60, test=25_000)
    steps = []
    ensemble = RandomMachines(["linear"], n_machines=4)
    study = study_machines(ensemble, train, test, progress=lambda *step: steps.append(step))
    assert len(study.test) == len(study.kernel_risks["linear"]) == 20_000
    assert "20,000 of the 25,000" in study.notes[-1]
    assert steps == [(done, 6) for done in range(7)]


def test_where_events_compete_every_comparator_is_ranked_by_the_events_own_hazard():
    train, test = split_cohort(simulate_design("competing", patients=300)[0], 0)
    ensemble = RandomMachines(["linear"], n_machines=5)
    cox = CoxSurvival().fit(train.X, train.y)
    estimates = compare_machines(
        study_machines(ensemble, train, test), {"cox": cox}, n_bootstrap=0
    ).get_estimates("concordance")
    assert estimates["cox"].value == pytest.approx(cox.score(test.X, test.y))
    assert estimates["machines"].value == pytest.approx(ensemble.fit(train.X, train.y).score(test.X, test.y))
