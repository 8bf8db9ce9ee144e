import json

import numpy as np
import pandas as pd
import pytest
from sksurv.ensemble import ComponentwiseGradientBoostingSurvivalAnalysis

from tests.app.pages import get_page_text, open_page, open_tab, set_control, upload_file, wait_for_jobs
from tests.support import simulate
from yatsurv_app.cli import main
from yatsurv_app.cli.commands import open as open_command
from yatsurv_app.dashboard import PAGES
from yatsurv_app.state import model_registry
from yatsurv_core import Cohort, CoxSurvival, InputError, YatSurvival, load_cohort, validate
from yatsurv_core.models.state import serialize_model
from yatsurv_core.prototypes.decomposition import score_breakdown
from yatsurv_core.runtime.files import get_cache_directory
from yatsurv_core.tables import format_value
from yatsurv_core.trial.splits import split_cohort

X, Y, _ = simulate(200)
COHORT = Cohort("mine", X[["age", "noise"]].fillna(60.0), Y, time_unit="years")
TRAIN, TEST = split_cohort(COHORT, 3)
TRIAL_QUERY = {"cohort.trial-rivals": "given-1,given-2,given-3,cox"}


@pytest.fixture(autouse=True)
def reset_startup_config(monkeypatch):
    monkeypatch.setattr(model_registry, "startup_config", None)


def get_text_and_charts(app):
    return get_page_text(app) + "".join(chart.proto.spec for chart in app.get("plotly_chart"))


def compute_risk(rows):
    return rows["age"] + rows["noise"]


def test_the_users_models_are_on_every_page_that_can_show_them():
    boosted = ComponentwiseGradientBoostingSurvivalAnalysis().fit(TRAIN.X, TRAIN.y)
    model_registry.set_startup_config(
        COHORT, {"Boosted": boosted, "Ranker": compute_risk, "Nomogram": COHORT.X["age"]}, TEST
    )
    labels = ("Boosted", "Ranker", "Nomogram")
    expected = dict.fromkeys(("trial", "calibration", "machines"), labels)
    for page, names in (expected | {"patient": labels[:2], "explain": labels[:1]}).items():
        app = open_page(page, **TRIAL_QUERY)
        assert all(name in get_text_and_charts(app) for name in names), page
        assert not app.error, get_page_text(app)
        assert "could not be" not in get_page_text(app), get_page_text(app)
    set_control(app, "view.explain-model", "given-2")
    for tab in ("Importance", "Profiles", "Pairs", "SurvSHAP(t)"):
        assert open_tab(app, "view.explain", tab).get("plotly_chart"), get_page_text(app)
    app = open_page("validate")
    result = validate(boosted, TEST, app.number_input[0].value)
    assert app.dataframe[0].value["Value (95% interval)"].tolist() == list(
        map(format, result.metrics.values())
    )
    assert "Those given as test: 60 held-out patients" in get_page_text(app)
    assert set_control(app, "view.model", "given-3").dataframe


@pytest.mark.parametrize("page", ["prototypes", "patient", "calibration", "shift", "explain", "validate"])
def test_a_models_training_rows_are_never_called_held_out(page):
    model_registry.set_startup_config(COHORT, {"everyone": YatSurvival(6).fit(COHORT.X, COHORT.y)})
    app = open_page(page, yat="given-1", **{"view.refits-of-200": "10"} if page == "validate" else {})
    assert ("Corrected by 10 refits" if page == "validate" else "apparent performance") in get_page_text(app)
    text = get_text_and_charts(app) + "".join(metric.delta for metric in app.metric)
    assert "held-out" not in text.lower()
    assert "held out" not in text.lower()


def test_an_uploaded_yat_model_is_explored_and_edited():
    model = YatSurvival(5, random_state=7).fit(TRAIN.X, TRAIN.y)
    app = upload_file(
        open_page("predict", uploaded_cohort=COHORT, split="3"),
        "model-file",
        "m.yatsurv",
        serialize_model(model),
    )
    set_control(app, "yat", app.session_state["session"].saved_model.name)
    open_tab(app.switch_page("views/prototypes.py"), "edits", "d:1")
    assert app.metric[0].value == f"{model.without([1]).score(TEST.X, TEST.y):.4f}"
    assert app.metric[0].delta
    assert "apparent" not in get_page_text(app)
    set_control(wait_for_jobs(app.switch_page("views/patient.py")), "patient", "5")
    ratio = score_breakdown(model.without([1]), COHORT.X.loc[[5]]).hazard_ratio
    assert app.metric[2].value == format_value(ratio)


