import pytest

from tests.app.pages import get_page_text, open_page, wait_for_jobs
from tests.cohorts.tables import assert_matches_table, make_clean_table, read_source
from yatsurv_app.markdown import escape_markdown

TABLE = make_clean_table()


def open_with_upload(table, name="mine.csv"):
    app = open_page("cohort")
    app.file_uploader[0].set_value((name, table.to_csv(index=False).encode(), "text/csv"))
    return wait_for_jobs(app)


def find_widget(widgets, label):
    return next(element for element in widgets if element.label == label)


def select_uploaded_cohort(app):
    find_widget(app.button, "Use this cohort").click()
    return wait_for_jobs(app).session_state["session"].user_cohorts["own"]


def test_a_built_in_cohort_is_described_and_can_be_split():
    app = open_page("cohort")
    assert "500 patients, of whom 215 (43%) had the event" in get_page_text(app)
    assert "**los** is left out" in get_page_text(app)
    assert [frame.value.columns[0] for frame in app.dataframe] == ["Criterion", "Characteristic", "Covariate"]
    find_widget(app.selectbox, "Split by").select("sex")
    assert '"name":"female"' in wait_for_jobs(app).get("plotly_chart")[0].proto.spec


def test_an_upload_is_previewed_from_suggested_columns_and_then_used():
    app = open_with_upload(TABLE.assign(patient_id=TABLE.index + 100, copy=TABLE["days"]))
    assert [find_widget(app.selectbox, label).value for label in ("Time", "Event", "Patient id")] == [
        "days",
        "status",
        "patient_id",
    ]
    assert "60 patients" in get_page_text(app)
    assert "**copy** is left out" in get_page_text(app)
    assert app.session_state["session"].client.cohorts == {}
    cohort = select_uploaded_cohort(app)
    assert_matches_table(cohort, TABLE)
    assert cohort.X.index[0] == 100
    assert "500 patients" not in get_page_text(app)


def test_a_left_out_column_can_be_put_back_after_visiting_another_page():
    app = open_with_upload(TABLE.assign(copy=TABLE["days"], grade=TABLE.index % 3))
    find_widget(app.multiselect, "Read as a category").select("grade")
    select_uploaded_cohort(wait_for_jobs(app))
    wait_for_jobs(app.switch_page("views/validate.py"))
    wait_for_jobs(app.switch_page("views/cohort.py"))
    find_widget(app.multiselect, "Keep as it is").select("copy")
    assert select_uploaded_cohort(wait_for_jobs(app)).X.dtypes[["copy", "grade"]].tolist() == [
        float,
        "category",
    ]


def test_an_unclear_event_waits_for_a_choice():
    app = open_with_upload(TABLE.assign(status=TABLE.index % 3))
    assert "Choose which values of 'status' are the event" in get_page_text(app)
    assert not [button for button in app.button if button.label == "Use this cohort"]
    find_widget(app.multiselect, "Counts as the event").select("2")
    assert select_uploaded_cohort(wait_for_jobs(app)).event.sum() == 20
    assert "20 a competing one" in get_page_text(app)


def test_every_status_needs_a_meaning():
    app = open_with_upload(TABLE.assign(status=1 + TABLE.index % 3))
    find_widget(app.multiselect, "Counts as the event").select("2")
    find_widget(wait_for_jobs(app).multiselect, "Counts as censoring").select("1")
    assert "Put each of these values of 'status' in one of the lists: '3'" in get_page_text(
        wait_for_jobs(app)
    )
    assert not [button for button in app.button if button.label == "Use this cohort"]
    find_widget(app.multiselect, "Competes with the event").select("3")
    assert select_uploaded_cohort(wait_for_jobs(app)).causes == ("status 2", "status 3")
    assert "by Aalen-Johansen" in get_page_text(app)
    find_widget(app.multiselect, "Counts as censoring").unselect("1")
    find_widget(wait_for_jobs(app).multiselect, "Competes with the event").set_value(["1", "3"])
    assert select_uploaded_cohort(wait_for_jobs(app)).causes == ("status 2", "status 1", "status 3")


