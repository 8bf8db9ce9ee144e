"""From bytes to a ``Table``, and from a ``Table`` to typed columns.

``formats`` opens a file, and ``columns`` decides what each column holds. ``outcomes`` reads the times,
``statuses`` the events, and ``design`` the rest of the study's design.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
