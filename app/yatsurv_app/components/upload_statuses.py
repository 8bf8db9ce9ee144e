"""The part of the upload form that says what each value of the event column means."""

from collections.abc import Sequence

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.markdown import escape_markdown
from yatsurv_core.cohorts import format_list
from yatsurv_core.cohorts.io import CENSORED, COMPETING, EVENT, ColumnReader, resolve_meanings

_MEANING_LABELS = {
    EVENT: ("Counts as the event", "The event that the models predict."),
    CENSORED: ("Counts as censoring", "Observation ended, but the event could still follow."),
    COMPETING: ("Competes with the event", "Another event, after which the event of interest cannot happen."),
}


def render_status_controls(
    key: str, reader: ColumnReader, column: str, levels: Sequence[str]
) -> dict[str, list[str]] | None:
    """Render a list for each meaning. Return the arguments of ``read_cohort`` once every level has one.

    Each list offers the levels that the lists before it leave, and starts with those of a plain coding.
    """
    levels_by_meaning: dict[str, list[str]] = {}
    remaining = list(levels)
    with controls.render_row():
        for meaning, (label, description) in _MEANING_LABELS.items():
            if not remaining:
                break
            implied = resolve_meanings(reader, column, levels, {EVENT: levels_by_meaning.get(EVENT, [])})
            levels_by_meaning[meaning] = controls.render_multiselect(
                f"{key}-{meaning}-{remaining}",
                label,
                remaining,
                [level for level in remaining if implied.get(level) == meaning],
                help=description,
                placeholder="Choose" if meaning == EVENT else "None",
                width=300,
            )
            if not levels_by_meaning[EVENT]:
                break
            remaining = [level for level in remaining if level not in levels_by_meaning[meaning]]
    if not levels_by_meaning.get(EVENT):
        st.info(escape_markdown(f"Choose which values of '{column}' are the event."))
        return None
    if remaining:
        st.info(
            escape_markdown(
                f"Put each of these values of '{column}' in one of the lists: {format_list(remaining)}."
            )
        )
        return None
    return levels_by_meaning
