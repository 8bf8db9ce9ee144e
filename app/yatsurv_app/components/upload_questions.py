"""The part of the upload form that answers the reader's ``Question``."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.components.covariate_checklist import render_covariate_checklist
from yatsurv_app.markdown import escape_markdown
from yatsurv_core.cohorts import FORMAT_ARGUMENTS, Doubt, Question, format_list

DESIGN_CHOICES = {
    "entry": (
        "Time of entry",
        "When each patient came under observation. With it, age can be the time scale.",
    ),
    "weight": ("Sampling weight", "As in a survey or a case-cohort study. Its scale changes nothing."),
    "frequency": ("Count of patients", "How many patients each row stands for, in a table of counts."),
    "strata": ("Strata", "Each level gets its own baseline hazard."),
    "cluster": (
        "Cluster",
        "Shared by rows that are not independent: a centre, a family, one patient's two eyes.",
    ),
}
# Leaving such a column out changes the results, so an unticked box is no answer.
_DECISIVE_ROLES = ("entry", "weight", "frequency")


def render_question(
    key: str, question: Question, options: dict[str, Any], model_columns: Collection[object]
) -> dict[str, Any] | None:
    """Render ``question``, and return the ``options`` of ``read_cohort`` with the answers, once all are given.

    ``model_columns`` cannot be dropped.
    """
    required = {*model_columns, *(options.get("time") or ())}
    pending = question.doubts
    if question.follow_up_columns:
        candidates = {
            name: doubt
            for name, doubt in pending.items()
            if doubt.role not in _DECISIVE_ROLES and name not in {*required, *options["keep"]}
        }
        ticked = render_covariate_checklist(f"{key}-known", candidates, question.follow_up_columns)
        suspects = [name for name in ticked if candidates[name].suspect]
        options = options | {"covariates": ticked, "keep": [*options["keep"], *suspects]}
        pending = {
            name: doubt
            for name, doubt in pending.items()
            if name not in candidates or (name in ticked and (doubt.values or doubt.role in FORMAT_ARGUMENTS))
        }
    if not pending:
        return options
    with st.container(border=True):
        st.markdown("**Only you can answer these.** Keep only what was known when follow-up started.")
        answers = {
            name: _render_answer_select(key, name, doubt, options, can_drop=name not in required)
            for name, doubt in pending.items()
        }
    return None if None in answers.values() else _apply_answers(options, pending, answers)


def _render_answer_select(
    key: str, name: str, doubt: Doubt, options: dict[str, Any], *, can_drop: bool
) -> str | None:
    choices = {}
    if doubt.values:
        choices["missing"] = escape_markdown(f"Read {format_list(doubt.values, quote='')} as missing")
    if doubt.role in DESIGN_CHOICES and not options[doubt.role]:
        choices[doubt.role] = f"It is the {DESIGN_CHOICES[doubt.role][0].lower()}"
    if doubt.role == "categorical" and can_drop:
        choices["categorical"] = "Read it as a category"
    if "keep" in doubt.remedies:
        choices["keep"] = "Keep it as a covariate" if doubt.role else "Keep it"
    if can_drop:
        choices["drop"] = "Leave it out"
    label = f"**{escape_markdown(name)}** {escape_markdown(doubt.reason)}"
    radio = partial(st.radio, index=None, horizontal=True)
    return controls.render_select(
        f"{key}-{name}-{doubt.role}-{doubt.values}", label, choices, None, widget=radio
    )


def _apply_answers(
    options: dict[str, Any], doubts: Mapping[str, Doubt], answers: Mapping[str, Any]
) -> dict[str, Any]:
    options = options | {"missing": dict(options["missing"])}
    for name, answer in answers.items():
        if answer == "missing":
            options["missing"][name] = [*options["missing"].get(name, ()), *doubts[name].values]
        elif answer in DESIGN_CHOICES:
            options[answer] = name
        else:
            options[answer] = [*options[answer], name]
        if answer == "drop" or answer in DESIGN_CHOICES:
            for argument in ("covariates", "keep"):
                options[argument] = options[argument] and [
                    column for column in options[argument] if column != name
                ]
    return options
