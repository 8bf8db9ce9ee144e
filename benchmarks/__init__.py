"""Measurements. ``python -m benchmarks`` runs them; each module's ``measure`` yields its rows."""
