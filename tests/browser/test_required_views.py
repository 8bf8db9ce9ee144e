"""The five views that the product must always have, each on its page by default."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import find_prototype_toggle, wait_until_idle

pytestmark = pytest.mark.browser


def open_chart(page, url, key):
    page.goto(url)
    chart = page.locator(f".st-key-{key} .js-plotly-plot")
    chart.wait_for()
    wait_until_idle(page)
    return chart


def get_trace_names(chart):
    return chart.evaluate("plot => plot.data.map(trace => trace.name ?? '')")


def test_all_five_required_views_are_shown_by_default(server, page):
    forest_plot = open_chart(page, server.url, "trial")
    expect(forest_plot.locator(".errorbar")).to_have_count(5)
    (envelope,) = forest_plot.evaluate("plot => plot.layout.shapes.filter(shape => shape.type === 'rect')")
    assert 0.5 < envelope["x0"] < envelope["x1"] < 1

    thirds = open_chart(page, f"{server.url}/calibration", "thirds")
    for third in ("Low", "Middle", "High"):
        expect(thirds.locator(".legend")).to_contain_text(third, ignore_case=True)

    sweep = open_chart(page, f"{server.url}/sweeps", "sweep")
    expect(sweep.locator(".legend")).to_contain_text("k-means", ignore_case=True)
    expect(sweep.locator(".legend")).to_contain_text("random", ignore_case=True)
    expect(sweep.locator(".xtick")).to_contain_text(["6", "12", "24", "48"])

    histograms = open_chart(page, f"{server.url}/shift", "shift-scores")
    probe_count = 3
    expect(histograms.get_by_text("Kernel-max (")).to_have_count(probe_count)
    expect(histograms.get_by_text("Shift score (")).to_have_count(probe_count)
    assert get_trace_names(histograms) == ["Ordinary", "Shifted"] * 2 * probe_count

    page.goto(f"{server.url}/prototypes")
    wait_until_idle(page)
    rows = page.locator(".st-key-readout tbody tr")
    assert rows.count() >= 10
    expect(rows.get_by_role("switch")).to_have_count(rows.count())
    expect(find_prototype_toggle(page, 0)).to_be_checked()
