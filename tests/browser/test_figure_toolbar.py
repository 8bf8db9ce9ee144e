"""A figure offers no cloud upload, although it is shown without our config."""

import plotly.graph_objects as go
import plotly.io as pio

from tests.support import simulate
from yatsurv_core.plots.curves import plot_kaplan_meier
from yatsurv_core.plots.html import get_plotly_script
from yatsurv_core.plots.subplots import make_subplot_grid
from yatsurv_core.survival import Outcome, kaplan_meier


def test_only_a_plain_plotly_figure_has_the_share_button(page, tmp_path):
    curves = plot_kaplan_meier({"All": kaplan_meier(Outcome.of(simulate(30)[1]))})
    figures = {
        "plain": go.Figure(go.Scatter(y=[1, 2])),
        "curves": curves,
        "panels": make_subplot_grid(["a", "b"], columns=2, height=100),
        "restyled": go.Figure(curves).update_layout(template="plotly_dark"),
        # A notebook receives this JSON.
        "notebook": pio.from_json(curves.to_json()),
    }
    fragments = [
        figure.to_html(full_html=False, include_plotlyjs=False, div_id=name)
        for name, figure in figures.items()
    ]
    path = tmp_path / "figures.html"
    path.write_text(
        f'<meta charset="utf-8"><script>{get_plotly_script()}</script>{"".join(fragments)}', encoding="utf-8"
    )
    page.goto(path.as_uri())
    for name in figures:
        page.locator(f'#{name} [data-title="Zoom"]').wait_for(state="attached")
    assert [name for name in figures if page.locator(f'#{name} [data-title^="Share"]').count()] == ["plain"]
