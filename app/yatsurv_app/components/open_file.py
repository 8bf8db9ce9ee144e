"""The file of an upload form. Each tab has its own, which persists across reloads and pages."""

from functools import partial

import streamlit as st

from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import OpenFile, Session, get_session
from yatsurv_core.cohorts.io import FILE_EXTENSIONS


def render_file_uploader(key: str, label: str) -> OpenFile | None:
    """Render the uploader of the form ``key``, and return the file that this tab has open in it."""
    session = get_session()
    upload = st.file_uploader(
        label,
        type=list(FILE_EXTENSIONS),
        key=key,
        on_change=lambda: _replace_file(session, key, st.session_state[key]),
        help="CSV, TSV, Excel, Parquet, SAS, SPSS or Stata. It stays in memory, and only you can see it.",
    )
    if key not in session.open_files:
        _reopen_file(session, key)
    open_file = session.open_files.get(key)
    if open_file and upload is None:
        # The widget loses its file on a reload or a change of page.
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(escape_markdown(f"{open_file['file'].name} is open."), width="content")
            st.button(
                "Close the file",
                key=f"{key}-close",
                on_click=partial(_replace_file, session, key, None),
                type="tertiary",
                icon=":material/close:",
            )
    return open_file


def _replace_file(session: Session, key: str, upload: object | None) -> None:
    """Make ``upload`` this tab's file. Earlier files are dropped only if no other tab can be using them."""
    files = session.client.open_files.setdefault(key, [])
    if not session.has_other_tabs():
        files.clear()
        session.clear_parameters(f"file.{key}-")
    open_file = None if upload is None else {"file": upload}
    session.open_files[key] = open_file
    if open_file:
        files.append(open_file)


def _reopen_file(session: Session, key: str) -> None:
    """Give a new or reloaded tab the browser's file. No link names a file, so with several the user must choose."""
    files = list(session.client.open_files.get(key, ()))
    if len(files) == 1:
        session.open_files[key] = files[0]
    elif files:
        st.markdown("Your tabs have opened several files. Choose the one for this tab, or upload another.")
        with st.container(horizontal=True):
            for index, open_file in enumerate(files):
                st.button(
                    escape_markdown(f"{index + 1}. {open_file['file'].name}"),
                    key=f"{key}-reopen-{index}",
                    on_click=partial(session.open_files.update, {key: open_file}),
                )
