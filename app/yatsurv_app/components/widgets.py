"""Headings, charts, tables and download buttons that all pages use."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from yatsurv_app.markdown import escape_markdown
from yatsurv_core.plots.subplots import wrap_subplots
from yatsurv_core.plots.theme import CONFIG
from yatsurv_core.tables import stack_frames, to_csv

type DownloadData = pd.DataFrame | Callable[[], pd.DataFrame]
type DownloadContext = Mapping[str, object] | None

# A laptop screen fits four panels of a figure, and a narrower panel clips its title.
_MAX_PANEL_COLUMNS = 4
_MIN_PANEL_WIDTH = 215
# File systems allow 255 bytes, and a character may take two.
_MAX_FILE_NAME_LENGTH = 120
# In pixels. The maximum leaves the next column visible on a phone.
_CHARACTER_WIDTH = 6
_CELL_PADDING = 20
_MAX_COLUMN_WIDTH = 300
# Any column fits this many characters.
_MAX_UNCLIPPED_LENGTH = 12
_PANEL_COLUMNS_SCRIPT = f"""export default ({{ data, setStateValue }}) => {{
  let reportedColumns = data.columns;
  const observer = new ResizeObserver(([{{ contentRect }}]) => {{
    const columns = Math.max(1, Math.min({_MAX_PANEL_COLUMNS}, Math.floor(contentRect.width / {_MIN_PANEL_WIDTH})));
    if (columns === reportedColumns) return;
    reportedColumns = columns;
    setStateValue("columns", columns);
  }});
  observer.observe(document.querySelector('[data-testid="stMainBlockContainer"]'));
  return () => observer.disconnect();
}}"""


def render_page_link(page: str, label: str, **options: Any) -> None:
    """Render a link to ``page`` that preserves the URL parameters."""
    st.page_link(f"views/{page}.py", label=label, query_params=st.query_params.to_dict(), **options)


def render_page_title(title: str, question: str) -> None:
    st.title(title, anchor=False)
    st.caption(question)


def render_headline(sentence: str) -> None:
    """Render the computed ``sentence`` that opens a page, with Markdown escaped."""
    st.markdown(f"#### {escape_markdown(sentence)}", anchors=False)


def render_caption(*paragraphs: object) -> None:
    """Render each non-empty paragraph as a caption, with Markdown escaped."""
    for paragraph in filter(None, paragraphs):
        st.caption(escape_markdown(paragraph))


def render_section(title: str, description: str = "") -> None:
    """Render a heading and a caption on how to read the section, with Markdown escaped."""
    st.subheader(escape_markdown(title), anchor=False)
    render_caption(description)


def render_chart(
    figure: go.Figure,
    data: DownloadData,
    name: str,
    *,
    context: DownloadContext = None,
    on_click: Callable[[int, int], None] | None = None,
) -> None:
    """Render ``figure`` above a download of ``data``. ``name`` is the element's key and the file name.

    If ``data`` is a function, it is called only on download. ``context`` adds constant columns, such as the model
    or the metric. ``on_click`` receives the clicked point's trace index and its integer ``customdata``.
    """

    def handle_selection() -> None:
        points = st.session_state[name].selection.points
        if on_click and points:
            on_click(points[-1]["curve_number"], int(np.ravel(points[-1]["customdata"])[0]))

    if figure.layout.meta:
        wrap_subplots(figure, _measure_panel_columns(f"room-for-{name}"))
    image_options = {"format": "svg", "filename": _make_image_name(name, context)}
    st.plotly_chart(
        figure,
        key=name,
        config=CONFIG | {"toImageButtonOptions": image_options},
        on_select=handle_selection if on_click else "ignore",
        selection_mode="points",
    )
    render_download_csv(data, name, context=context)


def _make_image_name(name: str, context: DownloadContext) -> str:
    """Return a file name that includes the download context, since an image has no columns to hold it."""
    text = " ".join(f"{key} {value}" for key, value in _merge_download_context(context).items())
    return "-".join([name, *re.findall(r"[\w.]+", text)])[:_MAX_FILE_NAME_LENGTH]


def _measure_panel_columns(key: str) -> int:
    """Return how many panels fit side by side. The browser measures this, and reruns the page if it differs."""
    state = st.session_state
    column_count = state.get(key, {}).get("columns") or state.get("panel-columns", _MAX_PANEL_COLUMNS)
    state["panel-columns"] = column_count
    component = st.components.v2.component("panel_columns", js=_PANEL_COLUMNS_SCRIPT)
    component(key=key, data={"columns": column_count}, on_columns_change=lambda: None)
    return column_count


def render_table(
    frame: pd.DataFrame,
    name: str,
    *,
    data: DownloadData | None = None,
    context: DownloadContext = None,
    decimals: int | None = None,
    **options: Any,
) -> None:
    """Render ``frame`` above a download of ``data``, which defaults to ``frame``. An unnamed index is hidden."""
    displayed = _deduplicate_column_names(frame)
    columns = _fit_text_column_widths(displayed)
    if decimals is not None:
        number_column = st.column_config.NumberColumn(format=f"%.{decimals}f")
        columns |= dict.fromkeys(displayed.select_dtypes(float), number_column)
    for column, config in options.get("column_config", {}).items():
        # A string sets only the label, and preserves the width or format set above.
        is_label = isinstance(config, str) and column in columns
        columns[column] = columns[column] | {"label": config} if is_label else config
    options["column_config"] = columns
    st.dataframe(displayed, key=name, hide_index=not any(frame.index.names), placeholder="–", **options)
    render_download_csv(frame if data is None else data, name, context=context)


def make_number_column(label: str, number_format: str = "%.3f") -> Any:
    """Return the configuration of a numeric column, for the ``column_config`` of ``render_table``."""
    return st.column_config.NumberColumn(label, format=number_format)


def stack_by_model(
    results: Mapping[Any, Any], to_frame: Callable[[Any], pd.DataFrame] | None = None
) -> pd.DataFrame:
    """Concatenate ``to_frame(result)``, by default ``result.to_frame()``, with the model label as the first column."""
    frames = {
        str(label): to_frame(result) if to_frame else result.to_frame() for label, result in results.items()
    }
    return stack_frames(frames, "model").reset_index(allow_duplicates=True)


def _fit_text_column_widths(frame: pd.DataFrame) -> dict[str, Any]:
    """Return widths for leading text columns. Streamlit fits the typical cell, which clips a single long one."""
    widths = {}
    for name, cells in frame.iloc[:200, :2].select_dtypes([object, "string"]).items():
        lengths = cells.astype(str).str.len()
        if lengths.max() > max(_MAX_UNCLIPPED_LENGTH, 1.5 * lengths.mean()):
            width = min(_CELL_PADDING + _CHARACTER_WIDTH * int(lengths.max()), _MAX_COLUMN_WIDTH)
            widths[str(name)] = st.column_config.Column(width=width)
    return widths


def _deduplicate_column_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Append a number to repeated column names, since a user's column may collide with a computed one."""
    names = pd.Series([*map(str, frame.index.names), *map(str, frame.columns)])
    repeat_counts = names.groupby(names).cumcount()
    if not repeat_counts.any():
        return frame
    unique_names = [
        f"{name} ({count + 1})" if count else name for name, count in zip(names, repeat_counts, strict=True)
    ]
    return frame.set_axis(unique_names[frame.index.nlevels :], axis=1)


