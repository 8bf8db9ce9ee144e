import pytest

from tests.browser.driver import wait_until_idle


@pytest.mark.browser
def test_a_user_changes_the_mix_and_trains_it(server, page):
    page.goto(f"{server.url}/machines?cohort=simulated")
    wait_until_idle(page)
    for kernel in ("linear", "polynomial", "wavelet", "yat"):
        page.locator('[class*="machines-set-kernels"]').get_by_text(kernel, exact=True).click()
        wait_until_idle(page)
    page.get_by_role("button", name="Train").first.click()
    page.get_by_text("Every machine uses the rbf kernel").wait_for()
    wait_until_idle(page)
    assert page.get_by_text("rbf kernel alone").count() == 2
    assert page.get_by_text("linear kernel alone").count() == 0
