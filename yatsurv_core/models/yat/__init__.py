"""The Yat model: a log-risk that is an exact sum over prototype patients."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
