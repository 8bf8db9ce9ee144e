"""The explainers and controls that the Explain and Patient pages share."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import (
    describe_design_columns,
    find_unsupported_models,
    get_horizon_label,
)
from yatsurv_app.components.widgets import DownloadContext, render_chart
from yatsurv_app.jobs import JobArgument
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.state import Workspace
from yatsurv_core.cohorts import Cohort, sample_cohort
from yatsurv_core.explain import Explainer
from yatsurv_core.models.prediction_functions import Output
from yatsurv_core.plots.explanations.components import OUTPUT_TITLES, align_axis_ranges
from yatsurv_core.plots.theme import ModelLabel
from yatsurv_core.tables import format_value

# A larger sample makes an explanation slower, and hardly changes it.
_MAX_EXPLAINED_PATIENTS = 5000


@dataclass(frozen=True)
class Explainers:
    """An explainer for each displayed model, all on the same patients."""

    workspace: Workspace
    by_model: Mapping[ModelLabel, Explainer]

    @classmethod
    def from_models(cls, workspace: Workspace, models: Mapping[ModelLabel, Any], patients: Cohort) -> Self:
        by_model = {
            label: workspace.run_sync(_make_explainer, model, patients) for label, model in models.items()
        }
        return cls(workspace, by_model)

    @property
    def cohort(self) -> Cohort:
        return self.workspace.cohort

    @property
    def time_label(self) -> str:
        return get_horizon_label(self.cohort)

    @property
    def labels(self) -> dict[str, Any]:
        """The keyword arguments that label a figure of variables over time."""
        return {"label": self.cohort.get_label, "time_label": self.time_label}

    @property
    def first(self) -> Explainer:
        return next(iter(self.by_model.values()))

    @property
    def has_curves(self) -> bool:
        return all(explainer.has_curves for explainer in self.by_model.values())

    def make_download_context(self, **columns: object) -> dict[str, object]:
        """Return ``columns`` with those that describe the models' edits and the study design."""
        edit_columns = self.workspace.describe_edits([label.name for label in self.by_model])
        return columns | edit_columns | describe_design_columns(self.cohort)

    def has_common_scale(self, output: Output) -> bool:
        """Return whether ``output`` has one unit in all models. Risk does only if all have proportional hazards."""
        if output != "risk" or len(self.by_model) == 1:
            return True
        return all(
            explainer.base_predictor.to_cause_specific().is_proportional
            for explainer in self.by_model.values()
        )

    def run_per_model[Result](
        self, function: Callable[..., Result], /, *arguments: Any, progress_label: str, **options: Any
    ) -> dict[ModelLabel, Result]:
        """Run ``function(explainer, ..., progress=)`` per model in the background. Return the finished results."""
        return self.workspace.run_per_model(
            function,
            self.by_model,
            *arguments,
            progress=JobArgument.PROGRESS,
            progress_label=progress_label,
            **options,
        )

    def render_variable_select(
        self, name: str, title: str, variables: Iterable[Hashable], **options: Any
    ) -> Hashable:
        labels = {variable: self.cohort.get_label(variable) for variable in variables}
        return controls.render_select(f"cohort.{name}", title, labels, width=235, **options)

    def render_output_select(self, name: str) -> Output:
        outputs: Iterable[Output] = self.first.outputs if self.has_curves else ("risk",)
        labels = {output: OUTPUT_TITLES[output] for output in outputs}
        return controls.render_select(f"view.{name}", "Explain", labels, width=200)

    def render_time_slider(self, name: str, output: Output = "survival") -> float | None:
        """Render a slider over the explainers' times. Return None for risk, which does not depend on time."""
        if output == "risk":
            return None
        times = self.first.times
        if len(times) == 1:
            return float(times[0])
        times_by_text = {format_value(time): float(time) for time in times}
        texts = list(times_by_text)
        default = texts[len(texts) // 2]
        label = escape_markdown(self.time_label)
        text = controls.render_select(
            f"cohort.{name}", label, texts, default, widget=st.select_slider, width=190
        )
        return times_by_text[text]


def list_explainable_models(workspace: Workspace) -> dict[str, ModelLabel]:
    """Return the models that support the design. Precomputed predictions cannot score synthetic samples."""
    unsupported = find_unsupported_models(workspace, workspace.model_names)
    precomputed = {name for name, entry in workspace.user_models.items() if not entry.predictor.feature_names}
    return workspace.get_labels(
        name for name in workspace.model_names if name not in unsupported and name not in precomputed
    )


def describe_time(time: float | None) -> dict[str, object]:
    """Return the time that a chart is drawn at, as a column for its download. A risk score has none."""
    return {} if time is None else {"chart time": time}


def render_chart_per_model[Result](
    results: Mapping[ModelLabel, Result],
    plot: Callable[[Result], go.Figure],
    to_frame: Callable[[Result], pd.DataFrame],
    name: str,
    *,
    context: DownloadContext = None,
    shared_axis: str | None = "y",
    stacked: bool = False,
) -> None:
    """Render a chart for each model, side by side unless ``stacked``, with one range on ``shared_axis``."""
    figures = {label: plot(result) for label, result in results.items()}
    if shared_axis:
        align_axis_ranges(list(figures.values()), shared_axis)
    else:
        st.caption(
            "These models' risk scores are in different units, so each has its own scale. Compare shapes only."
        )
    containers = [st.container() for _ in figures] if stacked else st.columns(len(figures) or 1, gap="large")
    for container, (label, figure) in zip(containers, figures.items(), strict=False):
        with container:
            if len(figures) > 1:
                st.markdown(f"**{escape_markdown(label)}**")
            model_context = {"model": label, **(context or {})}
            render_chart(
                figure, partial(to_frame, results[label]), f"{name}-{label.name}", context=model_context
            )


def _make_explainer(model: Any, patients: Cohort) -> Explainer:
    sample = sample_cohort(patients, _MAX_EXPLAINED_PATIENTS)
    return Explainer(model, sample.X, sample.y)
