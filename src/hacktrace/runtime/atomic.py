"""Writing a result so that it appears whole or not at all, and replaces nothing unasked."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from hacktrace.errors import InputError, StoreError


def refuse_existing(path: Path, *, overwrite: bool) -> None:
    """Fail before the work starts if its result could not be saved. An empty folder is free."""
    taken = any(path.iterdir()) if path.is_dir() else path.exists()
    if taken and not overwrite:
        raise InputError(f"{path} already exists. Choose another --out, or add --overwrite.")


def write_file(path: Path, content: bytes) -> None:
    """Create or replace one file."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_in(path.parent)
        try:
            _write_durably(draft, content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Put files into a folder, leaving its other files alone."""
    with filling(folder) as draft:
        _write_all(draft, files)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A hidden folder to write in, whose files then go to `folder`.

    Nothing changes until every byte is on disk, and a new folder appears in one step.
    """
    with writing(folder):
        exists = folder.is_dir()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with staged(folder if exists else folder.parent, {}) as draft:
            yield draft
            if not exists:
                draft.rename(folder)
                return
            for path in sorted(filter(Path.is_file, draft.rglob("*"))):
                place = folder / path.relative_to(draft)
                place.parent.mkdir(parents=True, exist_ok=True)
                path.replace(place)


@contextmanager
def staged(parent: Path, files: Mapping[str, bytes]) -> Iterator[Path]:
    """Write files to a hidden folder, and remove it afterwards unless it was renamed."""
    draft = _draft_in(parent)
    draft.mkdir()
    try:
        _write_all(draft, files)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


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


def _draft_in(parent: Path) -> Path:
    return parent / f".hacktrace-draft-{secrets.token_hex(6)}"


def _write_all(draft: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        _write_durably(draft / name, content)


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
