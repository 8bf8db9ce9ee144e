"""The HTTP server and its privacy safeguards. It serves the callable that it is given, and imports no page."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
