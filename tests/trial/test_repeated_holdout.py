import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import concordance_index_censored

from tests.support import draw_resampling_counts, get_shared_path, simulate
from yatsurv_core import Cohort, CoxSurvival, InputError, YatSurvival, load_cohort, run_trial
from yatsurv_core.metrics import concordance
from yatsurv_core.runtime.cache import ResultCache
from yatsurv_core.runtime.files import get_cache_directory
from yatsurv_core.trial.fits import get_or_fit_model
from yatsurv_core.trial.model_spec import FitTask
from yatsurv_core.trial.published import get_published_concordance
from yatsurv_core.trial.scoreboard import load_recorded_trials, make_scoreboard
from yatsurv_core.trial.splits import split_cohort, split_rows
from yatsurv_core.trial.summary import describe_trial


@pytest.fixture
def fitted_models(monkeypatch):
    """Record every Cox model that is fitted."""
    models = []
    original_fit = CoxSurvival.fit

    def record_fit(model, X, y):
        models.append(model)
        return original_fit(model, X, y)

    monkeypatch.setattr(CoxSurvival, "fit", record_fit)
    return models


@pytest.fixture(scope="module")
def trial(whas500):
    return run_trial(whas500, ["cox", "coxnet", "yat"], seeds=2, n_bootstrap=100, n_jobs=1)


@pytest.mark.parametrize("name", ["whas500", "metabric", "gbsg", "support"])
def test_the_published_cox_concordance_reproduces(name):
    if name != "whas500":
        get_shared_path("data")
    result = run_trial(load_cohort(name, as_published=True), ["cox"], n_bootstrap=0, n_jobs=1)
    assert result.estimate("cox").value == pytest.approx(get_published_concordance(name)["cox"], abs=0.0005)


def test_the_interval_resamples_patients_once_for_all_splits(whas500, trial):
    weights = draw_resampling_counts(500, 100, 0).astype(int)
    values = []
    replicates = []
    for split in range(2):
        train, test = split_cohort(whas500, split)
        risk = CoxSurvival().fit(train.X, train.y).predict(test.X)
        values.append(concordance_index_censored(test.event, test.time, risk)[0])
        resamples = [
            np.repeat(np.arange(150), counts) for counts in weights[split_rows(whas500.outcome, split)[1]].T
        ]
        replicates.append(
            [concordance(test.time[rows], test.event[rows], risk[rows]).value for rows in resamples]
        )
    estimate = trial.estimate("cox")
    assert estimate.value == pytest.approx(np.mean(values))
    # Two splits correlate by 0.21 through what they share, and as much again through swapped roles.
    deviations = np.percentile(np.mean(replicates, axis=0), [2.5, 97.5]) - estimate.value
    assert [estimate.low, estimate.high] == pytest.approx(estimate.value + deviations * np.sqrt(1.42 / 1.21))


def test_differences_are_paired_and_the_envelope_is_classical(trial):
    yat, cox, coxnet = map(trial.estimate, ["yat", "cox", "coxnet"])
    difference = trial.difference("yat", "cox")
    assert difference.value == pytest.approx(yat.value - cox.value)
    assert difference.high - difference.low < (cox.high - cox.low) * 0.6
    assert trial.envelope() == tuple(sorted([cox.value, coxnet.value]))
    assert f"{yat.value:.3f}" in describe_trial(trial)
    assert (
        json.loads(json.dumps(trial.to_dict(), allow_nan=False))["models"]["cox"]["concordance"]["low"]
        == cox.low
    )


def test_a_fit_never_sees_its_test_rows(whas500):
    X = whas500.X.copy()
    y = whas500.y.copy()
    test = split_rows(whas500.outcome, 0)[1]
    X.iloc[test, 0] = 999.0
    y["time"][test] = 1.0
    corrupted = dataclasses.replace(whas500, X=X, y=y)
    models = [get_or_fit_model(cohort, FitTask("yat", 0), ResultCache()) for cohort in (whas500, corrupted)]
    assert (models[0].predict(whas500.X) == models[1].predict(whas500.X)).all()