def test_a_ticked_column_is_asked_about_its_codes_and_an_unticked_one_is_not():
    with_code = TABLE["age"].mask(TABLE.index == 0, 999)
    app = open_with_upload(TABLE.assign(copy=TABLE["days"], age=with_code, iptw=1 + TABLE.index % 3))
    assert [radio.options[0] for radio in app.main.radio] == [
        "It is the sampling weight",
        "Read 999 as missing",
    ]
    next(box for box in app.checkbox if box.label.startswith("age")).uncheck()
    (radio,) = wait_for_jobs(app).main.radio
    radio.set_value("weight")
    cohort = select_uploaded_cohort(wait_for_jobs(app))
    assert list(cohort.X) == ["marker", "cost", "site"]
    assert cohort.outcome.design == ("case weights",)
    next(box for box in app.checkbox if box.label.startswith("**copy")).check()
    assert list(select_uploaded_cohort(wait_for_jobs(app)).kept_leaks) == ["copy"]


def test_a_design_is_named_in_the_form_or_given_as_an_answer():
    weight = 1 + TABLE.index % 4
    app = open_with_upload(
        TABLE.assign(sample_weight=weight, joined=TABLE.index % 2 / 4, ward=TABLE.index % 5)
    )
    for label, column in {"Time of entry": "joined", "Strata": "site", "Cluster": "ward"}.items():
        find_widget(app.selectbox, label).select(column)
    wait_for_jobs(app).main.radio[0].set_value("weight")
    outcome = select_uploaded_cohort(wait_for_jobs(app)).outcome
    assert outcome.design == ("delayed entry", "case weights", "strata", "clusters")
    characteristics = next(element.value for element in app.dataframe if "Characteristic" in element.value)
    assert (
        characteristics.set_index("Characteristic")["Event"]["Weighted share"]
        == f"{outcome.compute_mean(outcome.event):.1%}"
    )
    assert not [element for element in app.selectbox if "reference-site" in str(element.key)]


def test_a_read_error_is_shown_as_text_and_can_be_answered_in_the_form():
    name = "![x](y.png)"
    app = open_with_upload(TABLE.assign(**{name: TABLE["cost"].astype(object).mask(TABLE.index == 0, "<5")}))
    assert escape_markdown(name) in app.main.radio[0].label
    assert "--missing" not in get_page_text(app)
    find_widget(app.multiselect, "Leave out").select(name)
    assert_matches_table(select_uploaded_cohort(wait_for_jobs(app)), TABLE)


@pytest.mark.parametrize(
    "table", [TABLE.iloc[:4], TABLE[["days", "status", "site"]].assign(status=1)], ids=["tiny", "uncensored"]
)
def test_unusual_cohorts_get_a_page(table):
    app = open_page("cohort", uploaded_cohort=read_source(table))
    assert f"{len(table)} patients, of whom" in get_page_text(app)
    assert not app.error


def test_each_question_gets_a_choice():
    age = TABLE["age"].mask(TABLE.index == 0, 999).mask(TABLE.index == 1, -1)
    app = open_with_upload(TABLE.assign(age=age, sample_weight=1 + TABLE.index % 4, iptw=1 + TABLE.index % 3))
    assert "=" not in "".join(radio.label for radio in app.main.radio)
    assert not app.error
    for radio, answer in zip(app.main.radio, ("missing", "drop", "keep"), strict=True):
        assert not [button for button in app.button if button.label == "Use this cohort"]
        radio.set_value(answer)
    cohort = select_uploaded_cohort(wait_for_jobs(app))
    assert (cohort.X["age"].isna().sum(), list(cohort.excluded)) == (2, ["sample_weight"])


def test_follow_up_in_two_columns_is_suggested_as_a_pair():
    is_dead = TABLE["status"] == 1
    times = {
        "days_to_death": TABLE["days"].where(is_dead),
        "days_to_last_contact": TABLE["days"].mask(is_dead),
    }
    assert_matches_table(
        select_uploaded_cohort(open_with_upload(TABLE.drop(columns="days").assign(**times))), TABLE
    )


def test_another_encoding_keeps_the_choices_made_and_the_page_says_what_it_describes():
    app = open_with_upload(TABLE.assign(grade=TABLE.index % 3))
    find_widget(app.multiselect, "Leave out").select("grade")
    find_widget(wait_for_jobs(app).selectbox, "Encoding").select("cp1252")
    assert "What follows describes WHAS500" in get_page_text(wait_for_jobs(app))
    assert "grade" not in select_uploaded_cohort(app).X
    assert "What follows" not in get_page_text(app)
