"""Widgets whose values are session parameters, and so persist across tabs, pages, reloads and browser history.

Each function takes the ``name`` of its parameter (see ``state.url_parameters``) and returns the current value.
``options`` are passed to the Streamlit widget.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any
from urllib.parse import unquote

import streamlit as st

from yatsurv_app.markdown import escape_markdown
from yatsurv_app.server import DeltaGenerator, ExpanderContainer
from yatsurv_app.state import get_session

_FIRST_CHOICE: Any = object()


def bind_parameter[Value](
    name: str,
    default: Value,
    parse: Callable[[str], Value],
    serialize: Callable[[Any], str],
    *,
    key: str = "",
    reset_prefix: str = "",
) -> tuple[Value, dict[str, Any]]:
    """Return the value of the parameter ``name``, and the keyword arguments that bind a widget to it.

    ``parse`` and ``serialize`` convert between the value and its text. A second widget for the same parameter needs
    a distinct ``key``. A change clears the parameters whose names start with ``reset_prefix``.
    """
    session = get_session()
    scope = session.get_scope(name)
    value = session.parse_parameter(name, parse, default)
    key = key or name
    if len(scope) > 1:
        key += f"@{zlib.crc32(repr(scope).encode()):x}"
    # Set on every run: a browser that was slow to render the widget would otherwise send back its default.
    st.session_state[key] = value

    def store_value() -> None:
        text = serialize(st.session_state[key])
        cleared = dict.fromkeys(session.list_parameters(reset_prefix) if reset_prefix else ())
        session.set_parameters({**cleared, name: None if text == serialize(default) else text}, scope)

    return value, {"key": key, "on_change": store_value}


def render_select[Value](
    name: str,
    label: str,
    choices: Iterable[Value],
    default: Any = _FIRST_CHOICE,
    *,
    widget: Any = None,
    reset_prefix: str = "",
    **options: Any,
) -> Value:
    """Render a selection of one of ``choices``, which may be a mapping from values to labels.

    The first is selected unless there is a ``default``. With ``default=None`` the selection may be empty.
    """
    choices_by_text = {format_parameter(choice): choice for choice in choices}
    if default is _FIRST_CHOICE:
        default = next(iter(choices_by_text.values()))
    values_by_text: dict[str, Any] = {"": None} if default is None else {}
    values_by_text |= choices_by_text

    def parse_choice(text: str) -> Any:
        if options.get("accept_new_options"):
            return text or None
        return values_by_text[text]

    value, binding = bind_parameter(name, default, parse_choice, format_parameter, reset_prefix=reset_prefix)
    if widget is None:
        widget = partial(st.selectbox, index=None) if default is None else st.selectbox
    widget(label, list(choices_by_text.values()), **_add_format_func(choices, options), **binding)
    return value


def render_segments[Value](name: str, label: str, choices: Iterable[Value], **options: Any) -> Value:
    """Render a required selection of one of a few ``choices``, as buttons."""
    return render_select(name, label, choices, widget=st.segmented_control, required=True, **options)


def render_multiselect[Value](
    name: str, label: str, choices: Iterable[Value], default: Iterable[Value] = (), **options: Any
) -> list[Value]:
    """Render a selection of any of ``choices``, and return them in the order of selection.

    With ``accept_new_options=True``, the user may also type values.
    """
    choices_by_text = {format_parameter(choice): choice for choice in choices}

    def parse_values(text: str) -> list[Any]:
        items = dict.fromkeys(map(unquote, filter(None, text.split(","))))
        if len(items) > options.get("max_selections", math.inf):
            raise ValueError(f"{name}={text!r} has more than {options['max_selections']} values.")
        if options.get("accept_new_options"):
            return [choices_by_text.get(item, item) for item in items]
        return [choices_by_text[item] for item in items]

    def serialize_values(values: list[Value]) -> str:
        return ",".join(format_parameter(value).replace("%", "%25").replace(",", "%2C") for value in values)

    values, binding = bind_parameter(name, list(default), parse_values, serialize_values)
    widget = options.pop("widget", st.multiselect)
    widget(label, list(choices_by_text.values()), **_add_format_func(choices, options), **binding)
    return values


def render_pills[Value](
    name: str, label: str, choices: Mapping[Value, str], default: Iterable[Value]
) -> list[Value]:
    """Render a selection of any of ``choices`` as buttons, and return them in the order of ``choices``."""
    labels = {choice: escape_markdown(text) for choice, text in choices.items()}
    selected = render_multiselect(name, label, labels, default, widget=st.pills, selection_mode="multi")
    return [choice for choice in choices if choice in selected]


def render_number_input(
    name: str, label: str, default: float | None, *, optional: bool = False, **options: Any
) -> Any:
    """Render a number input. If it is empty, return None when it is ``optional``, and otherwise ``default``.

    The widget has no bounds, because the browser would display a rejected value while the page used the previous one.
    """

    def parse_number(text: str) -> float | None:
        if text:
            return _parse_finite_float(text)
        return None if optional else default

    value, binding = bind_parameter(name, default, parse_number, format_parameter)
    options = {"step": 1.0, "format": "%g", **options}
    st.number_input(label, value=None, **options, **binding)
    return value


def render_slider(
    name: str, label: str, default: Any, minimum: Any, maximum: Any, step: Any, **options: Any
) -> Any:
    """Render a slider whose values have the type of ``minimum``."""

    def parse_number(text: str) -> Any:
        number = type(minimum)(text)
        if not minimum <= number <= maximum:
            raise ValueError(f"{name}={text!r} is outside the range {minimum} to {maximum}.")
        return number

    value, binding = bind_parameter(name, default, parse_number, format_parameter)
    st.slider(label, minimum, maximum, step=step, **options, **binding)
    return value


def render_text_input(name: str, label: str, default: str = "", **options: Any) -> str:
    value, binding = bind_parameter(name, default, str, str)
    st.text_input(label, **options, **binding)
    return value


def render_toggle(
    name: str, label: str, default: bool = False, *, widget: Any = None, **options: Any
) -> bool:
    value, binding = _bind_flag(name, default)
    (widget or st.toggle)(label, **options, **binding)
    return value


def render_tabs(name: str, labels: Iterable[str]) -> tuple[str, DeltaGenerator]:
    """Render tabs, and return the label and the container of the open one. Links hold the label."""
    labels_by_text = {label: label for label in labels}
    all_labels = list(labels_by_text)
    label, binding = bind_parameter(name, all_labels[0], labels_by_text.__getitem__, str)
    tabs = st.tabs(all_labels, **binding)
    return label, tabs[all_labels.index(label)]


def render_expander(name: str, label: str, default: bool = False) -> ExpanderContainer:
    _, binding = _bind_flag(name, default)
    return st.expander(label, **binding)


def render_lazy_expander(name: str, label: str, render: Callable[..., None], *arguments: Any) -> None:
    """Render an expander, and call ``render(*arguments)`` inside it only while it is open."""
    expander = render_expander(name, label)
    if expander.open:
        with expander:
            render(*arguments)


def render_row(**options: Any) -> DeltaGenerator:
    """Render a horizontal container for controls, which wrap on a narrow screen."""
    return st.container(horizontal=True, vertical_alignment="bottom", **options)


def format_parameter(value: object) -> str:
    """Return the text that represents ``value`` in a URL."""
    if value is None:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _bind_flag(name: str, default: bool) -> tuple[bool, dict[str, Any]]:
    return bind_parameter(name, default, {"0": False, "1": True}.__getitem__, lambda flag: str(int(flag)))


def _parse_finite_float(text: str) -> float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a finite number.")
    return value


def _add_format_func(choices: Iterable[Any], options: dict[str, Any]) -> dict[str, Any]:
    if isinstance(choices, Mapping):
        return {"format_func": choices.__getitem__} | options
    return options
