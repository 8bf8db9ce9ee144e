from .calculator import CALCULATOR as CALCULATOR
from .calculator import MAX_HORIZONS as MAX_HORIZONS
from .validation import validation_report as validation_report
