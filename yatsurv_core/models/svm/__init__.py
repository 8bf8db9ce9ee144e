"""Kernel survival SVMs, and Random Machines: a bagged ensemble of them with a mix of kernels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
