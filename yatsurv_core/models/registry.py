"""Models by name. Each class is imported on first use, so that listing the names costs nothing."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from yatsurv_core.exceptions import InputError

if TYPE_CHECKING:
    from .base import SurvivalModel


@dataclass(frozen=True)
class _RegistryEntry:
    label: str
    relative_path: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    published_settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def class_path(self) -> str:
        return f"{__package__}.{self.relative_path}"


_PUBLISHED_RECIPE: dict[str, Any] = {"recipe": "published"}
_PUBLISHED_PROTOCOL = {"shuffle": False, "as_published": True}
_REGISTRY = {
    "cox": _RegistryEntry("Cox", "cox:CoxSurvival", published_settings={"ties": "breslow", "ridge": 0.01}),
    "cox-spline": _RegistryEntry("Spline Cox", "spline_cox:SplineCoxSurvival"),
    "weibull": _RegistryEntry("Weibull", "weibull:WeibullSurvival"),
    "coxnet": _RegistryEntry("Coxnet", "coxnet:CoxnetSurvival", published_settings=_PUBLISHED_RECIPE),
    "forest": _RegistryEntry("Forest", "forest:SurvivalForest"),
    "deepsurv": _RegistryEntry("DeepSurv", "deepsurv:DeepSurv", published_settings=_PUBLISHED_PROTOCOL),
    "yat": _RegistryEntry(
        "Yat", "yat.estimator:YatSurvival", published_settings=_PUBLISHED_RECIPE | _PUBLISHED_PROTOCOL
    ),
    "yat-published": _RegistryEntry(
        "Yat, published recipe", "yat.estimator:YatSurvival", _PUBLISHED_RECIPE, _PUBLISHED_PROTOCOL
    ),
    "machines": _RegistryEntry("Random Machines", "svm.ensemble:RandomMachines"),
}

MODEL_LABELS = {name: entry.label for name, entry in _REGISTRY.items()}
CLASSICAL_MODELS = ("cox", "coxnet", "forest")
TRIAL_MODELS = (*CLASSICAL_MODELS, "deepsurv", "yat")


def check_model_names(names: Iterable[str] | str) -> tuple[str, ...]:
    """Return registered model names, each once, from a list or a comma-separated string."""
    raw_names = names.split(",") if isinstance(names, str) else names
    normalized_names = tuple(dict.fromkeys(str(name).strip().lower() for name in raw_names))
    for name in normalized_names or ("",):
        if name not in _REGISTRY:
            raise InputError(f"There is no model '{name}'. Choose from {', '.join(_REGISTRY)}.")
    return normalized_names


def make_model(
    name: str, *, as_published: bool = False, random_state: int = 0, **settings: Any
) -> SurvivalModel:
    """Return an unfitted model by its name.

    Parameters
    ----------
    name : str
        Such as ``"yat"``, ``"cox"`` or ``"forest"``.
    as_published : bool
        Use the model's settings in the published trial.
    random_state : int
        The seed, for a model that takes one.
    **settings
        Arguments of the model's constructor.

    Returns
    -------
    SurvivalModel
    """
    entry = _REGISTRY[check_model_names([name])[0]]
    model = pkgutil.resolve_name(entry.class_path)()
    defaults = dict(entry.settings)
    if as_published:
        defaults |= entry.published_settings
    if "random_state" in model.get_params():
        defaults["random_state"] = random_state
    return model.set_params(**defaults | settings)


def get_supported_designs(name: str) -> tuple[str, ...]:
    """Return the study designs under which the model ``name`` can be fitted."""
    return make_model(name)._supported_designs


def can_fit_wide_table(name: str) -> bool:
    """Return whether the model ``name`` accepts more than ``MAX_ENCODED_COLUMNS`` columns."""
    return make_model(name)._supports_wide_tables


def get_model_name(model: object) -> str | None:
    """Return the first registered name of the class of ``model``; None for any other class, a subclass included."""
    class_path = f"{type(model).__module__}:{type(model).__name__}"
    return next((name for name, entry in _REGISTRY.items() if entry.class_path == class_path), None)


def get_model_label(model: object) -> str:
    """Return the display name of a registered class, and the class name of any other."""
    name = get_model_name(model)
    return MODEL_LABELS[name] if name else type(model).__name__
