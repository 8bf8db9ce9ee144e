"""Background computation for pages: cache keys, the scheduler, and the runner that pages call."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
