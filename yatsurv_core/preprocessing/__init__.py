"""Encode a table of covariates as a numeric matrix, with parameters learned from training rows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
