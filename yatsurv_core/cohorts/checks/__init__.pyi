from .screening import MISSING_CODES as MISSING_CODES
from .selection import NOT_DECLARED as NOT_DECLARED
