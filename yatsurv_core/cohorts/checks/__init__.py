"""Checks of a user's rows and columns.

``patients`` finds repeated patients. ``assessment`` runs ``leakage``, ``identifiers`` and ``screening`` on each
column, and ``selection`` compares their findings with what the user declared.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
