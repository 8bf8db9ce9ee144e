import pytest

from yatsurv_app.components import bands


@pytest.fixture(autouse=True)
def disable_automatic_bands(monkeypatch):
    """Turn the bands off by default and reduce their refits, so that page tests do not wait for 79 fits."""
    monkeypatch.setattr(bands, "MAX_AUTOMATIC_ELEMENTS", 0)
    monkeypatch.setattr(bands, "REFIT_COUNT", 20)
    monkeypatch.setattr(bands, "REDUCED_REFIT_COUNT", 20)
