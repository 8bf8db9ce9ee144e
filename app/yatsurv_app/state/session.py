"""One browser tab's parameters, and the link that encodes them.

``url_parameters`` says what each parameter belongs to. A tab owns its view: its parameters, and which uploads it
shows. Edits are also written to the client's ``EditStore``, from which a tab loads them whenever it selects a model.
"""

import hmac
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field

import streamlit as st

from yatsurv_app.server import streamlit_internals
from yatsurv_app.state import model_registry
from yatsurv_app.state.clients import ClientState, OpenFile, register_session
from yatsurv_app.state.links import OPENED_COHORT, UPLOADED_COHORT, describe_invalid_parameter, parse_link
from yatsurv_app.state.model_entry import ModelEntry
from yatsurv_app.state.url_parameters import LINK_KINDS, get_kind, is_linkable
from yatsurv_core.cohorts import Cohort
from yatsurv_core.cohorts.datasets import COHORT_TITLES, DEFAULT_COHORT

SELECTED_PROTOTYPE = "model.prototype"
_TOKEN_BYTES = 6

type Scope = tuple[str | None, ...]
"""A parameter's kind, followed by the values that identify the cohort, model or patient that it belongs to."""


@dataclass(eq=False)
class Session:
    """One browser tab's parameters. Only those that differ from their defaults are stored.

    Attributes
    ----------
    client : ClientState
        The state shared with the browser's other tabs.
    parameters : dict
        The text of each parameter, by scope and name.
    warnings : list of str
        What was wrong with the link. They are cleared when the user next sets a parameter.
    open_files : dict
        This tab's file in each upload form, or None if it has closed the file.
    session_id : str
        Streamlit's id for the tab.
    """

    client: ClientState
    parameters: dict[Scope, dict[str, str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    open_files: dict[str, OpenFile | None] = field(default_factory=dict)
    session_id: str = ""
    _unvalidated_names: set[str] = field(default_factory=set)
    _saved_model: ModelEntry | None = None
    _selected_upload: tuple[str, str] | None = None

    @property
    def user_cohorts(self) -> dict[str, Cohort]:
        """The cohorts that are not built in, by their names in a link."""
        if model_registry.startup_config is None:
            return dict(self.client.cohorts)
        return {OPENED_COHORT: model_registry.startup_config.cohort, **self.client.cohorts}

    @property
    def cohort_titles(self) -> dict[str, str]:
        prefixes = {name: f"Yours ({number})" for number, name in enumerate(self.client.cohorts, start=1)}
        prefixes |= {OPENED_COHORT: "Opened", UPLOADED_COHORT: "Yours"}
        titles = {name: f"{prefixes[name]}: {cohort.name}" for name, cohort in self.user_cohorts.items()}
        return titles | COHORT_TITLES

    @property
    def saved_model(self) -> ModelEntry | None:
        """The model file that this tab has loaded."""
        return self._saved_model

    @saved_model.setter
    def saved_model(self, model: ModelEntry) -> None:
        if not self.has_other_tabs():
            self.client.models = {}
        self.client.models[model.name] = model
        if self._saved_model and self._saved_model.name != model.name:
            # If the replaced model stayed selected, its edits would be applied to the default model.
            for values in self.parameters.values():
                if values.get("yat") == self._saved_model.name:
                    del values["yat"]
        self._saved_model = model

    @property
    def default_cohort(self) -> str:
        return OPENED_COHORT if model_registry.startup_config else DEFAULT_COHORT

    @property
    def cohort(self) -> str:
        return self.get_parameter("cohort") or self.default_cohort

    @property
    def as_published(self) -> bool:
        return self.get_parameter("published") == "1"

    @property
    def split(self) -> int:
        return int(self.get_parameter("split") or 0)

    @property
    def locality(self) -> float:
        return float(self.get_parameter("locality") or 0)

    def get_scope(self, name: str) -> Scope:
        """Return the current scope of the parameter ``name``."""
        kind = get_kind(name)
        if kind in ("view", "file"):
            return (kind,)
        user_cohort = self.user_cohorts.get(self.cohort)
        cohort_key = self.cohort if user_cohort is None else user_cohort.digest
        if kind == "cohort":
            return kind, cohort_key
        if kind == "patient" and self.get_parameter("patient"):
            return kind, cohort_key, self.get_parameter("patient")
        # The patient who is shown by default depends on the model too.
        model_scope = (kind, cohort_key, *self._get_model_key())
        return model_scope if kind == "edits" else (*model_scope, self.get_parameter("cause"))

    def _get_model_key(self) -> tuple[str | None, ...]:
        """Return the parameters that identify the selected Yat model, and none that has no effect on it."""
        published = None if self.cohort in self.user_cohorts else self.get_parameter("published")
        split = self.get_parameter("split")
        if user_model := self.get_parameter("yat"):
            return published, split, user_model
        if published:
            return published, split
        return published, split, self.get_parameter("locality"), self.get_parameter("twin")

    def get_parameter(self, name: str, scope: Scope | None = None) -> str | None:
        """Return the text of the parameter ``name`` in ``scope``, by default its current scope; or None."""
        return self._get_values(scope or self.get_scope(name)).get(name)

    def list_parameters(self, prefix: str) -> list[str]:
        """Return the names of the parameters that are set and start with ``prefix``."""
        return [name for name in self._get_values(self.get_scope(prefix)) if name.startswith(prefix)]

    def parse_parameter[Value](self, name: str, parse: Callable[[str], Value], default: Value) -> Value:
        """Return the parsed parameter, or ``default`` if it is unset or ``parse`` raises ValueError or LookupError.

        An invalid value from a link is removed with a warning. Any other is retained, since it may be valid again.
        """
        assert is_linkable(name) or get_kind(name) == "file", (
            f"Add {name} to url_parameters._PATTERNS_BY_KIND."
        )
        text = self.get_parameter(name)
        try:
            value = default if text is None else parse(text)
        except ValueError, LookupError:
            self._reject_parameter(name)
            return default
        self._unvalidated_names.discard(name)
        return value

    def parse_option[Value](self, name: str, options: Iterable[Value], default: Value) -> Value:
        """Return the item of ``options`` whose text is the parameter's value. See ``parse_parameter``."""
        options_by_text = {str(option): option for option in options}
        return self.parse_parameter(name, lambda text: options_by_text[text], default)

    def reject_unknown_parameters(self, prefix: str, suffixes: Container[str]) -> None:
        """Reject each of the link's parameters whose name is ``prefix`` followed by none of ``suffixes``."""
        for name in self.list_parameters(prefix):
            if name.removeprefix(prefix) not in suffixes:
                self._reject_parameter(name)

    def _reject_parameter(self, name: str) -> None:
        """If the invalid parameter ``name`` came from a link, remove it with a warning and rerun the script."""
        # Stored edits may have come from a link that no page has validated.
        if name in self._unvalidated_names or get_kind(name) == "edits":
            self._unvalidated_names.discard(name)
            text = self._get_values(self.get_scope(name)).pop(name)
            self.warnings.append(describe_invalid_parameter(name, text))
            st.rerun()

    def set_parameters(self, changes: Mapping[str, str | None], scope: Scope | None = None) -> None:
        """Apply ``changes`` as one entry of the browser's history. None resets a parameter to its default.

        A click can reach one model's controls while the next is loading, so a control passes its own ``scope``.
        That applies to the parameters of its kind.
        """
        self._store_view()
        for name, text in changes.items():
            kind = get_kind(name)
            target_scope = scope if scope and scope[0] == kind else self.get_scope(name)
            copies = [self._get_values(target_scope)]
            if kind == "edits":
                old_text = self.get_parameter(name, target_scope)
                self.client.edit_store.replace_history(target_scope, name, old_text or "", text or "")
            elif kind != "file":
                copies.append(self.client.parameters.setdefault(target_scope, {}))
            for values in copies:
                values.pop(name, None)
                if text is not None:
                    values[name] = text
        self._unload_other_edits()
        self.warnings = []
        self.write_link()

    def clear_parameters(self, prefix: str) -> None:
        """Reset the parameters whose names start with ``prefix``."""
        self.set_parameters(dict.fromkeys(self.list_parameters(prefix)))

    def restore_edits(self, name: str, history: str, scope: Scope) -> None:
        """Switch to another stored ``history``. The one that it replaces stays in the store."""
        self._store_view()
        self._get_values(scope)[name] = history
        self.set_parameters({name: history, SELECTED_PROTOTYPE: None}, scope)

    def _store_view(self) -> None:
        """Copy the current link's parameters to the client. Navigating with Back or Forward stores nothing."""
        for scope in self._iterate_link_scopes():
            if scope[0] == "edits":
                for name, history in self._get_values(scope).items():
                    self.client.edit_store.retain_history(scope, name, history)
            else:
                self.client.parameters.setdefault(scope, {}).update(self._get_values(scope))

    def _unload_other_edits(self) -> None:
        """Drop this tab's copy of the edits of unselected models, so that selecting one loads its stored edits."""
        selected_scope = self.get_scope("edits")
        self.parameters = {
            scope: values
            for scope, values in self.parameters.items()
            if scope[0] != "edits" or scope == selected_scope
        }

    def has_other_tabs(self) -> bool:
        """Return whether this browser has the dashboard open in another tab."""
        other_session_ids = self.client.session_ids - {self.session_id}
        return any(map(streamlit_internals.is_session_active, other_session_ids))

    def select_uploaded_cohort(self, cohort: Cohort) -> None:
        """Select an uploaded cohort. It replaces earlier uploads only if no other tab can be using them."""
        if not self.has_other_tabs():
            self.client.drop_cohorts()
        upload_count = len(self.client.cohorts)
        name = f"{UPLOADED_COHORT}-{upload_count + 1}" if upload_count else UPLOADED_COHORT
        self.client.cohorts = self.client.cohorts | {name: cohort}
        self._selected_upload = (name, cohort.digest)
        self.set_parameters({"cohort": name})

    def check_upload(self) -> None:
        """Deselect the upload, with a warning, if another tab replaced it while this one was disconnected."""
        if self._selected_upload and self._selected_upload[0] == self.cohort:
            cohort = self.client.cohorts.get(self.cohort)
            if cohort is None or cohort.digest != self._selected_upload[1]:
                del self._get_values(("view",))["cohort"]
                self.warnings.append(
                    "Another tab replaced this tab's upload while it was disconnected. Load it again on the Cohort "
                    f"page. This is {self.cohort_titles[self.default_cohort]} instead."
                )
        cohort = self.client.cohorts.get(self.cohort)
        self._selected_upload = None if cohort is None else (self.cohort, cohort.digest)

    def load_client_state(self) -> None:
        """Give a new or reloaded tab the stored edits if its link has none, and the saved model that it names."""
        scope = self.get_scope("edits")
        if not self.parameters[scope]:
            del self.parameters[scope]
        models = self.client.models.copy()
        linked_models = [models[text] for text in self._collect_link_parameters().values() if text in models]
        self._saved_model = next(iter([*linked_models, *reversed(models.values())]), None)

    def make_link(self) -> dict[str, str]:
        """Return the query parameters of this view. A browser's history is on disk, so a user's cohort gets a token."""
        parameters = self._collect_link_parameters()
        if self.cohort in COHORT_TITLES or parameters.keys() <= {"cohort"}:
            return parameters
        message = repr(sorted(parameters.items())).encode()
        token = hmac.digest(self.client.secret, message, "sha256")[:_TOKEN_BYTES].hex()
        self.client.private_links[token] = parameters
        return {"cohort": self.cohort, "private": token}

    def write_link(self) -> None:
        """Write ``make_link`` to the browser's URL."""
        query = self.make_link()
        if query != st.query_params.to_dict():
            st.query_params.from_dict(query)

    def open_link(self, query: Mapping[str, str]) -> None:
        """Replace the view with the one that ``query`` encodes, with a warning for each invalid parameter."""
        link = parse_link(query, self.cohort_titles, self.default_cohort, self.client.private_links)
        self.warnings = link.warnings
        self._unvalidated_names = set(link.parameters)
        for scope in self._iterate_link_scopes():
            self.parameters[scope] = {
                name: text for name, text in link.parameters.items() if get_kind(name) == scope[0]
            }
        self._unload_other_edits()
        self._selected_upload = None

    def _iterate_link_scopes(self) -> Iterable[Scope]:
        """Yield the current scope of each kind. It is lazy, since a scope depends on the values in earlier ones."""
        for kind in LINK_KINDS:
            yield self.get_scope(f"{kind}.")

    def _collect_link_parameters(self) -> dict[str, str]:
        parameters: dict[str, str] = {}
        for scope in self._iterate_link_scopes():
            parameters |= self._get_values(scope)
        return parameters

    def _get_values(self, scope: Scope) -> dict[str, str]:
        if scope == ("file",):
            return self.client.file_parameters
        if scope not in self.parameters:
            is_edits = scope[0] == "edits"
            self.parameters[scope] = self.client.edit_store.get_latest_histories(scope) if is_edits else {}
        return self.parameters[scope]


def get_session() -> Session:
    """Return the session of the tab that is being rendered."""
    return st.session_state.session


def begin_run() -> Session:
    """Return the tab's session, which is created on the first run. Only that, Back and Forward read the link."""
    is_new = "session" not in st.session_state
    if is_new:
        session_id = streamlit_internals.get_session_id()
        # A browser without the cookie shares nothing between its tabs.
        client = register_session(streamlit_internals.get_browser_secret() or object(), session_id)
        parameters = {scope: dict(values) for scope, values in client.parameters.copy().items()}
        st.session_state.session = Session(client, parameters, session_id=session_id)
    session = get_session()
    if is_new or streamlit_internals.is_history_navigation():
        session.open_link(st.query_params.to_dict())
    if is_new:
        session.load_client_state()
    session.check_upload()
    session.write_link()
    return session
