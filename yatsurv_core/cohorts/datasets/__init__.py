"""The built-in cohorts: their sources, their codebooks and ``load_cohort``."""