def render_download_button(
    label: str, make_content: Callable[[], Any], file_name: str, key: str, icon: str, **options: Any
) -> None:
    """Render a download button that calls ``make_content`` when it is clicked."""
    st.download_button(
        label,
        make_content,
        file_name,
        key=f"{key}-download",
        on_click="ignore",
        icon=f":material/{icon}:",
        **options,
    )


def set_download_context(context: Mapping[str, object]) -> None:
    """Set the columns that every later download on this page includes, such as the cohort and the split."""
    st.session_state["download-context"] = dict(context)


def _merge_download_context(context: DownloadContext) -> dict[str, object]:
    """Return the page's download context, overridden and extended by ``context``."""
    return st.session_state.get("download-context", {}) | dict(context or {})


def render_download_csv(data: DownloadData, name: str, *, context: DownloadContext = None) -> None:
    """Render a button for ``data`` as CSV, with a constant column for each item of the page's and this ``context``."""
    constants = _merge_download_context(context)

    def make_csv() -> str:
        frame = data() if callable(data) else data
        return to_csv(pd.concat([frame, pd.DataFrame(constants, frame.index)], axis=1))

    render_download_button(
        "Data", make_csv, f"{name}.csv", name, "download", mime="text/csv", type="tertiary", size="small"
    )
