"""Validation of a model on a cohort: metrics at a horizon, subgroups and comparisons."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
