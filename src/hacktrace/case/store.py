"""A case folder: versioned files under a manifest of hashes, changed in one step.

The manifest alone says what the case is. A change writes its files to `.pending`, takes effect when
it replaces the manifest, and then moves the files into place. So a file in `.pending` is read only
if it has the hash that the manifest records, and the next writer finishes a move that was killed.
"""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec

from hacktrace.errors import InputError, StoreError
from hacktrace.runtime import atomic
from hacktrace.runtime.atomic import MANIFEST
from hacktrace.tables.parquet import parquet_bytes
from hacktrace.trace.files import Files, json_bytes

FORMAT_VERSION = 2
_PENDING, _PREVIOUS, _LOCK = ".pending", ".previous", ".lock"
_FILE_NAME = r"^(?:[a-z0-9][a-z0-9_-]*/){0,3}[a-z0-9][a-z0-9_.-]*\Z"


class Damaged(StoreError):
    """As opposed to too new, in use, or unwritable."""


class Outdated(StoreError):
    """A writer has committed since the manifest was read."""


@dataclass(frozen=True)
class _Manifest:
    version: int
    sha256: dict[Annotated[str, msgspec.Meta(pattern=_FILE_NAME)], str]


@dataclass(frozen=True, eq=False)
class Store:
    """One committed state of a case."""

    folder: Path
    manifest: bytes
    version: int
    hashes: Mapping[str, str]
    intact: set[str] = field(default_factory=set)
    """The files that were read, and had their hash."""

    def read(self, names: Iterable[str]) -> dict[str, bytes]:
        files, altered = self.read_as_found(names)
        if altered:
            raise Damaged(
                f"{self.folder / altered[0]} is missing or has changed since hacktrace wrote it. "
                "Restore the case from a copy, or make it again."
            )
        return files

    def read_as_found(self, names: Iterable[str]) -> tuple[dict[str, bytes], list[str]]:
        """The files, and the names of those that are missing or have another hash."""
        files, altered = {}, []
        for name in names:
            # A writer may move it into place between two looks.
            for place in (name, f"{_PENDING}/{name}", name):
                content = _read(self.folder, place)
                if content is not None:
                    files[name] = content
                    if sha256(content) == self.hashes[name]:
                        self.intact.add(name)
                        break
            else:
                altered.append(name)
        if altered and open_store(self.folder).manifest != self.manifest:
            raise Outdated(f"Another command has just changed {self.folder}. Run again.")
        return files, altered

    def misplaced(self) -> list[str]:
        """The files whose listed content is still in `.pending`, and not in their place."""
        listed = {**self.hashes, MANIFEST: sha256(self.manifest)}
        return [
            name
            for name, digest in listed.items()
            if _has(self.folder, f"{_PENDING}/{name}", digest)
            and not _has(self.folder, name, digest)
        ]


def open_store(folder: Path) -> Store:
    content = _read(folder, MANIFEST)
    if content is None:
        raise InputError(
            f"{folder} is not a case: it has no {MANIFEST}. "
            "Make one with `hacktrace import` or `hacktrace trace`."
        )
    store = _parse(folder, content)
    # Format 1 moved the manifest last, so a kill could leave newer files under an older manifest.
    newer = _read(folder, f"{_PENDING}/{MANIFEST}") if store.version == 1 else None
    if newer and not all(_has(folder, name, digest) for name, digest in store.hashes.items()):
        return _parse(folder, newer)
    return store


@contextmanager
def changing(folder: Path) -> Iterator[None]:
    """Be the case's only writer, from reading it to `commit`."""
    busy = f"Another hacktrace command is changing {folder}. Wait for it to end."
    with atomic.locked(_inside(folder, _LOCK), busy):
        with suppress(Damaged, InputError):
            _settle(open_store(folder))
        yield


def commit(folder: Path, before: Store | None, files: Files) -> None:
    """Make these the case's files. Call it inside `changing`."""
    old = before.hashes if before else {}
    for name in files:
        if before and name not in old and _inside(folder, name).exists():
            raise InputError(
                f"The case needs the name {folder / name}, which a file of yours has. "
                "Move or rename that file, then run again."
            )
    pending = _inside(folder, _PENDING)

    def stage(name: str) -> str:
        file = files[name]
        content = file if isinstance(file, bytes) else parquet_bytes(file)
        digest = sha256(content)
        if not (before and name in before.intact and digest == old[name]):
            atomic.write_durably(pending / name, content)
        return digest

    with atomic.writing(folder):
        shutil.rmtree(pending, ignore_errors=True)
        try:
            longest_first = sorted(files, key=lambda name: -len(files[name]))
            with ThreadPoolExecutor(2) as pool:  # more would hold more files in memory at once
                hashes = dict(zip(longest_first, pool.map(stage, longest_first), strict=True))
            if before:
                atomic.write_durably(pending / _PREVIOUS, before.manifest)
        except BaseException:
            shutil.rmtree(pending, ignore_errors=True)
            raise
        listed = {"version": FORMAT_VERSION, "sha256": dict(sorted(hashes.items()))}
        atomic.write_file(folder / MANIFEST, json_bytes({"format": "hacktrace case", **listed}))
        _settle(open_store(folder), checked=True)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _settle(store: Store, *, checked: bool = False) -> None:
    """Move into place what the manifest lists, and remove what only the one before it did."""
    folder = store.folder
    if not _inside(folder, _PENDING).exists():
        return
    with atomic.writing(folder):
        for name, digest in store.hashes.items():
            waiting = _inside(folder, f"{_PENDING}/{name}")
            if waiting.is_file() and (checked or sha256(waiting.read_bytes()) == digest):
                _inside(folder, name).parent.mkdir(parents=True, exist_ok=True)
                waiting.replace(folder / name)
        previous = _read(folder, f"{_PENDING}/{_PREVIOUS}")
        for name, digest in _parse(folder, previous).hashes.items() if previous else ():
            if name not in store.hashes and _has(folder, name, digest):
                (folder / name).unlink(missing_ok=True)
        if _read(folder, MANIFEST) != store.manifest:
            atomic.write_file(folder / MANIFEST, store.manifest)
        shutil.rmtree(folder / _PENDING)


def _parse(folder: Path, content: bytes) -> Store:
    try:
        version = msgspec.json.decode(content)["version"]
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{folder} has case format {version}, and this hacktrace reads up to "
                f"{FORMAT_VERSION}. Upgrade hacktrace to open it."
            )
        return Store(folder, content, version, msgspec.json.decode(content, type=_Manifest).sha256)
    except (msgspec.DecodeError, KeyError, TypeError, RecursionError) as error:
        raise Damaged(
            f"{folder / MANIFEST} is damaged: it is not a list of a case's files and their hashes. "
            "Restore the case from a copy."
        ) from error


def _has(folder: Path, name: str, digest: str) -> bool:
    return (content := _read(folder, name)) is not None and sha256(content) == digest


def _read(folder: Path, name: str) -> bytes | None:
    path = _inside(folder, name)
    with suppress(FileNotFoundError):  # a writer has just moved it
        return path.read_bytes() if path.is_file() else None
    return None


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise StoreError(f"{path} is a link that leads out of the case, so it was not opened.")
    return path
