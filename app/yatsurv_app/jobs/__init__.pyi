from .cache_keys import make_cache_key as make_cache_key
from .job_runner import JobArgument as JobArgument
from .job_runner import JobRunner as JobRunner
from .job_runner import get_shared_scheduler as get_shared_scheduler
from .scheduler import Scheduler as Scheduler
