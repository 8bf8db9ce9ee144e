import numpy as np
import pandas as pd

from tests.app.pages import find_control, get_page_text, open_page, set_control, wait_for_jobs
from yatsurv_core import Cohort, RandomMachines, load_cohort, make_outcome
from yatsurv_core.models.svm.candidates import GUIDE_MIX
from yatsurv_core.trial.splits import split_cohort


def format_expected_concordance(**settings):
    train, test = split_cohort(load_cohort("simulated"), 1)
    model = RandomMachines(**settings, random_state=1).fit(train.X, train.y)
    return f"held-out concordance is {model.score(test.X, test.y):.3f}"


def find_train_button(app):
    return next(button for button in app.button if button.label == "Train")


def make_categorical_cohort(patient_count):
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"*a* [b](c)": pd.Categorical(generator.choice(["x", "y"], patient_count))})
    return Cohort("mine", X, make_outcome(generator.exponential(size=patient_count), np.ones(patient_count)))


def test_the_page_trains_the_chosen_mix_only_when_asked():
    app = open_page("machines", cohort="simulated", split="1")
    assert format_expected_concordance() in get_page_text(app)
    assert len(app.get("plotly_chart")) == 4
    assert "Forest" in app.get("plotly_chart")[2].proto.spec

    set_control(app, "view.machines-preset", "Guide's example")
    assert "Press Train" in get_page_text(set_control(app, "view.machines-set-n_machines", 20))
    assert "concordance is" not in get_page_text(app)
    assert not app.get("plotly_chart")
    find_train_button(app).click()
    assert format_expected_concordance(kernels=GUIDE_MIX, n_machines=20) in get_page_text(wait_for_jobs(app))

    find_control(app, "view.machines-set-rbf-alpha").set_value(-1.0)
    find_train_button(app).click()
    assert "must be a number above 0" in get_page_text(wait_for_jobs(app))
    assert not app.get("plotly_chart")
    assert format_expected_concordance() in get_page_text(set_control(app, "view.machines-preset", "Default"))
    assert find_control(app, "view.machines-set-n_machines").value == RandomMachines().n_machines


def test_a_categorical_cohort_works_and_a_tiny_one_gets_a_sentence():
    assert "held-out concordance is" in get_page_text(
        open_page("machines", uploaded_cohort=make_categorical_cohort(40))
    )
    assert "at least 10 training patients" in get_page_text(
        open_page("machines", uploaded_cohort=make_categorical_cohort(8))
    )
