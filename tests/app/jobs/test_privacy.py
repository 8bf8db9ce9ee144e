"""No result of an upload is written to a cache that clients share."""

import pytest

from tests.app.pages import open_page, open_tab, upload_file
from tests.support import simulate
from yatsurv_app.dashboard import PAGES
from yatsurv_app.jobs.job_runner import get_shared_scheduler
from yatsurv_core import Cohort
from yatsurv_core.models.state import serialize_model
from yatsurv_core.runtime.cache import ResultCache


@pytest.fixture
def shared_writes(monkeypatch):
    """Return a list that collects every result written to a shared cache."""
    get_shared_scheduler.clear()
    caches = [value for value in vars(get_shared_scheduler()).values() if isinstance(value, ResultCache)]
    caches += [cache.in_memory for cache in caches]
    put_result = ResultCache.put
    results = []

    def record_and_put(cache, key, result):
        if cache in caches:
            results.append(result)
        return put_result(cache, key, result)

    monkeypatch.setattr(ResultCache, "put", record_and_put)
    return results


def test_no_result_of_an_uploaded_cohort_reaches_a_shared_cache(shared_writes):
    query = {"view.trial-rivals": "cox", "view.sizes": "3", "view.patient-view": "SurvLIME"}
    app = open_page("trial", uploaded_cohort=Cohort("mine", *simulate(120)[:2]), **query)
    for page in PAGES:
        open_tab(app.switch_page(f"views/{page}.py"), "cohort.other", "gbsg2")
    assert shared_writes == []
    open_page("cohort", cohort="veterans")
    assert shared_writes


def test_no_result_of_an_uploaded_model_reaches_a_shared_cache(shared_writes, yat):
    app = open_page("validate")
    shared_writes.clear()
    upload_file(app, "model-file", "mine.yatsurv", serialize_model(yat))
    assert app.get("plotly_chart")
    assert shared_writes == []
