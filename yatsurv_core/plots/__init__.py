"""Results as Plotly figures. Text that may come from a user passes through ``theme.text``."""
