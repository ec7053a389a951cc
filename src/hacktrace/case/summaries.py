"""Summaries of cases on disk. A case is profiled again only when it has changed."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hacktrace.attribution.summary import TheftSummary, summarise
from hacktrace.case import cache
from hacktrace.case.load import case_names, is_case, load_subnetwork
from hacktrace.case.processes import in_processes
from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.profile.build import profile_theft
from hacktrace.profile.model import DEFAULT_SETTINGS, ProfileSettings
from hacktrace.runtime.atomic import MANIFEST
from hacktrace.runtime.progress import Progress
from hacktrace.runtime.workers import Threads, Workers
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions

_CASES_A_PROCESS = 50  # fewer would not pay for its start


def summarise_case(
    path: Path, reading: ReadingOptions = AS_WRITTEN, settings: ProfileSettings = DEFAULT_SETTINGS
) -> TheftSummary:
    return summarise(profile_theft(load_subnetwork(path, reading), settings))


class CaseSet:
    """Cases with their keys. One has none if it cannot be fingerprinted, or changed while read."""

    def __init__(
        self, paths: list[Path], reading: ReadingOptions, settings: ProfileSettings, on: Workers
    ) -> None:
        if len(paths) > 1 and (reading.declared_amount or reading.declared_date):
            raise InputError(Notice("declared_for_many"))
        if absent := [path for path in paths if not path.exists()]:
            raise InputError(f"{absent[0]} does not exist.")
        # A cluster's workers have working folders of their own.
        self.names, self._paths = case_names(paths), [path.absolute() for path in paths]
        sources, services = ([*map(_absolute, n)] for n in (reading.sources, reading.services))
        labels = [Path(path).absolute() for path in reading.labels]
        self._reading = replace(reading, sources=sources, services=services, labels=labels)
        self._lists = [given for given in (*sources, *services, *labels) if isinstance(given, Path)]
        self._settings, self._workers = settings, on
        on.require_visible([*self._paths, *self._lists])
        self.keys = self._keys(self._paths)

    def summaries(self, progress: Progress, stage: str) -> list[TheftSummary]:
        found = [cache.read(key, TheftSummary) for key in self.keys]
        missing = {at: path for at, path in enumerate(self._paths) if found[at] is None}
        task = partial(summarise_case, reading=self._reading, settings=self._settings)
        count = min(self._workers.count, len(missing) // _CASES_A_PROCESS)
        apart = count > 1 and isinstance(self._workers, Threads) and all(self.keys)
        run: Any = partial(in_processes, count) if apart else self._workers.map
        made = zip(missing, run(task, missing.values()), strict=True)
        for done, (at, summary) in enumerate(made, 1):
            if self._keys([missing[at]]) != [self.keys[at]]:
                self.keys[at] = None
            cache.write(self.keys[at], summary)
            found[at] = summary
            progress(stage, done, len(missing))
        cache.trim()
        return [replace(s, name=name) for name, s in zip(self.names, found, strict=True) if s]

    def _keys(self, paths: list[Path]) -> list[str | None]:
        lists = [mark for path in self._lists for mark in _marks(path, "**/*")]
        recipe = cache.key_of(self._reading, self._settings, lists)
        marks = ([*_marks(path, "*")] for path in paths)
        return [cache.key_of(recipe, own) if all(own) and all(lists) else None for own in marks]


def _absolute(given: str | Path) -> str | Path:
    is_list = os.path.exists(given) and not os.path.isdir(given)  # noqa: PTH110, PTH112
    return Path(given).absolute() if is_list else given


def _marks(path: Path, pattern: str) -> Iterator[object]:
    """All that reading this path depends on, and False for what cannot be told beforehand."""
    try:
        if is_case(path):
            # The manifest stands for the content. The rest shows damage or a half-done change.
            statuses = {str(file.relative_to(path)): file.lstat() for file in path.rglob("*")}
            yield sorted((name, s.st_size, s.st_mtime_ns) for name, s in statuses.items())
        inside = sorted(path.glob(MANIFEST if is_case(path) else pattern))
        for file in [file for file in inside if not file.is_dir()] if path.is_dir() else [path]:
            if not file.is_file() or file.parent.as_posix() in ("/dev", "/dev/fd"):
                raise OSError("a stream can be read only once, and only by this process")
            with file.open("rb") as opened:
                head = opened.read(2**26)
                digest = hashlib.file_digest(opened, partial(hashlib.sha256, head)).digest()
            # The header that a TagPack includes may lie anywhere.
            includes = b"!" in head and b"!include" in head.replace(b"\0", b"")
            yield not includes and (str(file.relative_to(path.parent)), file.is_symlink(), digest)
    except OSError:
        yield False
