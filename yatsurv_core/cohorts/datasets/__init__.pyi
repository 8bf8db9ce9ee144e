from .codebooks import CODEBOOKS as CODEBOOKS
from .registry import COHORT_TITLES as COHORT_TITLES
from .registry import DEFAULT_COHORT as DEFAULT_COHORT
from .registry import OTHER_CAUSE as OTHER_CAUSE
from .registry import load_cohort as load_cohort
