"""Infrastructure with no statistics in it: caching, parallel jobs, JIT compilation, progress and file writing."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
