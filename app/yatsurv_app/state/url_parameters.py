"""The names of the parameters that a session holds and writes to the URL.

A parameter's value is text, and the prefix of its name gives its kind: what it belongs to. When that changes,
the value is retained, and it applies again when the user returns.

=============  =================================================================
``view.x``     nothing: it holds for every cohort, as a tab or a metric does
``cohort.x``   the cohort, as a variable does
``edits.x``    the selected Yat model, whichever of its causes is selected
``model.x``    that model and cause, as a selected prototype does
``patient.x``  the patient, as a what-if value does
``file.x``     an upload form. It stays with the client, and is never in a link
=============  =================================================================
"""

import fnmatch
import re

# Every dotted name that a link may hold, since most belong to a page that is not open. A page checks each ``*``.
_PATTERNS_BY_KIND = {
    "view": """alternatives calibration covariates each-split explain explain-model explain-rival heat-map internal
        internal-of-update kernels loss machines-preset machines-set-* machines-settings machines-trained metric
        model pair-method pair-output patient-model patient-output patient-view pick-by plausibility
        profile-method profile-output prototype published-figures push references refits-of-[0-9]* relevance residual
        seedings shap-output shap-patients shift sizes stability sweeps train-on-all training
        calibration-rivals machines-rivals patient-rivals trial-rivals""",
    "cohort": """bands group horizon horizons other pair-first pair-second pair-time patient-time patient-variable
        profile-time profile-variable reference-* residual-variable rivals-of-* roc-time shap-variable split-by
        patients subgroup subgroups threshold top-decile what-if within
        calibration-rivals machines-rivals patient-rivals trial-rivals""",
    "edits": "cause-[0-9]*",
    "model": "prototype",
    "patient": "*",
}
LINK_KINDS = tuple(_PATTERNS_BY_KIND)
_DOTTED_NAME = re.compile(
    "|".join(
        fnmatch.translate(f"{kind}.{pattern}")
        for kind, patterns in _PATTERNS_BY_KIND.items()
        for pattern in patterns.split()
    )
)
_KINDS_BY_SHORT_NAME = {
    "cohort": "view",
    "published": "view",
    "split": "view",
    "locality": "view",
    "cause": "cohort",
    "yat": "cohort",
    "twin": "cohort",
    "patient": "cohort",
    "edits": "edits",
}


def is_linkable(name: str) -> bool:
    """Return whether a link may hold the parameter ``name``."""
    return name in _KINDS_BY_SHORT_NAME or bool(_DOTTED_NAME.match(name))


def get_kind(name: str) -> str:
    """Return the kind of the parameter ``name``, such as "cohort", or "" if the name has no prefix."""
    if name in _KINDS_BY_SHORT_NAME:
        return _KINDS_BY_SHORT_NAME[name]
    prefix, separator, _ = name.partition(".")
    return prefix if separator else ""
