"""Writing a result so that it appears whole or not at all, and replaces nothing unasked."""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout

from hacktrace.errors import InputError, StoreError

MANIFEST = "case.json"
DRAFT = ".hacktrace-draft-"


def refuse_existing(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """The rule for every writer, applied before the work starts. An empty folder is free.

    Not even `overwrite` lets a result replace what it is made from, or a file of any case.
    """
    if not path.exists():
        return
    place = path.resolve()
    for given in inputs:
        if given.exists() and (path.samefile(given) or given.resolve() in place.parents):
            raise InputError(
                f"{path} is one of the inputs, so it is not replaced. Choose another place."
            )
    for folder in place.parents[:4] if path.is_file() else ():
        name = place.relative_to(folder).as_posix()
        if (manifest := folder / MANIFEST).is_file() and (
            name == MANIFEST or f'"{name}":'.encode() in manifest.read_bytes()
        ):
            raise InputError(f"{path} is a part of the case {folder}. Choose another place.")
    if not overwrite and not is_empty(path):
        raise InputError(f"{path} already exists. Choose another `out`, or add `overwrite`.")


def is_empty(folder: Path) -> bool:
    """What a killed command left behind does not count."""
    own = (DRAFT, ".pending", ".lock")
    return folder.is_dir() and all(path.name.startswith(own) for path in folder.iterdir())


def write_file(path: Path, content: bytes) -> None:
    """Create or replace one file."""
    with writing(path):
        draft = _draft_in(path.parent)
        try:
            write_durably(draft, content)
            _replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def write_folder(folder: Path, files: Mapping[str, bytes], inputs: Collection[Path] = ()) -> None:
    """Put files into a folder, leaving its other files alone."""
    for name in files:
        refuse_existing(folder / name, overwrite=True, inputs=inputs)
    with filling(folder) as draft:
        for name, content in files.items():
            write_durably(draft / name, content)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A hidden folder to write in, whose files then go to `folder`.

    Nothing changes until every byte is on disk, and a new folder appears in one step.
    """
    with writing(folder):
        exists = folder.is_dir()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with staged(folder if exists else folder.parent) as draft:
            yield draft
            if not exists:
                draft.rename(folder)
            for path in sorted(filter(Path.is_file, draft.rglob("*"))):
                place = folder / path.relative_to(draft)
                place.parent.mkdir(parents=True, exist_ok=True)
                _replace(path, place)


@contextmanager
def staged(parent: Path) -> Iterator[Path]:
    """A hidden folder, which is removed afterwards unless it was renamed."""
    draft = _draft_in(parent)
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked(path: Path, busy: str) -> Iterator[None]:
    """Be the only holder of this lock, or fail with the message `busy`."""
    lock = FileLock(path, blocking=False, thread_local=False)
    with writing(path.parent):
        try:
            lock.acquire()
        except Timeout:
            raise StoreError(busy) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a message that says what to do."""
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space or choose a folder that you can write to, then run again."
        ) from error


def flush(path: Path) -> None:
    with path.open("r+b") as file:  # Windows flushes only what is open for writing.
        os.fsync(file.fileno())


def flush_folder(folder: Path) -> None:
    """Make its names last. Windows cannot open a folder, and has no need to."""
    with suppress(PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":  # There, fsync leaves everything in the drive's cache.
                import fcntl

                with suppress(OSError):
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses for as long as a reader has the file open."""
    for pause in (0.01, 0.1, 1):
        try:
            draft.replace(path)
            return
        except PermissionError:
            time.sleep(pause)
    draft.replace(path)


def _draft_in(parent: Path) -> Path:
    return parent / f"{DRAFT}{secrets.token_hex(6)}"


def write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
