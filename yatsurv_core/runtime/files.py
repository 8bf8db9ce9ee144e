"""The rules for every file that yatsurv writes."""

import os
import re
import stat
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from yatsurv_core.exceptions import InputError

PathName = str | os.PathLike[str]

# Every kind of file has its signature in its first few lines.
_HEADER_BYTES = 2048


@dataclass(frozen=True)
class FileKind:
    """A type of file that yatsurv writes, with regular expressions that match its header and its name."""

    label: str
    header_pattern: bytes = b""
    name_pattern: str = ""
    needs_fsync: bool = True

    def matches(self, name: str, content: bytes) -> bool:
        """Test whether a file with this ``name`` and ``content`` is of this kind."""
        return bool(
            re.search(self.name_pattern, name) and re.search(self.header_pattern, content[:_HEADER_BYTES])
        )


def make_html_kind(label: str) -> FileKind:
    """Return the kind of page whose head starts with ``<meta name="generator" content="yatsurv LABEL">``."""
    return FileKind(label, re.escape(f'<meta name="generator" content="yatsurv {label}">').encode())


MODEL_FILE = FileKind("model file", rb'\A\s*\{\s*"format":\s*"yatsurv-model"')
# A report without a generator tag is recognised by its first lines.
REPORT = FileKind(
    "report",
    make_html_kind("report").header_pattern
    + rb"""|img-src data: blob:">\s*<meta name="viewport" content="width=740">\s*<title>Validation of the """,
)
# Recognised by its name, a digest, so that a corrupt entry is replaced too. fsync takes longer than a fit.
CACHE_ENTRY = FileKind("cache entry", name_pattern=r"\A[0-9a-f]{64}\Z", needs_fsync=False)


def resolve_path(path: PathName) -> Path:
    """Expand ``~`` in ``path`` and resolve its symbolic links."""
    # Path.expanduser would raise on a name such as "~draft".
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def get_cache_directory() -> Path:
    """Return the directory for downloads and fits of built-in cohorts: ``YATSURV_CACHE``, or the user's cache."""
    return resolve_path(os.environ.get("YATSURV_CACHE") or platformdirs.user_cache_dir("yatsurv"))


def check_writable(path: PathName, kind: FileKind, *, inputs: Iterable[PathName] = ()) -> Path:
    """Resolve ``path``. Raise ``InputError`` if it is unwritable, one of ``inputs``, or a file of another kind."""
    target = resolve_path(path)
    if target.is_dir():
        raise InputError(f"{path} is a directory. Name a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"The directory {target.parent} does not exist. Create it, or write somewhere else.")
    if os.path.lexists(target):
        if any(source.exists() and target.samefile(source) for source in map(resolve_path, inputs)):
            raise InputError(f"{path} is one of the inputs, and would be overwritten. Name another file.")
        if not _is_replaceable(target, kind):
            raise InputError(
                f"{path} exists and is not a yatsurv {kind.label}, so it is left alone. "
                "Name another file, or delete that one first."
            )
    if not all(os.access(entry, os.W_OK) for entry in (target.parent, target) if entry.exists()):
        raise InputError(f"{path} or its directory is read-only. Write somewhere else.")
    return target


def write_file(path: PathName, content: bytes, kind: FileKind, *, private: bool = False) -> None:
    """Write ``content`` atomically, or raise ``InputError``. A file that is replaced keeps its permissions.

    A ``private`` file, which holds patient rows, is accessible only to its owner, unless it replaces one that
    was accessible to a group and not to other users.
    """
    try:
        target = check_writable(path, kind)
        if not kind.matches(target.name, content):
            raise ValueError(f"This would not be recognised as a {kind.label}, so could never be replaced.")
        _replace_file(target, content, kind, private)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def make_private_directory(path: PathName) -> None:
    """Create a directory that only its owner can access. One that exists keeps its permissions."""
    resolve_path(path).mkdir(0o700, parents=True, exist_ok=True)


def _is_replaceable(target: Path, kind: FileKind) -> bool:
    if not target.is_file():
        return False
    with target.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return not header or kind.matches(target.name, header)


def _replace_file(target: Path, content: bytes, kind: FileKind, private: bool) -> None:
    old_stat = target.stat() if target.exists() else None
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.part")
    mode = 0o600 if private or old_stat else 0o666
    try:
        with open(temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            if kind.needs_fsync:
                file.flush()
                os.fsync(file.fileno())
        if old_stat and not (private and old_stat.st_mode & stat.S_IRWXO):
            _copy_permissions(old_stat, temporary_path)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(old_stat: os.stat_result, path: Path) -> None:
    if sys.platform != "win32":
        # A member of the group may set the group, but only root may set the owner.
        with suppress(OSError):
            os.chown(path, -1, old_stat.st_gid)
            os.chown(path, old_stat.st_uid, -1)
    # One group's permissions must not be granted to another group.
    excluded_bits = 0 if path.stat().st_gid == old_stat.st_gid else stat.S_IRWXG
    # Some network and removable drives have no permissions to set.
    with suppress(OSError):
        path.chmod(stat.S_IMODE(old_stat.st_mode) & ~excluded_bits)
