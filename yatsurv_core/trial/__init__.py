"""Model comparison by repeated holdout: fit, cache and score models on several splits of a cohort."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
