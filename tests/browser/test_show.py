import sys

import pytest
from playwright.sync_api import expect

from tests.browser.driver import run_server, time_page_load, wait_until_idle
from tests.support import ROOT
from tests.test_docs import extract_code_blocks

pytestmark = pytest.mark.browser

# As in a notebook, the program goes on after `show`. When told to, it pickles a class of its own.
PROGRAM = """
import functools, pathlib, pickle, sys, time
import yatsurv_app
yatsurv_app.show = functools.partial(yatsurv_app.show, port=int(sys.argv[2]), open_browser=False, wait=False)
class Mine: ...
{tutorial}
while not pathlib.Path("go").exists():
    time.sleep(0.1)
pickle.dumps(Mine())
pathlib.Path("pickled").touch()
"""


def test_the_tutorial_opens_xgboost_on_the_pages_and_the_program_goes_on(page, tmp_path):
    steps = extract_code_blocks(ROOT / "docs" / "tutorial.md", "python")
    tutorial = "\n".join([*steps[:2], *(step for step in steps if "boosting" in step)])
    command = (sys.executable, "-c", PROGRAM.format(tutorial=tutorial))
    cache = tmp_path / "cache"
    with run_server(command=command, cwd=tmp_path, YATSURV_CACHE=str(cache)) as server:
        page.goto(f"{server.url}/?cohort.trial-rivals=given-1,cox")
        wait_until_idle(page)
        expect(page.locator("h4")).to_contain_text("The XGBoost model's concordance is")
        for title in ("Patient", "Calibration", "Explain", "Validate"):
            time_page_load(page, title)
            assert "XGBoost" in page.get_by_test_id("stMain").inner_text(), title
            expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
        expect(page.get_by_test_id("stMain")).to_contain_text("Those given as test: 205 held-out patients")
        (tmp_path / "go").touch()
        page.wait_for_timeout(2000)
    assert {path.name for path in tmp_path.iterdir()} == {"mine.csv", "go", "pickled"}
