from .cox_table import make_cox_table as make_cox_table
from .hazard_ratios import HazardRatios as HazardRatios
from .ph_test import find_ph_violations as find_ph_violations
