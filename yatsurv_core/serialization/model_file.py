"""The model file: one JSON document with a version and a checksum. Opening it runs no code."""

import hashlib
from collections.abc import Callable

import msgspec

from yatsurv_core.exceptions import InputError

from . import schema

FORMAT = "yatsurv-model"
# It rises whenever a field is added, so that an earlier release asks for an upgrade and does not call the file damaged.
VERSION = 6
SUFFIX = ".yatsurv"
# Far above any real model, so that a wrong file is rejected before it fills the memory.
MAX_FILE_BYTES = 200_000_000


class _Header(msgspec.Struct):
    """The fields with which every version begins."""

    format: str
    version: int


class _Envelope(_Header):
    sha256: str
    model: msgspec.Raw


def encode_document(record: schema.Model) -> bytes:
    """Return the content of the model file that holds ``record``."""
    body = msgspec.json.encode(msgspec.structs.replace(record, version=VERSION))
    envelope = _Envelope(FORMAT, VERSION, hashlib.sha256(body).hexdigest(), msgspec.Raw(body))
    content = msgspec.json.encode(envelope) + b"\n"
    schema.check_consistency(
        len(content) <= MAX_FILE_BYTES, f"it would take more than {MAX_FILE_BYTES // 10**6} MB"
    )
    return content


def decode_document(content: bytes) -> schema.Model:
    """Return the record in ``content``, once its version and checksum are verified."""
    envelope = msgspec.json.decode(content, type=_Envelope)
    schema.check_consistency(envelope.format == FORMAT and envelope.version >= 1, "its version is unknown")
    checksum = hashlib.sha256(envelope.model).hexdigest()
    schema.check_consistency(checksum == envelope.sha256, "its checksum is wrong")
    record = msgspec.json.decode(envelope.model, type=schema.Model)
    # Versions 1 and 2 do not repeat the version inside the record.
    recorded_version = record.version or min(envelope.version, 2)
    schema.check_consistency(recorded_version == envelope.version, "its version is wrong")
    return record


def read_document[Model](content: bytes, name: str, restore: Callable[[schema.Model], Model]) -> Model:
    """Return ``restore(record)`` for an untrusted file. Any fault raises an ``InputError`` that names ``name``."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than any model file can be ({MAX_FILE_BYTES // 10**6} MB).")
    remedy = "Copy it again from where it was saved, or fit the model again."
    if not content or msgspec.json.encode(_Header(FORMAT, VERSION)).startswith(content):
        raise InputError(f"{name} is empty or truncated. {remedy}")
    if FORMAT.encode() not in content[:100]:
        raise InputError(f"{name} is not a yatsurv model file. Make one with `yatsurv fit` or `model.save`.")
    try:
        version = msgspec.json.decode(content, type=_Header).version
        if version > VERSION:
            raise InputError(
                f"{name} was saved by a newer yatsurv, in format version {version}, and this one reads up to "
                f"version {VERSION}. Upgrade yatsurv."
            )
        return restore(decode_document(content))
    except (msgspec.DecodeError, schema.CorruptModelError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name} is truncated or damaged ({error}). {remedy}") from error
