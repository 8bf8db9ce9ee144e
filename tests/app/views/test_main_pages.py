import numpy as np
import pandas as pd
import pytest

from tests.app.pages import DASHBOARD_SCRIPT, get_page_text, open_page, wait_for_jobs
from tests.support import simulate
from yatsurv_core import Cohort, make_outcome, run_trial
from yatsurv_core.runtime.files import get_cache_directory

PAGES = sorted(path.stem for path in (DASHBOARD_SCRIPT.parent / "views").glob("[a-z]*.py"))


def test_the_trial_page_opens_with_the_librarys_result(whas500):
    app = open_page("trial")
    trial = run_trial(whas500, ["yat"], n_jobs=1)
    assert f"concordance is {trial.estimate('yat').value:.3f}" in get_page_text(app)
    app.selectbox("view.metric").set_value("integrated_brier")
    assert f"Brier score is {trial.estimate('yat', 'integrated_brier').value:.3f}" in get_page_text(
        wait_for_jobs(app)
    )
    assert "WHAS500" in app.dataframe[0].value.index


def make_edge_case_cohort(kind):
    if kind == "tiny":
        X = pd.DataFrame({"arm": pd.Categorical(list("ababababab"))})
        return Cohort("tiny", X, make_outcome(np.arange(10), [1, 1, 0, 1, 1, 0, 1, 1, 0, 1]))
    X, y, _ = simulate(120)
    names = {"age": "![x](http://127.0.0.1:9/x) <b>", "marker": "time", "treated": "Score", "noise": "=1+1"}
    X = X.astype({"stage": "category"}).rename(columns=names).set_axis([f"<i>P{row}" for row in range(120)])
    return Cohort("**mine**", X, y)


@pytest.mark.parametrize("kind", ["tiny", "odd names"])
@pytest.mark.parametrize("page", PAGES)
def test_every_page_renders_an_edge_case_upload_and_writes_no_file(page, kind):
    before = set(get_cache_directory().rglob("*"))
    app = open_page(page, uploaded_cohort=make_edge_case_cohort(kind))
    assert app.title
    assert not app.error
    assert kind == "tiny" or app.get("plotly_chart") or "is ready" in get_page_text(app), get_page_text(app)
    assert [element for element in app.markdown if element.value.startswith("####")] or app.warning
    assert "could not be computed" not in get_page_text(app)
    markdown = [*app.markdown, *app.caption, *app.warning, *app.info, *app.error, *app.subheader]
    assert not any("![x](" in element.value or "**mine**" in element.value for element in markdown)
    assert set(get_cache_directory().rglob("*")) == before
    assert set(app.query_params) <= {"cohort", "private"}


def test_a_deletion_of_prototype_0_does_not_read_as_none():
    assert "Prototype 0 is deleted" in get_page_text(open_page("patient", edits="d:0"))
    assert "Prototypes 0, 2 and 5 are deleted" in get_page_text(open_page("validate", edits="d:0,d:2,d:5"))


def test_a_threshold_typed_for_one_cohort_does_not_follow_to_another():
    app = open_page("validate")
    wait_for_jobs(app.number_input[1].set_value(0.2).run())
    assert (
        wait_for_jobs(app.sidebar.selectbox("cohort").set_value("gbsg2").run()).number_input[1].value is None
    )
