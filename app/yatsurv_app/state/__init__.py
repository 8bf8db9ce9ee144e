"""The dashboard's state: per process (model_registry), per browser (clients) and per tab (session, workspace)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
