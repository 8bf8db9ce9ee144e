"""``python -m yatsurv_app`` is the ``yatsurv`` command."""

import sys

from yatsurv_app.cli import main

sys.exit(main())
