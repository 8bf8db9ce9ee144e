"""A table with wrapping cells, and rows that can be both toggled and clicked, which ``st.dataframe`` lacks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import streamlit as st

_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Cell:
    """Plain ``text`` above a small ``note``, or above a ``bar`` from 0 to 1."""

    text: str
    note: str = ""
    bar: float | None = None
    tone: Literal["", "raises", "lowers", "prose"] = ""


@dataclass(frozen=True)
class Row:
    """A table row, which has a toggle unless ``on`` is None. A ``locked`` toggle is disabled."""

    id: int | str
    cells: Sequence[Cell]
    on: bool | None = None
    locked: bool = False


def render_row_table(
    name: str,
    columns: Mapping[str, str],
    rows: Iterable[Row],
    *,
    height: int = 400,
    row_label: str = "",
    selected: int | None = None,
    on_select: Callable[[Any], None] | None = None,
    on_toggle: Callable[[list[int]], None] | None = None,
) -> None:
    """Render ``rows`` under ``columns``, a mapping from each heading to its subtitle.

    ``on_select`` receives the id of the clicked row, and ``on_toggle`` the ids of all rows that are off.
    ``row_label`` precedes the id in a toggle's accessible name.
    """
    data = {
        "columns": list(columns.items()),
        "rows": [vars(row) | {"cells": list(map(vars, row.cells))} for row in rows],
        "height": height,
        "rowLabel": row_label,
        "selected": selected,
        "clickable": on_select is not None,
    }

    def make_handler(callback: Callable[[Any], None] | None, event: str, field: str) -> Callable[[], None]:
        def handle_event() -> None:
            payload = st.session_state[name].get(event)
            if callback and payload:
                callback(payload[field])

        return handle_event

    # Declared on every call, since a component is registered with one server, and this module can outlive it.
    table = st.components.v2.component(
        "rows", html='<div class="rows"></div>', js=_SCRIPT, isolate_styles=False
    )
    table(
        key=name,
        data=data,
        on_picked_change=make_handler(on_select, "picked", "id"),
        on_switched_change=make_handler(on_toggle, "switched", "off"),
    )
