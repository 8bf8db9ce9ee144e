import pytest

from tests.app.pages import find_control, get_page_text, open_page, open_tab, set_control, wait_for_jobs
from tests.support import simulate
from yatsurv_app.components import controls
from yatsurv_app.dashboard import PAGES
from yatsurv_core import Cohort, YatSurvival, hazard_ratios, load_cohort, run_trial

WIDGET_KINDS = (
    "selectbox multiselect pills segmented_control slider select_slider "
    "number_input text_input toggle checkbox"
)
TABS = {
    "calibration": ["Subgroups"],
    "shift": ["Probes", "Push the cohort"],
    "explain": ["Importance", "Profiles", "Pairs", "SurvSHAP(t)", "Performance", "Residuals"],
}
TYPED_VALUES = {"view.sizes": "3", "cohort.threshold": 0.3}


def list_widgets(app):
    return [(kind, widget) for kind in WIDGET_KINDS.split() for widget in getattr(app.main, kind)]


def get_widget_values(app):
    return {widget.key: widget.value for _, widget in list_widgets(app)}


def get_parameter_name(widget):
    return widget.key.partition("@")[0]


def make_different_value(kind, widget, options_by_name):
    name = get_parameter_name(widget)
    if name in TYPED_VALUES:
        return TYPED_VALUES[name]
    if kind in ("toggle", "checkbox"):
        return not widget.value
    if kind == "number_input":
        return 0.5 * (widget.value or 1)
    if kind == "slider":
        return type(widget.value)(widget.min if widget.value != widget.min else widget.max)
    if kind in ("pills", "multiselect"):
        return widget.value[: min(1, len(widget.value) - 1)] if widget.value else options_by_name[name][:1]
    return next(option for option in options_by_name[name] if option != widget.value)


@pytest.fixture
def options_by_name(monkeypatch):
    """Record each control's options as it is rendered, since AppTest knows an option only by its label."""
    recorded_options = {}

    def wrap_control(render_control):
        def record_and_render(name, label, choices, *arguments, **options):
            recorded_options[name] = list(choices)
            return render_control(name, label, choices, *arguments, **options)

        return record_and_render

    for name in ("render_select", "render_multiselect"):
        monkeypatch.setattr(controls, name, wrap_control(getattr(controls, name)))
    return recorded_options


@pytest.mark.parametrize(("page", "tab"), [(page, tab) for page in PAGES for tab in TABS.get(page, [None])])
def test_every_control_keeps_its_value_across_navigation_and_in_the_link(page, tab, options_by_name):
    query = {"cohort": "veterans", "view.trial-rivals": "cox,coxnet", "view.sizes": "2"}
    if tab:
        query[f"view.{page}"] = tab
    app = open_page(page, **query)
    changed_names = set()
    while pending := [pair for pair in list_widgets(app) if get_parameter_name(pair[1]) not in changed_names]:
        kind, widget = pending[0]
        name = get_parameter_name(widget)
        changed_names.add(name)
        old_value = widget.value
        widget.set_value(make_different_value(kind, widget, options_by_name))
        assert find_control(wait_for_jobs(app), name).value != old_value, name
    expected = get_widget_values(app)
    assert expected
    wait_for_jobs(app.switch_page("views/predict.py" if page != "predict" else "views/cohort.py"))
    assert get_widget_values(wait_for_jobs(app.switch_page(f"views/{page}.py"))) == expected
    assert get_widget_values(open_page(page, **app.query_params)) == expected


def test_returning_to_a_model_or_a_patient_restores_its_parameters():
    app = open_page("prototypes", edits="d:0")
    assert "prototype 0" not in get_page_text(set_control(app, "split", 1))
    assert "Deleted prototype 0" in get_page_text(set_control(app, "split", 0))
    app = open_page("patient", patient="17", **{"patient.age": "40"})
    assert "With your changes" not in get_page_text(set_control(app, "patient", "18"))
    assert find_control(set_control(app, "patient", "17"), "patient.age").value == 40


