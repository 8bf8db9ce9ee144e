"""Figures from Bouhsine (2026), "The White-Box Survival Model on Trial", shown only as labelled references."""

_MODELS = ("cox", "coxnet", "forest", "deepsurv", "yat")
_CONCORDANCE = {
    "metabric": (0.6274, 0.6270, 0.6383, 0.6317, 0.6210),
    "support": (0.5698, 0.5695, 0.6119, 0.6043, 0.6065),
    "gbsg": (0.6648, 0.6653, 0.6761, 0.6702, 0.6616),
    "whas500": (0.7649, 0.7655, 0.7635, 0.7441, 0.6785),
    "flchain": (0.9275, 0.9287, 0.9171, 0.9232, 0.9093),
}


def get_published_concordance(cohort: str) -> dict[str, float]:
    """Return the mean held-out concordance by model name, or nothing if ``cohort`` was not in the published trial."""
    values = dict(zip(_MODELS, _CONCORDANCE.get(cohort, ()), strict=False))
    return values | {"yat-published": values["yat"]} if values else {}
