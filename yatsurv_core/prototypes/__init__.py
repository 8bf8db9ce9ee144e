"""Analyses of a fitted Yat model: summaries, edits, interpretability, stability, plausibility and shift."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
