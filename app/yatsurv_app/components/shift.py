"""The two shift probes that have controls: another cohort, and extrapolation away from the mean."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.widgets import render_caption, render_chart, render_section
from yatsurv_app.markdown import escape_markdown
from yatsurv_app.server import DeltaGenerator
from yatsurv_app.state import Workspace, get_cohort
from yatsurv_core.cohorts import Cohort
from yatsurv_core.exceptions import InputError
from yatsurv_core.models.yat import YatSurvival
from yatsurv_core.plots.shift import plot_shift_histograms
from yatsurv_core.prototypes import ProbeResult, ShiftProbes

_DEFAULT_OTHER_COHORTS = {
    "gbsg-rotterdam": "gbsg-german",
    "gbsg-german": "gbsg-rotterdam",
    "gbsg2": "gbsg-rotterdam",
}
# The cohorts of each set have patients in common, so one is no shift from another.
_OVERLAPPING_COHORTS = (
    {"gbsg", "gbsg-rotterdam"},
    {"gbsg", "gbsg-german", "gbsg2"},
    {"flchain", "flchain-causes"},
)
# About two lines of a caption.
_MAX_LISTED_VARIABLES = 12


def make_shift_probes(model: YatSurvival, train: Cohort, test: Cohort) -> ShiftProbes:
    return ShiftProbes(model, train.X, test.X)


def render_other_cohort_probe(
    workspace: Workspace, probes: ShiftProbes, toolbar: DeltaGenerator
) -> list[ProbeResult]:
    """Render a selection of another cohort in ``toolbar``. Return its result in a list, which is empty until ready."""
    session = workspace.session
    excluded = {session.cohort}.union(*(names for names in _OVERLAPPING_COHORTS if session.cohort in names))
    titles = {name: title for name, title in session.cohort_titles.items() if name not in excluded}
    with toolbar:
        name = controls.render_select(
            "cohort.other",
            "Other cohort",
            titles,
            _DEFAULT_OTHER_COHORTS.get(session.cohort),
            placeholder="None",
            width=320,
            help="Variables are matched by name. The Rotterdam and German halves of GBSG are a real pair.",
        )
    if name is None:
        return []
    try:
        result = workspace.run(
            _probe_other_cohort, probes, get_cohort(name), progress_label="Probing the other cohort"
        )
    except InputError as error:
        st.warning(escape_markdown(error))
        return []
    if not result:
        return []
    if result.matched:
        render_caption(_describe_matched_variables(workspace.cohort, result.matched))
    return [result]


def _describe_matched_variables(cohort: Cohort, matched: Sequence[Hashable]) -> str:
    labels = "; ".join(map(cohort.get_label, matched[:_MAX_LISTED_VARIABLES]))
    if len(matched) > _MAX_LISTED_VARIABLES:
        labels += "…"
    variable_count = cohort.X.shape[1]
    if cohort.outcome.stratified_by:
        variable_count -= 1
    text = f"{len(matched):,} of {variable_count:,} variables match by name, and are assumed to share units: {labels}."
    if len(matched) < variable_count:
        text += " The rest are treated as missing in both cohorts."
    return text


def _probe_other_cohort(probes: ShiftProbes, other_cohort: Cohort) -> ProbeResult:
    return probes.other_cohort(other_cohort.X)


@st.fragment
def render_extrapolation_probe(probes: ShiftProbes, context: Mapping[str, object]) -> None:
    render_section(
        "Push the cohort outwards",
        "Every continuous variable moves away from its mean. One that is never negative stops at 0.",
    )
    distance = controls.render_slider("view.push", "Standard deviations", 1.0, 0.0, 5.0, 0.25, width=520)
    result = probes.pushed(distance)
    if result.reason:
        st.info(escape_markdown(result.reason))
        return
    original_rate, shifted_rate = result.flagged
    if np.isfinite(shifted_rate):
        st.markdown(
            f"The shift score flags **{shifted_rate:.0%}** of the pushed patients, against {original_rate:.0%} before."
        )
    figure = plot_shift_histograms([result])
    render_chart(figure, result.to_frame, "pushed", context={**context, "standard deviations": distance})
