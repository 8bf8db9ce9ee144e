"""Fixtures for every test. With YATSURV_NO_SKIPS set, a skipped test fails."""

import os

import pytest

from tests.support import SHARED
from yatsurv_core import YatSurvival, load_cohort
from yatsurv_core.trial.splits import split_cohort


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep tests from reading or writing the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YATSURV_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("YATSURV_DATA", str(SHARED / "data"))
        yield


@pytest.fixture(scope="session")
def whas500():
    return load_cohort("whas500")


@pytest.fixture(scope="session")
def train(whas500):
    return split_cohort(whas500, 0)[0]


@pytest.fixture(scope="session")
def held_out(whas500):
    return split_cohort(whas500, 0)[1]


@pytest.fixture(scope="session")
def yat(train):
    return YatSurvival(random_state=0).fit(train.X, train.y)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("YATSURV_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped here: {report.longrepr[-1]}"
    return report
