"""Inference on a cohort's covariates: hazard ratios, the test of proportional hazards, and sample size."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
