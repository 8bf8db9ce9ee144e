import random
import subprocess
import sys

import pytest

from yatsurv_core import plots
from yatsurv_core.metrics import Estimate
from yatsurv_core.models.registry import MODEL_LABELS
from yatsurv_core.plots.theme import (
    GREY,
    ModelLabel,
    get_model_colour,
    truncate_label,
    truncate_labels,
    wrap_labels,
)
from yatsurv_core.plots.trial import plot_intervals


@pytest.mark.parametrize(
    ("phrase", "end"),
    [
        ("Serum bilirubin at enrolment 0.543 mg/dl", "… 0.543 mg/dl"),
        ("alkaline_phosphatase_units_per_litre: 3389", "… 3389"),
        ("x" * 60, "…" + "x" * 15),
    ],
)
def test_a_long_phrase_is_truncated_and_keeps_its_value(phrase, end):
    label = truncate_label(phrase, 30)
    assert len(label) <= 30
    assert label.startswith(phrase[:10])
    assert label.endswith(end)


@pytest.mark.parametrize("repeats", [1, 20])
def test_truncated_text_is_escaped(repeats):
    assert "<" not in truncate_label("<b>" * repeats, 20)


def test_interval_values_are_annotated_outside_the_plot_area():
    (label,) = plot_intervals(
        {"cox": Estimate(0.001, -0.01, 0.01)}, "Difference", spec="+.3f"
    ).layout.annotations
    assert (label.text, label.xref, label.x, label.xanchor) == ("+0.001", "paper", 1, "left")


@pytest.mark.parametrize("seed", range(20))
def test_long_names_that_differ_anywhere_get_different_labels(seed):
    generator = random.Random(seed)
    stem = "blood_pressure_measured_at_the_clinic_before_the_first_dose_in_mmHg"
    names = set()
    for _ in range(8):
        index = generator.randrange(len(stem))
        names.add(stem[:index] + generator.choice("12") + stem[index:])
    names = sorted(names)
    assert len(set(truncate_labels(names))) == len(set(wrap_labels(names, 12))) == len(names)
    assert truncate_labels(["age", "age"]) == ["age", "age"]


def test_every_model_has_a_distinct_colour_which_its_label_keeps():
    colours = [
        *map(get_model_colour, MODEL_LABELS),
        *(get_model_colour("user model", index) for index in range(5)),
    ]
    assert len({*colours, GREY}) == len(colours) + 1
    assert get_model_colour(str(ModelLabel("Yat (edited)", "yat", "#123456"))) == "#123456"


def test_figures_are_exported_and_load_on_first_use():
    assert {"plot_trial", "plot_survshap"} <= {getattr(plots, name).__name__ for name in plots.__all__}
    script = "import sys, yatsurv_app, yatsurv_core.plots; assert not {'plotly', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