@pytest.mark.parametrize(
    ("link", "message", "retained_names"),
    [
        ({"cohort": "GBSG2", "edits": "d:0,d:3"}, "Prototypes 0 and 3 are deleted", {"cohort", "edits"}),
        ({"cohort": "nope", "edits": "d:0,d:3"}, "edits could not be applied", set()),
        ({"split": "9", "edits": "d:0"}, "split=9 was not understood", set()),
        ({"deleted": "3"}, "deleted=3 was not understood", set()),
        ({"edits": "d:99"}, "edits=d:99 was not understood", set()),
        ({"patient": "![x](y)", "splot": "1"}, "patient=![x](y) was not understood", set()),
        ({"splot": "1", "locality": "0.0"}, "splot=1 was not understood", set()),
        ({"view.metrc": "auc", "view.metric": "auc"}, "view.metrc=auc was not understood", {"view.metric"}),
        ({"patient.agee": "40", "patient.age": "40"}, "patient.agee=40 was not understood", {"patient.age"}),
        ({"patient.age": "nan"}, "patient.age=nan was not understood", set()),
        ({"cohort": "own", "private": "abc"}, "Your upload has expired", set()),
    ],
)
def test_a_links_valid_parameters_are_applied_and_the_others_are_reported(link, message, retained_names):
    app = open_page("patient", **link)
    assert message in get_page_text(app)
    assert set(app.query_params) == retained_names


def test_an_impossible_value_is_rejected_and_never_scored():
    app = set_control(open_page("patient"), "patient.age", 1e308)
    assert "No patient could have this value" in get_page_text(app)
    assert "nan" not in get_page_text(app).split()
    assert "With your changes" not in get_page_text(app)


def test_trial_and_sweeps_use_and_name_the_chosen_locality():
    cohort = Cohort("mine", *simulate(150)[:2])
    trial = run_trial(cohort, {"local": YatSurvival(locality=1.0, random_state=None)}, n_jobs=1)
    expected = trial.estimate("local")
    app = open_page("trial", uploaded_cohort=cohort, locality="1", **{"view.trial-rivals": "cox"})
    assert f"The Yat (locality 1) model's concordance is {expected.value:.3f}" in get_page_text(app)
    assert list(app.dataframe[0].value)[-2:] == ["Yat (locality 1)", "Best"]
    app = open_page(
        "sweeps", uploaded_cohort=cohort, locality="1", **{"view.sizes": "24", "view.seedings": "kmeans"}
    )
    assert f"Yat (locality 1): With one setting, mean concordance is {expected.value:.3f}" in get_page_text(
        app
    )


def test_a_categorys_reference_level_can_be_chosen():
    cohort = load_cohort("veterans")
    name = next(name for name, column in cohort.X.items() if column.nunique() == 4)
    level = cohort.X[name].cat.categories[2]
    app = set_control(open_page("cohort", cohort="veterans"), f"cohort.reference-{name}", level)
    table = app.dataframe[-1].value
    assert table.equals(hazard_ratios(cohort, reference={name: level}).as_text())
    assert table["Contrast"].str.endswith(f"vs {level}").sum() == 3


@pytest.mark.parametrize("page", ["trial", "patient", "calibration", "machines"])
def test_the_spline_and_weibull_models_can_be_compared_with_yat(page):
    app = open_page(page, cohort="veterans", **{f"view.{page}-rivals": "cox-spline,weibull"})
    chart_specs = "".join(chart.proto.spec for chart in app.get("plotly_chart"))
    assert "Spline Cox" in chart_specs
    assert "Weibull" in chart_specs
    assert not app.error
    assert "could not be" not in get_page_text(app)
    assert "Failed" not in get_page_text(app)


def test_the_spline_and_weibull_models_are_explained_and_validated():
    query = {"view.explain-model": "cox-spline", "view.explain-rival": "weibull"}
    app = open_page("explain", cohort="veterans", **query)
    for tab in TABS["explain"]:
        assert open_tab(app, "view.explain", tab).get("plotly_chart")
        assert not app.warning
    for name in query.values():
        assert open_page("validate", cohort="veterans", **{"view.model": name}).get("plotly_chart")


def test_a_disconnected_tab_is_told_that_its_upload_was_replaced():
    app = open_page("cohort", uploaded_cohort=Cohort("first", *simulate(60)[:2]))
    app.session_state["session"].client.cohorts = {"own": Cohort("second", *simulate(80)[:2])}
    text = get_page_text(wait_for_jobs(app))
    assert "Another tab replaced this tab's upload" in text
    assert "second: 80 patients" not in text
