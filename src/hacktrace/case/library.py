"""A library on disk: one subfolder of cases for each known group. Summaries are cached."""

import contextlib
import hashlib
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from hacktrace.attribution import stored
from hacktrace.attribution.library import Library, build_library
from hacktrace.attribution.summary import Summary, listed
from hacktrace.case.comparison import summarise_case
from hacktrace.case.load import case_names, list_cases
from hacktrace.case.store import is_case, read_case_files
from hacktrace.errors import InputError, StoreError
from hacktrace.runtime import atomic
from hacktrace.runtime.home import cache_folder
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions

_UNUSABLE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile)
_LAYOUT = "A library has one subfolder for each group, with that group's cases inside."


def load_library(
    folder: str | Path, reading: ReadingOptions = AS_WRITTEN, progress: Progress = silent
) -> Library:
    """Only cases that have changed are profiled again.

    Of `reading` only the dialect applies: the rest describes one theft.
    """
    group_of, notices = _find_cases(Path(folder))
    options = ReadingOptions(dialect=reading.dialect)
    recipe = f"{version('hacktrace')} {stored.FORMAT_VERSION} {reading.dialect}"
    paths = list(group_of)
    groups: dict[str, list[Summary]] = {}
    found = Threads().map(lambda path: _remembered(path, options, recipe), paths)
    for done, (path, name, case) in enumerate(zip(paths, case_names(paths), found, strict=True)):
        groups.setdefault(group_of[path], []).append(replace(case, name=name))
        progress("Reading the library", done + 1, len(paths))
    library = build_library(groups)
    return replace(library, notices=(*notices, *library.notices))


def _find_cases(folder: Path) -> tuple[dict[Path, str], list[str]]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {_LAYOUT}")
    entries = list_cases(folder)
    groups = {path: list_cases(path) for path in entries if path.is_dir() and not is_case(path)}
    group_of = {case: group.name for group, cases in groups.items() for case in cases}
    if not group_of:
        raise InputError(f"{folder} holds no group of cases. {_LAYOUT}")
    unused = [path.name for path in entries if not groups.get(path)]
    notice = f"Not a subfolder with cases in it, and so not in the library: {listed(unused, 8)}."
    return group_of, [notice] if unused else []


def _remembered(path: Path, options: ReadingOptions, recipe: str) -> Summary:
    """A cache that is damaged or cannot be written costs time and nothing else."""
    key = _fingerprint(path, recipe)
    place = cache_folder() / "summaries" / f"{key}.npz"
    with contextlib.suppress(*_UNUSABLE):
        return stored.from_bytes(place.read_bytes())
    summary = summarise_case(path, options)
    if _fingerprint(path, recipe) == key:
        with contextlib.suppress(StoreError):
            atomic.write_file(place, stored.to_bytes(summary))
    return summary


def _fingerprint(path: Path, recipe: str) -> str:
    digest = hashlib.sha256(recipe.encode())
    for name, content in _hashes(path):
        digest.update(name.encode(errors="replace") + content)
    return digest.hexdigest()


def _hashes(path: Path) -> Iterator[tuple[str, bytes]]:
    if is_case(path):  # its own reader sees a half-finished change whole, and follows no link out
        for name, content in read_case_files(path).files.items():
            yield name, hashlib.sha256(content).digest()
        return
    for file in filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path]):
        with file.open("rb") as opened:
            yield file.name, hashlib.file_digest(opened, "sha256").digest()
