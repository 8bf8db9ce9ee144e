from tests.app.pages import get_page_text, open_page, set_control


def test_choosing_another_event_of_interest_changes_what_a_page_counts():
    app = open_page("cohort", cohort="flchain-causes")
    assert "673 events" in get_page_text(app)
    text = get_page_text(set_control(app, "cause", 2))
    assert "cancer death, against circulatory death" in text
    assert "673 events" not in text
