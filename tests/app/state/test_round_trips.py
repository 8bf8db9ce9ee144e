"""A link reproduces a tab's parameters, and an edit string reproduces its edits."""

from urllib.parse import parse_qsl, urlencode

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import simulate
from yatsurv_app.state import edits
from yatsurv_app.state.clients import ClientState
from yatsurv_app.state.links import UPLOADED_COHORT
from yatsurv_app.state.session import Session
from yatsurv_core import Cohort, Edit
from yatsurv_core.cohorts.datasets.registry import COHORT_TITLES, DEFAULT_COHORT
from yatsurv_core.models.yat.edits import edits_from_text, edits_to_text

SEEDED = settings(derandomize=True, max_examples=100, deadline=None)
UPLOAD = Cohort("mine", *simulate(40)[:2])

# The separators of edit strings and of URLs are drawn as often as all other characters together.
TEXTS = st.text(st.sampled_from(",:%&=+#?/ ") | st.characters(codec="utf-8"), max_size=12)
FACTORS = st.floats(0.001, 1000)
PROTOTYPES = st.integers(0, 99)
EDITS = st.one_of(
    st.builds(Edit.delete, PROTOTYPES, reason=TEXTS),
    st.builds(Edit.scale, PROTOTYPES, FACTORS, reason=TEXTS),
    st.builds(Edit.add, TEXTS, FACTORS, reach=st.floats(0, 0.5), reason=TEXTS),
)
HISTORIES = st.lists(EDITS, max_size=5).map(tuple)
# In the order in which the sidebar and a page set them, since each one's scope depends on those before it.
PARAMETER_VALUES = {
    "published": st.just("1"),
    "split": st.sampled_from("12345"),
    "locality": st.sampled_from(["0.25", "1"]),
    "view.metric": TEXTS,
    "twin": st.sampled_from(["cox", "forest"]),
    "cause": st.sampled_from("23"),
    "patient": TEXTS,
    "cohort.horizon": TEXTS,
    "edits": HISTORIES.map(edits_to_text).filter(bool),
    "model.prototype": PROTOTYPES.map(str),
    "patient.age": TEXTS,
}
PARAMETERS = st.fixed_dictionaries({}, optional=PARAMETER_VALUES)


def make_session(client, cohort, parameters):
    session = Session(client)
    session.set_parameters({"cohort": None if cohort == DEFAULT_COHORT else cohort})
    session.set_parameters({name: parameters.get(name) for name in PARAMETER_VALUES})
    return session


def open_in_new_tab(query, client):
    """Return a session opened on ``query``, after that has been encoded as a URL and decoded."""
    session = Session(client)
    session.open_link(dict(parse_qsl(urlencode(query), keep_blank_values=True)))
    return session


def get_parameters(session):
    values = {name: session.get_parameter(name) for name in PARAMETER_VALUES}
    return {name: text for name, text in values.items() if text is not None}


@SEEDED
@given(HISTORIES)
def test_an_edit_string_reproduces_its_edits(history):
    assert edits_from_text(edits_to_text(history)) == history


@SEEDED
@given(HISTORIES, st.integers(1, 3))
def test_a_link_reproduces_the_edits_of_each_cause(history, cause):
    session = Session(ClientState())
    edits.store_history(session, cause, history, session.get_scope("edits"))
    reopened = open_in_new_tab(session.make_link(), ClientState())
    assert edits.read_history(reopened, cause) == history


@SEEDED
@given(st.sampled_from(list(COHORT_TITLES)), PARAMETERS)
def test_a_link_to_a_builtin_cohort_reproduces_the_view_in_another_browser(cohort, parameters):
    query = make_session(ClientState(), cohort, parameters).make_link()
    reopened = open_in_new_tab(query, ClientState())
    assert reopened.warnings == []
    assert reopened.cohort == cohort
    assert get_parameters(reopened) == parameters
    assert reopened.make_link() == query


@SEEDED
@given(PARAMETERS)
def test_a_link_to_an_upload_holds_no_value_and_works_only_in_its_browser(parameters):
    client = ClientState({UPLOADED_COHORT: UPLOAD})
    query = make_session(client, UPLOADED_COHORT, parameters).make_link()
    assert query.keys() <= {"cohort", "private"}
    assert get_parameters(open_in_new_tab(query, client)) == parameters
    assert get_parameters(open_in_new_tab(query, ClientState({UPLOADED_COHORT: UPLOAD}))) == {}
