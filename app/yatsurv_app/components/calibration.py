"""Calibration inside subgroups."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import get_horizon_label
from yatsurv_app.components.widgets import (
    make_number_column,
    render_caption,
    render_chart,
    render_section,
    render_table,
    stack_by_model,
)
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort
from yatsurv_core.metrics import Reliability
from yatsurv_core.plots.calibration import plot_subgroup_calibration
from yatsurv_core.plots.theme import ModelLabel
from yatsurv_core.validation import MIN_GROUP_SIZE, describe_subgroups, subgroup_calibration

_COLUMNS = {
    "model": "Model",
    "group": "Subgroup",
    "patients": "Patients",
    "events": "Events",
    "gap": make_number_column("Calibration error"),
    "chance_gap": make_number_column("Error expected by chance"),
}


def get_curve_labels(cohort: Cohort) -> tuple[str, str]:
    """Return the name of the probability that the cohort's curves show, and that of its estimator."""
    if cohort.outcome.has_competing_events:
        return "cumulative incidence", "Aalen-Johansen"
    return "survival", "Kaplan-Meier"


def render_subgroups(workspace: Workspace, models: Mapping[ModelLabel, Any], test: Cohort) -> None:
    cohort = workspace.cohort
    probability, estimator = get_curve_labels(cohort)
    render_section(
        "Inside subgroups",
        f"Circles are each model's mean prediction, over the {estimator} curve. A numeric covariate is cut into "
        f"tertiles, and groups of fewer than {MIN_GROUP_SIZE} patients are left out.",
    )
    labels = {name: cohort.get_label(name) for name in cohort.X}
    covariate = controls.render_select("cohort.subgroup", "Covariate", labels, width=360)
    results = workspace.run_per_model(
        subgroup_calibration, models, test, covariate, progress_label="Assessing calibration"
    )
    if results:
        render_caption(" ".join(describe_subgroups(test, covariate)))
        figure = plot_subgroup_calibration(results, time_label=get_horizon_label(cohort))
        context = {"covariate": labels[covariate]}
        render_chart(figure, partial(stack_by_model, results), "subgroups", context=context)
        columns = _COLUMNS | {"bias": make_number_column(f"Predicted minus observed {probability}", "%+.3f")}
        render_table(
            stack_by_model(results, Reliability.by_group),
            "subgroup-gaps",
            context=context,
            column_config=columns,
        )
