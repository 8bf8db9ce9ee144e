"""Open a model file."""

from os import PathLike

from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import resolve_path
from yatsurv_core.serialization import MAX_FILE_BYTES, read_document

from .base import SurvivalModel
from .registry import make_model
from .state import restore_model


def load_model(path: str | PathLike[str]) -> SurvivalModel:
    """Open a model file. The model predicts exactly as it did before it was saved.

    Parameters
    ----------
    path : str or path
        A file written by ``model.save`` or ``yatsurv fit``.

    Returns
    -------
    SurvivalModel
    """
    try:
        with resolve_path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"The model file {path} cannot be read: {error.strerror}.") from error
    return deserialize_model(content, str(path))


def deserialize_model(content: bytes, name: str = "This file") -> SurvivalModel:
    """Return the model in the ``content`` of a model file, which error messages call ``name``."""
    return read_document(content, name, lambda record: restore_model(record, make_model))
