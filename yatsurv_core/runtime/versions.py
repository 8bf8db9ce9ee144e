"""The dependencies whose versions can change a result."""

LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "scikit-survival", "lifelines", "torch")
