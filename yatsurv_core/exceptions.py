"""Errors that the caller can correct by changing the input, as opposed to bugs."""


class InputError(ValueError):
    """Invalid input. The message names the cause and the remedy, and can be shown to a user."""


class UnsupportedDesignError(InputError):
    """A model or a metric does not support the study design."""
