"""The controls, charts and sections from which the pages in ``views`` are assembled."""
