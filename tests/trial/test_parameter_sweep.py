from dataclasses import replace

import numpy as np
import pytest

from tests.designs.truth import DESIGNS, simulate_design
from tests.support import simulate
from yatsurv_core import YatSurvival, run_trial
from yatsurv_core.cohorts.cohort import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.prototypes.interpretability import legibility
from yatsurv_core.runtime.cache import ResultCache
from yatsurv_core.trial.model_spec import FitTask
from yatsurv_core.trial.parameter_sweep import (
    locality_grid,
    make_yat_task,
    run_sweep,
    size_grid,
    stream_sweep,
)
from yatsurv_core.trial.splits import split_cohort
from yatsurv_core.trial.sweep_result import COLUMNS, Setting, Sweep


@pytest.fixture(scope="module")
def cohort():
    return Cohort("simulated", *simulate(240)[:2])


def test_a_point_is_the_held_out_score_of_that_setting(cohort):
    sweep = run_sweep(cohort, size_grid(cohort, [6], ["random"]), seeds=2)
    train, test = split_cohort(cohort, 1)
    model = YatSurvival(6, seeding="random", random_state=1).fit(train.X, train.y)
    points = sweep.to_frame()
    summary = sweep.summary().iloc[0]
    assert points["concordance"][1] == pytest.approx(model.score(test.X, test.y))
    assert points["selectivity"][1] == pytest.approx(legibility(model, test.X).selectivity)
    assert summary["concordance_sd"] == pytest.approx(np.std(points["concordance"], ddof=1))


def test_the_default_setting_reuses_the_trials_fits_and_agrees_with_it(cohort, tmp_path, monkeypatch):
    trial = run_trial(cohort, ["yat"], seeds=2, n_bootstrap=0, n_jobs=None, store=tmp_path)
    monkeypatch.setattr(YatSurvival, "fit", lambda *_, **__: pytest.fail("A cached fit was repeated."))
    summary = run_sweep(cohort, [Setting()], seeds=2, store=tmp_path).summary()
    for metric in ("concordance", "integrated_brier"):
        assert summary[metric][0] == pytest.approx(trial.estimate("yat", metric).value)


def test_under_every_design_at_once_a_sweep_scores_as_the_trial_does():
    cohort = simulate_design(*DESIGNS, patients=500)[0]
    trial = run_trial(
        cohort, {"yat": FitTask("yat", 0, {"n_prototypes": 6})}, seeds=1, n_bootstrap=0, n_jobs=None
    )
    point = run_sweep(cohort, [Setting(n_prototypes=6)], seeds=1).to_frame().iloc[0]
    for metric in ("concordance", "integrated_brier"):
        assert point[metric] == pytest.approx(trial.estimate("yat", metric).value)


def test_selectivity_follows_the_case_weights():
    cohort = simulate_design("weight", patients=1500)[0]
    train, test = split_cohort(cohort, 0)
    model = YatSurvival(6).fit(train.X, train.y)
    repeated = test.X.iloc[np.repeat(np.arange(len(test)), (10 * test.outcome.weight).round().astype(int))]
    actual = run_sweep(cohort, [Setting(n_prototypes=6)], seeds=1).to_frame()["selectivity"][0]
    weighted, unweighted = (legibility(model, X).selectivity for X in (repeated, test.X))
    assert abs(actual - weighted) < abs(unweighted - weighted) / 2


def test_each_recipe_is_reached_with_either_set_of_columns(cohort):
    published = replace(cohort, as_published=True)
    assert make_yat_task(cohort, locality_grid()[-1], 2) == FitTask("yat-published", 2)
    assert make_yat_task(published, size_grid(published, [24])[0], 2) == FitTask("yat", 2)
    assert make_yat_task(published, locality_grid()[2], 2) == FitTask(
        "yat", 2, {"recipe": "default", "locality": 0.5}
    )


def test_points_appear_one_by_one_and_a_mean_waits_for_all_its_splits(cohort):
    steps = list(stream_sweep(cohort, size_grid(cohort, [4, 6], ["kmeans"]), store=ResultCache(), seeds=2))
    assert [(len(step.to_frame()), len(step.summary())) for step in steps] == [(1, 0), (2, 1), (3, 1), (4, 2)]
    assert "still being fitted" in steps[0].verdict()
    assert "Over 2 settings" in steps[-1].verdict()


def test_failures_and_unfilled_sizes_are_reported(cohort):
    small = cohort.subset(np.arange(40))
    sweep = run_sweep(small, [Setting(n_prototypes=48), Setting(locality=7.0)], seeds=1)
    failed, unfilled = sweep.remarks()
    assert "locality must be" in failed
    assert "of 48" in unfilled
    assert len(sweep.summary()) == 1


@pytest.mark.parametrize("sizes", [[0], [2.5], [10_000], []])
def test_a_grid_of_invalid_sizes_is_rejected(cohort, sizes):
    with pytest.raises(InputError):
        run_sweep(cohort, size_grid(cohort, sizes))


def test_a_sweep_with_a_teacher_scores_its_twin(cohort):
    point = run_sweep(cohort, [Setting(n_prototypes=6)], teacher="cox", seeds=1).to_frame().iloc[0]
    train, test = split_cohort(cohort, 0)
    twin = YatSurvival(6, teacher="cox", random_state=0).fit(train.X, train.y)
    assert point["concordance"] == pytest.approx(twin.score(test.X, test.y))


def test_settings_that_are_capped_to_the_same_fits_are_named():
    settings = tuple(Setting(n_prototypes=size) for size in (6, 24, 48))
    points = {
        (setting, split): dict.fromkeys(COLUMNS, 0.6 + min(setting.n_prototypes, 9) / 100 + split / 50)
        | {"prototypes": min(setting.n_prototypes, 9)}
        for setting in settings
        for split in range(2)
    }
    sweep = Sweep(settings, 2, points, {})
    assert sweep.comparison()["requested"].tolist() == ["6", "24, 48"]
    assert "2 distinct results of 3 settings" in sweep.verdict()
    assert "Asking for 24, 48 prototypes gave the same fits, with at most 9 kept" in sweep.remarks()[-1]
