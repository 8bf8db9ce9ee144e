from hypothesis import given, settings
from hypothesis import strategies as st

from yatsurv_app.state.edit_store import EditStore
from yatsurv_core import Edit
from yatsurv_core.models.yat.edits import edits_from_text, edits_to_text

EDITS = st.builds(Edit.delete, st.integers(0, 3), reason=st.sampled_from(["a", "b, c"]))


def make_store(history):
    store = EditStore()
    store.replace_history("model", "edits", "", history)
    return store


def test_an_earlier_state_does_not_replace_the_stored_history():
    store = make_store("d:1:why,d:2")
    store.retain_history("model", "edits", "d:1")
    assert store.get_latest_histories("model") == {"edits": "d:1:why,d:2"}


def test_an_undo_leaves_no_alternative():
    store = make_store("d:1,d:2")
    store.replace_history("model", "edits", "d:1,d:2", "d:1")
    assert store.find_alternatives("model", "edits", "d:1") == []


def test_a_view_without_a_reason_is_offered_the_history_that_has_it():
    assert make_store("d:1:why").find_alternatives("model", "edits", "d:1") == ["d:1:why"]


def test_an_unparsable_history_is_not_offered():
    assert make_store("x:1").find_alternatives("model", "edits", "") == []


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.lists(EDITS, min_size=1, max_size=3), max_size=5))
def test_no_sequence_of_links_loses_an_edit(histories):
    store = EditStore()
    for history in histories:
        store.retain_history("model", "edits", edits_to_text(history))
    stored_edits = {
        edit for text in store.find_alternatives("model", "edits", "") for edit in edits_from_text(text)
    }
    assert stored_edits == {edit for history in histories for edit in history}
