"""Figures as fragments of an offline HTML page."""

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from .theme import CONFIG


def get_plotly_script() -> str:
    """Return Plotly's JavaScript, which a page must include once, before its figures."""
    return get_plotlyjs()


def render_figure_html(figure: go.Figure, element_id: str, width: int) -> str:
    """Render ``figure`` on white at a fixed ``width`` in pixels, so that it prints as it appears on screen."""
    printable = go.Figure(figure).update_layout(template="plotly_white", width=width, font_size=12)
    return printable.to_html(
        full_html=False, include_plotlyjs=False, div_id=element_id, config=CONFIG | {"responsive": False}
    )
