"""The checklist of the columns that were known at time 0."""

import math
from collections.abc import Mapping, Sequence

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import get_session
from yatsurv_core.cohorts import Doubt, format_list

# Each checkbox adds to the time of a rerun. The search and the two buttons apply to the others too.
_MAX_CHECKBOXES = 300
# A longer list scrolls, so that the preview of the cohort stays visible.
_MAX_UNSCROLLED_CHECKBOXES = 24
_SCROLL_HEIGHT = 360
_CHECKBOX_WIDTH = 250


def render_covariate_checklist(
    key: str, candidates: Mapping[str, Doubt], follow_up_columns: Sequence[str]
) -> list[str]:
    """Render a checkbox for each candidate, the suspect ones first and unticked. Return the ticked names."""
    session = get_session()
    keys = {name: f"{key}-{name}" for name in candidates}
    ticked = [
        name
        for name, doubt in candidates.items()
        if session.get_parameter(keys[name]) == "1"
        or not (session.get_parameter(keys[name]) or doubt.suspect)
    ]
    examples = escape_markdown(format_list(follow_up_columns, max_count=3))
    with st.container(border=True, key="covariate-checklist"):
        st.markdown(
            "**Which columns were known at time 0?** This file seems to hold data from later, such as "
            f"{examples}, which would make a model look better than it is (target leakage). "
            "The checks cannot find all of it: untick anything that was recorded during follow-up. "
            "C is the concordance of the column alone, where 0.5 is chance."
        )
        with controls.render_row():
            search = controls.render_text_input(f"{key}:search", "Find a column", width=_CHECKBOX_WIDTH)
            search = search.strip().casefold()
            matches = [name for name in candidates if search in name.casefold()]
            unsuspected = [keys[name] for name in matches if not candidates[name].suspect]
            scope = "matches" if search else "all"
            st.button(
                f"Tick {scope} but the suspect",
                on_click=session.set_parameters,
                args=(dict.fromkeys(unsuspected),),
            )
            st.button(
                f"Untick {scope}",
                on_click=session.set_parameters,
                args=({keys[name]: "0" for name in matches},),
            )
            st.markdown(f"{len(ticked):,} of {len(candidates):,} ticked", width="content")
        with st.container(
            height=_SCROLL_HEIGHT if len(matches) > _MAX_UNSCROLLED_CHECKBOXES else "content", border=False
        ):
            suspect_area = st.container(gap=None)
            other_area = st.container(horizontal=True, gap=None)
        for name in matches[:_MAX_CHECKBOXES]:
            with suspect_area if candidates[name].suspect else other_area:
                _render_checkbox(keys[name], name, candidates[name])
        if len(matches) > _MAX_CHECKBOXES:
            st.caption(f"These are the first {_MAX_CHECKBOXES} of {len(matches):,}. Search for the others.")
    return ticked


def _render_checkbox(key: str, name: str, doubt: Doubt) -> None:
    label = (
        f"**{escape_markdown(name)}** {escape_markdown(doubt.reason)}"
        if doubt.suspect
        else escape_markdown(name)
    )
    if not math.isnan(doubt.concordance):
        label += f" :gray[C {doubt.concordance:.2f}]"
    width = "stretch" if doubt.suspect else _CHECKBOX_WIDTH
    controls.render_toggle(key, label, not doubt.suspect, widget=st.checkbox, width=width)
