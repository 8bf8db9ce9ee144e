"""Choosing the covariates: by the user's declaration, or by asking for one. Checks can only reject it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from yatsurv_core.cohorts.io import ColumnValues
from yatsurv_core.cohorts.messages import Doubt, Question

from .assessment import Assessment, Assessor

NOT_DECLARED = "It is not among the covariates."


@dataclass(frozen=True)
class Declaration:
    """What the user said about the columns, spelled as in the table.

    Attributes
    ----------
    covariates : tuple of str or None
        None if they were not listed.
    accepts_all : bool
        Every column that passes the checks is a covariate.
    keep, drop : frozenset of str
    needed : frozenset of str
        A model's columns.
    """

    covariates: tuple[str, ...] | None
    accepts_all: bool
    keep: frozenset[str]
    drop: frozenset[str]
    needed: frozenset[str]

    @cached_property
    def named(self) -> frozenset[str]:
        """The columns that are covariates by name."""
        return self.keep.union(self.covariates or (), self.needed - self.drop)

    def is_reported(self, name: str) -> bool:
        """Return whether warnings about a covariate matter: beside a model's columns, unnamed ones do not."""
        return name in self.named or not self.needed


@dataclass
class Selection:
    """The columns that are used, excluded with a reason, or in need of the user's decision."""

    covariates: dict[str, ColumnValues] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)
    kept_leaks: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, Doubt] = field(default_factory=dict)


def select_covariates(
    assessor: Assessor,
    assessments: Mapping[str, Assessment],
    declaration: Declaration,
    outcome_doubts: Mapping[str, Doubt],
) -> Selection:
    """Decide on each column, or raise one ``Question`` with every doubt, ``outcome_doubts`` included."""
    selection = Selection(doubts=dict(outcome_doubts))
    follow_up_columns = [
        name
        for name, assessment in assessments.items()
        if assessment.follow_up_reason and name not in declaration.named
    ]
    is_untrusted = bool(follow_up_columns) and not declaration.accepts_all
    candidates = {}
    for name, assessment in assessments.items():
        if name in declaration.drop:
            selection.excluded[name] = "It was asked to be left out."
        elif name in declaration.named:
            _select_named_column(selection, name, assessment, declaration)
        elif reason := _describe_exclusion(assessment):
            selection.excluded[name] = reason
        elif declaration.needed:
            _select_non_model_column(selection, name, assessment, is_untrusted=is_untrusted)
        elif is_untrusted:
            candidates[name] = assessment
        else:
            _select_unnamed_column(selection, name, assessment)
    if candidates:
        raise _make_covariate_question(assessor, candidates, selection, follow_up_columns)
    if selection.doubts:
        raise Question(selection.doubts)
    return selection


def _describe_exclusion(assessment: Assessment) -> str:
    """Say why a column is no candidate for a covariate. Return an empty string if it is one."""
    if assessment.is_constant:
        return "It is the same wherever it is filled in, or empty."
    if assessment.design and assessment.design.role == "entry":
        return ""
    if assessment.is_unusable_date and not assessment.follow_up_reason:
        return "It is a date, and may come from after follow-up began."
    return "" if assessment.leak else assessment.row_label


def _select_named_column(
    selection: Selection, name: str, assessment: Assessment, declaration: Declaration
) -> None:
    """Use a column that the user or a model names, unless a check rejects it. ``keep`` overrules the checks."""
    is_listed_only = name not in declaration.keep | declaration.needed
    if is_listed_only and assessment.is_constant:
        selection.excluded[name] = _describe_exclusion(assessment)
        return
    doubts = [assessment.content] if assessment.values is None or name not in declaration.keep else []
    if is_listed_only:
        # Listing a column answers what only its name suggested: a weight, a count or follow-up data.
        is_entry = assessment.design is not None and assessment.design.role == "entry"
        doubts.append(assessment.design if is_entry else _find_suspicion(replace(assessment, name_hint="")))
        if assessment.row_label:
            doubts.append(Doubt("has a value of its own for most patients, like an id.", suspect=True))
    _add_covariate_or_doubt(selection, name, assessment, doubts)


def _select_unnamed_column(selection: Selection, name: str, assessment: Assessment) -> None:
    if assessment.design:
        _add_covariate_or_doubt(selection, name, assessment, [assessment.design, assessment.content])
    elif assessment.follow_up_reason:
        selection.excluded[name] = f"It {assessment.follow_up_reason}"
    else:
        _add_covariate_or_doubt(selection, name, assessment, [assessment.identifier, assessment.content])


def _select_non_model_column(
    selection: Selection, name: str, assessment: Assessment, *, is_untrusted: bool
) -> None:
    """Leave out a column that the model does not use, rather than ask, unless it may change the design."""
    doubt = _find_suspicion(assessment) or assessment.content
    if assessment.design:
        selection.doubts[name] = assessment.design
    elif doubt:
        selection.excluded[name] = f"The model does not use it, and it {doubt.reason}"
    elif is_untrusted:
        selection.excluded[name] = "The model does not use it, and the table holds data from after time 0."
    else:
        _add_covariate_or_doubt(selection, name, assessment, [])


def _add_covariate_or_doubt(
    selection: Selection, name: str, assessment: Assessment, doubts: list[Doubt | None]
) -> None:
    if any(doubts) or assessment.values is None:
        selection.doubts[name] = _merge_doubts(doubts)
        return
    selection.covariates[name] = assessment.values
    if reason := assessment.leak or assessment.warning:
        selection.kept_leaks[name] = f"It {reason}"


def _find_suspicion(assessment: Assessment) -> Doubt | None:
    reason = assessment.follow_up_reason
    return Doubt(reason, suspect=True) if reason else assessment.identifier


def _merge_doubts(doubts: list[Doubt | None]) -> Doubt:
    raised = [doubt for doubt in doubts if doubt]
    return Doubt(
        " It also ".join(doubt.reason for doubt in raised),
        tuple(value for doubt in raised for value in doubt.values),
        next((doubt.role for doubt in raised if doubt.role), ""),
        any(doubt.suspect for doubt in raised),
    )


def _make_covariate_question(
    assessor: Assessor,
    candidates: Mapping[str, Assessment],
    selection: Selection,
    follow_up_columns: list[str],
) -> Question:
    """List the candidates, the suspect ones first, each with its concordance."""
    doubts = {}
    for name, assessment in candidates.items():
        suspicion = (
            replace(assessment.design, suspect=True) if assessment.design else _find_suspicion(assessment)
        )
        doubt = _merge_doubts([suspicion, assessment.content])
        doubts[name] = replace(doubt, concordance=assessor.compute_concordance(assessment.values))
    order = sorted(doubts, key=lambda name: not doubts[name].suspect)
    suggested = [*selection.covariates, *(name for name in doubts if not doubts[name].suspect)]
    return Question({name: doubts[name] for name in order} | selection.doubts, follow_up_columns, suggested)
