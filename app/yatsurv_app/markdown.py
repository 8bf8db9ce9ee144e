"""Escaping of user-supplied text for Streamlit's Markdown."""

import re

# Streamlit finds links, emoji and icons after Markdown has removed backslashes, so a word joiner must split them.
_AUTOLINK_BOUNDARY = re.compile(r"(?<=[:@])(?=\S)|(?<=www)(?=\.)", re.IGNORECASE)
# Escape no more than Markdown needs: a screen reader is given a widget's label verbatim, including backslashes.
_MARKUP = re.compile(r"[][\\`*_<>#~$|&]|^[-+=]|(?<=\d)[.)](?= )")


def escape_markdown(value: object) -> str:
    """Return ``value`` as literal text wherever Streamlit reads Markdown: labels, captions, alerts, radios and pills.

    Selectbox options and ``st.dataframe`` cells are plain text already.
    """
    text = " ".join(str(value).split())
    return _MARKUP.sub(r"\\\g<0>", _AUTOLINK_BOUNDARY.sub("\u2060", text))