def test_a_built_in_cohort_that_is_opened_leaves_nothing_on_disk():
    cohort = load_cohort("veterans")
    model_registry.set_startup_config(cohort, {"mine": CoxSurvival().fit(cohort.X, cohort.y)})
    before = set(get_cache_directory().rglob("*"))
    for page in PAGES.keys() - {"machines"}:
        assert not open_page(page, **{"cohort.trial-rivals": "given-1", "view.sizes": "2"}).error
    assert set(get_cache_directory().rglob("*")) == before


@pytest.mark.parametrize("cohort", [COHORT, TRAIN], ids=["within", "apart"])
@pytest.mark.parametrize("is_renumbered", [False, True])
def test_the_test_patients_never_train_the_builtin_models(cohort, is_renumbered):
    test = Cohort("test", TEST.X.reset_index(drop=True), TEST.y) if is_renumbered else TEST
    model_registry.set_startup_config(cohort, {}, test)
    assert [sorted(subset.time) for subset in model_registry.startup_config.train_test] == [
        sorted(TRAIN.time),
        sorted(TEST.time),
    ]
    assert model_registry.startup_config.cohort.X.index.is_unique


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((COHORT.X, {}), "must be a Cohort"),
        ((COHORT, [CoxSurvival()]), "give each model a name"),
        ((COHORT, {"mine": CoxSurvival()}), "not fitted"),
        ((COHORT, {"mine": CoxSurvival().fit(X, Y)}), "does not suit"),
        ((COHORT, {"mine": pd.Series([1.0], pd.Index([3], name="id"))}), "no prediction for 199"),
        ((TEST, {}, TEST), "must hold the training patients"),
    ],
)
def test_invalid_arguments_are_rejected_before_the_server_starts(arguments, message):
    with pytest.raises(InputError, match=message):
        model_registry.set_startup_config(*arguments)


def test_the_commands_take_files_of_models_and_predictions(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = CoxSurvival().fit(COHORT.X, COHORT.y)
    model.save("cox.yatsurv")
    COHORT.to_frame().rename_axis("id").to_csv("mine.csv")
    risk = 1 - model.predict_survival(COHORT.X, [1.0])[:, 0]
    pd.DataFrame({"id": COHORT.X.index, "p": risk})[::-1].to_csv("from_r.csv", index=False)
    cohort_arguments = ["mine.csv", "--time", "time", "--event", "event", "--id", "id", "--keep", "noise"]

    for first, second in (("from_r.csv", "cox.yatsurv"), ("cox.yatsurv", "from_r.csv")):
        assert (
            main(["validate", first, *cohort_arguments, "--horizon", "1", "--against", second, "--json"]) == 0
        )
        result = json.loads(capsys.readouterr().out)
        assert list(result["rivals"]) == [second.partition(".")[0]]
        assert np.isclose(result["expected"], risk.mean())
    assert (
        main(["trial", *cohort_arguments, "--models", "cox", "--predictions", "from_r.csv", "--jobs", "1"])
        == 0
    )
    assert "Concordance of from_r minus it" in capsys.readouterr().out

    server_arguments = []
    monkeypatch.setattr(open_command, "serve_dashboard", server_arguments.append)
    monkeypatch.setattr(open_command, "dedicate_process", lambda: None)
    assert (
        main(
            [
                "--port",
                "7",
                "open",
                *cohort_arguments,
                "--model",
                "cox.yatsurv",
                "--predictions",
                "from_r.csv",
            ]
        )
        == 0
    )
    assert [entry.label for entry in model_registry.startup_config.models] == ["Your cox", "from_r"]
    assert server_arguments[0].port == 7


def test_a_model_that_was_fitted_by_the_app_is_known_not_to_have_seen_the_test_patients():
    model_registry.set_startup_config(
        COHORT, {"Boosted": ComponentwiseGradientBoostingSurvivalAnalysis()}, TEST
    )
    text = get_page_text(open_page("validate"))
    assert "Boosted model's concordance" in text
    assert "It is not known whether" not in text


def test_a_model_that_refits_cannot_repeat_gets_its_apparent_performance():
    weighted = CoxSurvival().fit(COHORT.X, COHORT.y, sample_weight=np.linspace(1, 2, len(COHORT)))
    model_registry.set_startup_config(COHORT, {"Weighted": weighted})
    app = open_page("validate")
    assert "differ in case weights, so refits would not repeat it" in get_page_text(app)
    assert "Apparent performance" in get_page_text(app)
