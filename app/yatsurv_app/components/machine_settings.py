"""The controls for the kernels and settings of Random Machines. They accept only built-in kernels and numbers."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from yatsurv_app.components import controls
from yatsurv_app.jobs import make_cache_key
from yatsurv_app.state import Session
from yatsurv_core.cohorts import Cohort
from yatsurv_core.models.svm import DEFAULT_MIX, DEFAULT_RANK_RATIO, GUIDE_MIX, PARAMETERS, RandomMachines
from yatsurv_core.runtime import Progress
from yatsurv_core.trial import MachinesStudy, study_machines

_SETTING_PREFIX = "view.machines-set-"
_TRAINED_PARAMETER = "view.machines-trained"
_PRESETS = {"Default": DEFAULT_MIX, "Guide's example": GUIDE_MIX}
_DEFAULTS = RandomMachines(DEFAULT_MIX).get_params()
_HELP = {
    "rank_ratio": "0 regresses log time, 1 ranks patients, and a value between mixes the two.",
    "alpha": "The weight of the loss. Larger means less regularisation.",
    "gamma": "Larger is more local. Automatic is 1 over the number of encoded columns.",
    "degree": "The power of the polynomial.",
    "coef0": "The constant added before taking the power.",
    "A": "The width of the wavelet, in standard deviations.",
    "bias": "Added to the inner product of two patients before it is squared.",
    "epsilon": "Added to the squared distance. Smaller is more local.",
}
_SETTING_NAMES = {*_DEFAULTS, *(f"{kernel}-{name}" for kernel in PARAMETERS for name in _HELP)}
_STEPS = {"rank_ratio": 0.25, "degree": 1.0}


def render_machine_settings(session: Session) -> dict[str, Any] | None:
    """Render the controls, and return the non-default arguments of ``RandomMachines``.

    Return None if the settings have changed since Train was last clicked.
    """
    with controls.render_row(gap="medium"):
        preset = controls.render_select(
            "view.machines-preset",
            "Start from",
            list(_PRESETS),
            reset_prefix=_SETTING_PREFIX,
            width=180,
            help="The guide's example is four regression SVMs, from the R package FastSurvivalSVM.",
        )
        labels = {name: name for name in PARAMETERS}
        kernels = controls.render_pills(
            f"{_SETTING_PREFIX}kernels", "Kernels", labels, list(_PRESETS[preset])
        )
        # Never disabled: the click that commits a typed value would be lost.
        is_clicked = st.button("Train", type="primary")
        st.button(
            "Reset", on_click=session.clear_parameters, args=[_SETTING_PREFIX], icon=":material/restart_alt:"
        )
    session.reject_unknown_parameters(_SETTING_PREFIX, _SETTING_NAMES)
    with controls.render_expander("view.machines-settings", "Settings"):
        values = _render_ensemble_settings()
        values["kernels"] = {name: _render_kernel_settings(name, preset) for name in kernels}
    settings = {name: value for name, value in values.items() if value != _DEFAULTS[name]}
    digest = make_cache_key(settings).digest[:8]
    if is_clicked:
        session.set_parameters({_TRAINED_PARAMETER: digest if settings else None})
    if settings and kernels and session.get_parameter(_TRAINED_PARAMETER) != digest:
        return None
    return settings


def train_machines(
    settings: Mapping[str, Any], seed: int, train: Cohort, test: Cohort, progress: Progress
) -> MachinesStudy:
    return study_machines(RandomMachines(**settings, random_state=seed), train, test, progress=progress)


def _render_ensemble_settings() -> dict[str, Any]:
    columns = iter(st.columns(4, gap="medium"))

    def render_setting(
        name: str, label: str, minimum: float, maximum: float, step: float, help_text: str
    ) -> Any:
        default = _DEFAULTS[name] or maximum
        with next(columns):
            return controls.render_slider(
                f"{_SETTING_PREFIX}{name}", label, default, minimum, maximum, step, help=help_text
            )

    machine_count = render_setting(
        "n_machines", "Machines", 10, 300, 10, "Each is one SVM on a bootstrap sample."
    )
    fraction = render_setting(
        "mtry", "Fraction of variables", 0.1, 1.0, 0.05, "Each machine samples this fraction (mtry)."
    )
    crop = render_setting("crop", "Crop", 0.0, 0.5, 0.01, "A kernel with this weight or less is dropped.")
    holdout = render_setting(
        "holdout", "Holdout", 0.1, 0.5, 0.05, "The fraction of training rows held out to weight the kernels."
    )
    return {
        "n_machines": machine_count,
        "mtry": float(fraction) if fraction < 1 else None,
        "crop": crop,
        "holdout": holdout,
    }


def _render_kernel_settings(kernel: str, preset: str) -> dict[str, Any]:
    """Render a row of inputs for ``kernel``. The result omits empty inputs and the default ``rank_ratio``."""
    defaults = {"rank_ratio": DEFAULT_RANK_RATIO, **_PRESETS[preset].get(kernel, {})}
    heading, *columns = st.columns(6, vertical_alignment="bottom")
    heading.markdown(f"**{kernel}**")
    settings: dict[str, Any] = {"kernel": kernel}
    for column, name in zip(columns, ("rank_ratio", "alpha", *PARAMETERS[kernel]), strict=False):
        with column:
            value = controls.render_number_input(
                f"{_SETTING_PREFIX}{kernel}-{name}",
                name.replace("_", " "),
                float(defaults[name]) if name in defaults else None,
                optional=True,
                step=_STEPS.get(name, 0.1),
                placeholder="automatic",
                help=_HELP[name],
            )
        if value is not None and (name, value) != ("rank_ratio", DEFAULT_RANK_RATIO):
            settings[name] = int(value) if name == "degree" and value.is_integer() else value
    return settings
