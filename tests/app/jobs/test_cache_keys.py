from dataclasses import replace

import pytest

from tests.support import simulate
from yatsurv_app.jobs.cache_keys import make_cache_key, register_cache_key
from yatsurv_app.jobs.job_runner import JobArgument
from yatsurv_core import CoxSurvival
from yatsurv_core.trial.model_spec import FitTask, ModelSpec


def test_different_arguments_have_different_keys(whas500):
    changed_cohort = replace(
        whas500, X=whas500.X.assign(age=whas500.X["age"].mask(whas500.X.index == 7, 1.0))
    )
    arguments = [
        *(whas500, changed_cohort, replace(whas500, time_unit="weeks"), whas500.X, changed_cohort.X),
        *(1, "1", 1.5, None, [1, 2], [[1], 2], {"a": 1}, {"a": 2}, simulate, register_cache_key),
        *JobArgument,
        FitTask("yat", 0),
        FitTask("yat", 1),
        FitTask("yat", 0, {"locality": 1}),
        FitTask("yat", 0, spec=ModelSpec("cox")),
    ]
    assert len({make_cache_key(argument).digest for argument in arguments}) == len(arguments)


def test_equal_copies_have_the_same_key(whas500):
    assert make_cache_key([replace(whas500), whas500.X.copy()]) == make_cache_key([whas500, whas500.X])


def test_a_result_of_a_builtin_cohort_is_public(whas500):
    model = CoxSurvival()
    register_cache_key((model,), make_cache_key([whas500, FitTask("cox", 0)]))
    options = {"horizon": 3.0, "progress": JobArgument.PROGRESS}
    assert make_cache_key([whas500, model.predict, options]).is_public


def test_one_private_argument_makes_the_key_private(whas500):
    user_task = FitTask("mine", 0, spec=ModelSpec("cox"))
    for argument in (CoxSurvival(), whas500.X, whas500.subset([0, 1]), user_task):
        assert not make_cache_key([whas500, {"rivals": [argument]}]).is_public


def test_a_possible_closure_is_rejected():
    with pytest.raises(TypeError, match="more than its arguments"):
        make_cache_key(lambda: None)
