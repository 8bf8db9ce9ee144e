"""Validation of the query parameters of an incoming link."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from yatsurv_app.state import clients
from yatsurv_app.state.url_parameters import get_kind, is_linkable
from yatsurv_core.trial import LOCALITIES, N_SPLITS

UPLOADED_COHORT = "own"
OPENED_COHORT = "opened"

# These identify the model that edits apply to, so they are validated before any page reads them.
_MODEL_PARAMETER_VALUES: dict[str, Iterable[float]] = {
    "published": (0, 1),
    "split": range(N_SPLITS),
    "locality": LOCALITIES,
}
_MAX_QUOTED_LENGTH = 60


@dataclass
class ParsedLink:
    """The parameters of a link that can be applied, and warnings about the others."""

    parameters: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def parse_link(
    query: Mapping[str, str],
    cohort_titles: Mapping[str, str],
    default_cohort: str,
    private_links: Mapping[str, Mapping[str, str]],
) -> ParsedLink:
    """Validate the names in ``query``, and the values that select the cohort and the model.

    Parameters
    ----------
    query : mapping of str -> str
        The link's query parameters.
    cohort_titles : mapping of str -> str
        The titles of the cohorts that the client may select, by their names in a link.
    default_cohort : str
        The name of the cohort that a link without a valid ``cohort`` parameter selects.
    private_links : mapping of token -> parameters
        The parameters that each value of ``private`` stands for.
    """
    link = ParsedLink(dict(query))
    requested_cohort = link.parameters.pop("cohort", default_cohort)
    token = link.parameters.pop("private", "")
    cohort = requested_cohort.lower()
    invalid_kinds: set[str] = set()
    if cohort in cohort_titles:
        if token and token not in private_links:
            link.warnings.append("The choices in this link were made in another browser, or have expired.")
        link.parameters |= private_links.get(token, {})
        if cohort != default_cohort:
            link.parameters = {"cohort": cohort} | link.parameters
    else:
        reason = _describe_missing_cohort(requested_cohort)
        link.warnings.append(f"{reason} This is {cohort_titles[default_cohort]} instead.")
        invalid_kinds = {"cohort", "edits", "model", "patient"}

    if _drop_invalid_parameters(link) & _MODEL_PARAMETER_VALUES.keys():
        invalid_kinds |= {"edits", "model"}
    dependent_names = [name for name in link.parameters if get_kind(name) in invalid_kinds]
    if dependent_names:
        link.warnings.append(f"So {', '.join(dependent_names)} could not be applied either.")
    for name in dependent_names:
        del link.parameters[name]
    return link


def describe_invalid_parameter(name: str, text: str) -> str:
    """Return the warning for a link's parameter ``name`` with the value ``text``."""
    assignment = f"{name[:_MAX_QUOTED_LENGTH]}={text[:_MAX_QUOTED_LENGTH]}"
    return f"In the link, {assignment} was not understood, and is ignored."


def _drop_invalid_parameters(link: ParsedLink) -> set[str]:
    """Remove invalid parameters from ``link`` with a warning, and return their names.

    A valid model parameter is normalized, so that each model has one scope, and is removed if it is the default, 0.
    """
    invalid_names = set()
    for name, text in list(link.parameters.items()):
        value = _parse_model_parameter(name, text)
        is_valid = value is not None if name in _MODEL_PARAMETER_VALUES else is_linkable(name)
        if not is_valid:
            link.warnings.append(describe_invalid_parameter(name, text))
            invalid_names.add(name)
        if not is_valid or value == 0:
            del link.parameters[name]
        elif value is not None:
            link.parameters[name] = f"{value:g}"
    return invalid_names


def _parse_model_parameter(name: str, text: str) -> float | None:
    """Return the permitted value of the model parameter ``name`` that ``text`` spells, or None."""
    for value in _MODEL_PARAMETER_VALUES.get(name, ()):
        if text in (f"{value:g}", str(float(value))):
            return value
    return None


def _describe_missing_cohort(name: str) -> str:
    prefix = name.lower().partition("-")[0]
    if prefix == UPLOADED_COHORT:
        return (
            "Your upload has expired, or this link came from another browser. An upload is dropped "
            f"{clients.RETENTION_SECONDS / 60:.0f} minutes after its last page closes: "
            "load it again on the Cohort page."
        )
    if prefix == OPENED_COHORT:
        return "The cohort that this link was opened on is no longer being served."
    return f"The link names an unknown cohort, {name[:_MAX_QUOTED_LENGTH]}."
