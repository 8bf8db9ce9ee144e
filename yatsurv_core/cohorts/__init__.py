"""The ``Cohort`` class, and its sources: a user's table, a built-in data set or a simulation."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
