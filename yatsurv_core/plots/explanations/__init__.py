"""Figures for the results of ``Explainer``. ``label`` turns a column into its name for display."""

from .fit import plot_cox_snell as plot_cox_snell
from .fit import plot_performance as plot_performance
from .fit import plot_residuals as plot_residuals
from .fit import plot_roc as plot_roc
from .importance import plot_importance as plot_importance
from .importance import plot_importance_over_time as plot_importance_over_time
from .patient import plot_prototype_table as plot_prototype_table
from .patient import plot_survlime as plot_survlime
from .patient import plot_survlime_curves as plot_survlime_curves
from .profiles import plot_pair_profile as plot_pair_profile
from .profiles import plot_profile as plot_profile
from .profiles import plot_profile_at as plot_profile_at
from .survshap import plot_beeswarm as plot_beeswarm
from .survshap import plot_shap_curves as plot_shap_curves
from .survshap import plot_shap_dependence as plot_shap_dependence
from .survshap import plot_shap_importance as plot_shap_importance
from .survshap import plot_survshap as plot_survshap
from .survshap import plot_survshap_at as plot_survshap_at
