"""The user interface: the ``yatsurv`` command, and the dashboard, which ``show`` opens from Python."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
