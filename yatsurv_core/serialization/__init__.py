"""The model file: ``schema`` lists its fields, ``model_file`` encodes them, and ``components`` fills them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
