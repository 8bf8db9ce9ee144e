from .cohorts.catalogue import load_cohort as load_cohort
from .cohorts.cohort import Cohort as Cohort
from .cohorts.reading import read_cohort as read_cohort
from .cohorts.reading import read_covariates as read_covariates
from .cohorts.simulation import simulate_cohort as simulate_cohort
from .errors import InputError as InputError
from .explain.explainer import Explainer as Explainer
from .models.catalogue import make_model as make_model
from .models.cox import CoxSurvival as CoxSurvival
from .models.coxnet import CoxnetSurvival as CoxnetSurvival
from .models.deepsurv import DeepSurv as DeepSurv
from .models.file import load_model as load_model
from .models.forest import SurvivalForest as SurvivalForest
from .models.machines.ensemble import RandomMachines as RandomMachines
from .models.machines.kernels import kernel_grid as kernel_grid
from .models.machines.kernels import make_kernel as make_kernel
from .models.machines.svm import KernelSurvivalSVM as KernelSurvivalSVM
from .models.prediction import predict_patients as predict_patients
from .models.yat.estimator import YatSurvival as YatSurvival
from .report.validation import validation_report as validation_report
from .survival.outcome import make_outcome as make_outcome
from .trial.run import run_trial as run_trial
from .validation.validate import validate as validate

__version__: str
