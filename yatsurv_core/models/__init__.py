"""Survival models behind one interface: see ``base.SurvivalModel`` and ``registry.make_model``."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
