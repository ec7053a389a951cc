"""A case folder: versioned files under a manifest of hashes, changed in one step.

A change is committed when its complete draft is renamed to `.pending`. The files are then moved
into place one by one. Readers look in `.pending` first, so they see the change whole even if the
writer was killed while moving, and the next writer finishes the move.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hacktrace.errors import InputError, StoreError
from hacktrace.runtime import atomic

FORMAT_VERSION = 1
MANIFEST = "case.json"
_PENDING = ".pending"
_LOCK = ".lock"
_FILE_NAME = re.compile(r"(?:[a-z0-9][a-z0-9_-]*/)?[a-z0-9][a-z0-9_.-]*")


@dataclass(frozen=True)
class CaseFiles:
    """One committed state of a case."""

    folder: Path
    files: Mapping[str, bytes]
    altered: tuple[str, ...]
    """Files that are missing or do not have the hash that the manifest records."""


def is_case(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def read_case_files(folder: Path, *, allow_altered: bool = False) -> CaseFiles:
    """Read every file that the manifest lists, and nothing outside the folder."""
    if not is_case(folder):
        raise InputError(
            f"{folder} is not a case: it has no {MANIFEST}. "
            "Make one with `hacktrace import` or `hacktrace trace`."
        )
    while True:
        manifest = _read(folder, MANIFEST)
        hashes = _parse_manifest(folder, manifest)
        files = {name: content for name in hashes if (content := _read(folder, name)) is not None}
        altered = tuple(n for n in hashes if n not in files or _sha256(files[n]) != hashes[n])
        if not altered or _read(folder, MANIFEST) == manifest:
            break  # otherwise a writer committed while we read
    if altered and not allow_altered:
        raise StoreError(
            f"{folder / altered[0]} is missing or has changed since hacktrace wrote it. "
            "Restore the case from a copy, or make it again."
        )
    return CaseFiles(folder, files, altered)


def create_case(folder: Path, files: Mapping[str, bytes], *, overwrite: bool = False) -> None:
    """Write a new case. With `overwrite` it replaces a case, but never the user's own files."""
    check_destination(folder, overwrite=overwrite)
    if is_case(folder):
        with changing(folder):
            commit(folder, files)
    else:
        atomic.write_folder(folder, _with_manifest(files))


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """Fail now, before any long work, if `create_case` would refuse this place."""
    if folder.exists() and not is_case(folder) and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not a case. Choose another --out.")
    atomic.refuse_existing(folder, overwrite=overwrite)


@contextmanager
def changing(folder: Path) -> Iterator[None]:
    """Be the case's only writer, from reading it to `commit`."""
    from filelock import FileLock, Timeout

    lock = FileLock(_inside(folder, _LOCK), blocking=False)
    with atomic.writing(folder):
        try:
            lock.acquire()
        except Timeout as error:
            raise StoreError(
                f"Another hacktrace command is changing {folder}. Wait for it to end."
            ) from error
    try:
        yield
    finally:
        lock.release()


def commit(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make these the case's files. Call it inside `changing`."""
    with atomic.writing(folder):
        _finish_pending(folder)
        with atomic.staged(folder, _with_manifest(files)) as draft:
            draft.rename(folder / _PENDING)
        _finish_pending(folder)


def _finish_pending(folder: Path) -> None:
    pending = _inside(folder, _PENDING)
    if (pending / MANIFEST).is_file():
        kept = _parse_manifest(folder, _read(folder, MANIFEST))
        try:
            before = _parse_manifest(folder, _inside(folder, MANIFEST).read_bytes())
        except StoreError:
            before = {}  # a damaged case is being replaced
        for name in before.keys() - kept.keys():
            _inside(folder, name).unlink(missing_ok=True)
        for name in [*kept, MANIFEST]:
            if (moved := _inside(folder, f"{_PENDING}/{name}")).exists():
                _inside(folder, name).parent.mkdir(exist_ok=True)
                moved.replace(folder / name)
    if pending.exists():
        shutil.rmtree(pending)


def _with_manifest(files: Mapping[str, bytes]) -> dict[str, bytes]:
    manifest = {
        "format": "hacktrace case",
        "version": FORMAT_VERSION,
        "sha256": {name: _sha256(files[name]) for name in sorted(files)},
    }
    return {**files, MANIFEST: json_bytes(manifest)}


def json_bytes(document: Any) -> bytes:
    """JSON as cases store it: the same bytes for the same content."""
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def _parse_manifest(folder: Path, content: bytes | None) -> dict[str, str]:
    try:
        manifest = json.loads(content or b"")
        if manifest["version"] > FORMAT_VERSION:
            raise StoreError(
                f"{folder} has case format {manifest['version']}, and this hacktrace reads up to "
                f"{FORMAT_VERSION}. Upgrade hacktrace to open it."
            )
        hashes = dict(manifest["sha256"])
        if odd := [name for name in hashes if not _FILE_NAME.fullmatch(name)]:
            raise ValueError(f"{odd[0]!r} is not the name of a case file")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise StoreError(
            f"{folder / MANIFEST} is damaged ({error}). Restore the case from a copy."
        ) from error
    return hashes


def _read(folder: Path, name: str) -> bytes | None:
    for place in (f"{_PENDING}/{name}", name):
        path = _inside(folder, place)
        try:
            if path.is_file():
                return path.read_bytes()
        except FileNotFoundError:
            continue  # a writer has just moved it into place
    return None


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise StoreError(f"{path} is a link that leads out of the case, so it was not opened.")
    return path


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