def test_worker_processes_give_the_same_result(whas500, trial, tmp_path):
    parallel = run_trial(whas500, trial.models, seeds=2, n_bootstrap=100, n_jobs=2, store=tmp_path)
    pd.testing.assert_frame_equal(parallel.to_frame(), trial.to_frame(), rtol=1e-12)


def test_an_interrupted_run_resumes_and_damaged_entries_are_recomputed(whas500, tmp_path, fitted_models):
    def interrupt_trial(done, total):
        if done == 2:
            raise KeyboardInterrupt

    settings = {"seeds": 4, "n_bootstrap": 20, "n_jobs": 1, "store": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        run_trial(whas500, ["cox"], progress=interrupt_trial, **settings)
    first = run_trial(whas500, ["cox"], **settings)
    assert len(fitted_models) == 4
    for index, entry in enumerate(tmp_path.iterdir()):
        content = entry.read_bytes()
        entry.write_bytes(
            [b"", content[:-20], content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]][index % 3]
        )
    assert run_trial(whas500, ["cox"], **settings).estimate("cox") == first.estimate("cox")
    assert len(fitted_models) == 8


def test_a_failure_is_reported_while_the_rest_finish(whas500, tmp_path, monkeypatch):
    original_fit = YatSurvival.fit

    def fail_on_second_split(model, X, y):
        if model.random_state == 1:
            raise FloatingPointError("overflow")
        return original_fit(model, X, y)

    monkeypatch.setattr(YatSurvival, "fit", fail_on_second_split)
    result = run_trial(whas500, ["yat", "cox"], seeds=2, n_bootstrap=20, n_jobs=1, store=tmp_path)
    assert result.remarks() == [("yat", [1], "Failed. FloatingPointError: overflow")]
    scores = result.by_split().set_index(["model", "split"])["concordance"]
    assert len(scores) == 3
    assert result.difference("yat", "cox").value == pytest.approx(scores["yat", 0] - scores["cox", 0])


def test_the_forest_has_no_likelihood_and_says_so(whas500):
    estimate = run_trial(whas500, ["forest"], seeds=1, n_bootstrap=10, n_jobs=1).estimate(
        "forest", "log_likelihood"
    )
    assert np.isnan(estimate.value)
    assert "proportional-hazards" in estimate.reason


def test_only_built_in_cohorts_reach_the_cache(whas500, tmp_path, monkeypatch):
    monkeypatch.setenv("YATSURV_CACHE", str(tmp_path / "cache"))
    X, y, _ = simulate(100)
    run_trial(Cohort("whas500", X, y), ["cox"], n_jobs=1)
    run_trial(dataclasses.replace(whas500, X=whas500.X.assign(private=1.5)), ["cox"], n_jobs=1)
    assert not get_cache_directory().exists()
    result = run_trial(whas500, ["cox"], n_jobs=1)
    scoreboard = make_scoreboard(load_recorded_trials(ResultCache(get_cache_directory() / "fits")))
    assert scoreboard.to_dict("index") == {"WHAS500": {"Cox": result.estimate("cox").value, "Best": "Cox"}}


def test_a_table_changed_in_place_is_not_answered_from_the_cache():
    cohort = load_cohort("veterans")
    cache = ResultCache()
    before = run_trial(cohort, ["cox"], n_jobs=1, store=cache).estimate("cox")
    cohort.X["karnofsky_score"] = 50.0
    assert run_trial(cohort, ["cox"], n_jobs=1, store=cache).estimate("cox").value < before.value - 0.03


def test_threads_that_ask_at_once_share_one_computation():
    cache = ResultCache()
    calls = []
    barrier = threading.Barrier(8)

    def request_result(_):
        barrier.wait()
        return cache.get_or_compute(("key",), lambda: calls.append(threading.Event().wait(0.05)) or "result")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(request_result, range(8))) == {"result"}
    assert len(calls) == 1


@pytest.mark.parametrize("settings", [{"models": ["svm"]}, {"models": []}, {"seeds": 0}, {"n_jobs": 0}])
def test_invalid_settings_are_rejected(whas500, settings):
    with pytest.raises(InputError):
        run_trial(whas500, **settings)
