import pytest

from tests.browser.driver import find_chromium, launch_browser, open_client_page, run_server


@pytest.fixture(scope="session")
def browser():
    if find_chromium() is None:
        pytest.skip("needs Chromium on PATH, or named in YATSURV_CHROMIUM")
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(browser, private_cache):
    with run_server() as server:
        yield server


@pytest.fixture
def page(browser):
    page = open_client_page(browser)
    yield page
    page.context.close()
