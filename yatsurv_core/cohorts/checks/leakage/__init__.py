"""Detection of target leakage from the structure of a column. Strength alone is no evidence of it."""
