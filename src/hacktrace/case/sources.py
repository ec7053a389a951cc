"""The ledger and the labels that a case was traced with on this machine.

They are kept in the user's home, so a case from someone else can never choose what is read.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import msgspec
import polars as pl

from hacktrace.errors import StoreError
from hacktrace.labels import Labels, label_sets, load_labels
from hacktrace.labels.store import removed_origins
from hacktrace.ledger.protocol import Ledger
from hacktrace.notices import Notice
from hacktrace.runtime.atomic import write_file
from hacktrace.runtime.home import data_folder
from hacktrace.tables.options import PLAIN, Dialect, ReadingOptions, one_or_more
from hacktrace.trace.model import LedgerFile, Trace
lazy from hacktrace.ledger.index import open_index

LedgerLike = Ledger | LedgerFile | str | Path | Sequence[str | Path]
"""A path is an index's folder, or a file of transfers between accounts. Several are files."""
LabelsLike = Labels | str | Path | Sequence[str | Path]
"""The stored label sets are added to paths, and not to `Labels`."""


@dataclass(frozen=True)
class Sources:
    index: str | None = None
    labels: tuple[str, ...] = ()
    ledger: str | None = None
    opening_balances: str | None = None
    services: tuple[str, ...] = ()
    dialect: Dialect = PLAIN
    fingerprint: str | None = None
    """Of the label files and sets, as they were when the case was last traced."""
    first_tip: int | None = None
    """The height at which the analyst first saw the case. What came later is news to `watch`."""
    more_ledgers: tuple[str, ...] = ()
    """The files after the first, if several make up the ledger."""

    def with_ledger(self, ledger: Ledger | LedgerFile | None) -> Self:
        if isinstance(ledger, LedgerFile):
            return replace(
                self,
                ledger=_absolute(ledger.paths[0]),
                more_ledgers=tuple(map(_absolute, ledger.paths[1:])),
                opening_balances=_absolute(ledger.opening_balances)
                if ledger.opening_balances
                else None,
                services=tuple(
                    _absolute(s) if _is_file(s) else str(s) for s in ledger.reading.services
                ),
                dialect=ledger.reading.dialect,
            )
        folder = getattr(ledger, "folder", None)
        return replace(self, index=_absolute(folder)) if folder else self

    def first_seen(self, trace: Trace) -> Self:
        tip = trace.origin.tip
        return replace(self, first_tip=tip.height) if tip and self.first_tip is None else self

    def with_labels(self, labels: Labels) -> Self:
        files = dict.fromkeys([*self.labels, *map(str, labels.files)])
        places = [*labels.files, *(stored.path for stored in labels.sets)]
        return replace(self, labels=tuple(files), fingerprint=_fingerprint(places))

    def open_ledger(self, given: LedgerLike | None = None) -> Ledger | LedgerFile | None:
        """The one that is given, or else the one that is remembered if it is still there."""
        if given is None:
            remembered = [self.index], [self.ledger, *self.more_ledgers]
            there = ([p for p in paths if p and Path(p).exists()] for paths in remembered)
            # Part of a ledger would end trails that the whole of it follows.
            given = next((a for a, b in zip(there, remembered, strict=True) if a == b), None)
        if not isinstance(given, str | Path | Sequence):
            return given
        paths = tuple(map(Path, one_or_more(given)))
        if len(paths) != 1 or paths[0].is_file():
            balances = Path(self.opening_balances) if self.opening_balances else None
            reading = ReadingOptions((), self.services, dialect=self.dialect)
            return LedgerFile(paths, balances, reading)

        return open_index(paths[0])

    def open_labels(self, given: LabelsLike | None = None) -> Labels:
        if isinstance(given, Labels):
            return given
        paths = dict.fromkeys(
            [*self._label_files, *(Path(p).resolve() for p in one_or_more(given or ()))]
        )
        dialect = replace(self.dialect, columns={}) if self.ledger else self.dialect
        loaded = _load(tuple(paths), msgspec.json.encode(dialect), _fingerprint(paths))
        return replace(loaded, sets=tuple(label_sets()))

    def todays_labels(self, trace: Trace, given: LabelsLike | None = None) -> Labels:
        """The case's labels still count if their file is not here, unless its set was removed."""
        labels = self.open_labels(given)
        if trace.labels.is_empty():
            return labels
        kept = trace.labels.filter(~pl.col("origin").is_in([*labels.origins, *removed_origins()]))
        absent = sorted({*kept["origin"]})
        notice = [Notice("labels_not_here", files=", ".join(absent[:3]))] if absent else []
        return replace(labels.plus(kept), notices=(*labels.notices, *notice))

    def label_notices(self, trace: Trace) -> tuple[str, ...]:
        return (Notice("labels_outdated", case=trace.name),) * self._are_labels_outdated(trace)

    def _are_labels_outdated(self, trace: Trace) -> bool:
        if self.fingerprint is not None:
            places = [*self._label_files, *(stored.path for stored in label_sets())]
            return self.fingerprint != _fingerprint(places)
        if not (self.labels or label_sets() or removed_origins()):
            return False
        tables = trace.labels, trace.labels_met(self.todays_labels(trace))
        then, now = ({*table["subject", "label", "kind"].rows()} for table in tables)
        return then != now

    @property
    def places(self) -> list[Path]:
        files = self.ledger, *self.more_ledgers, self.opening_balances, *self.labels, *self.services
        return [Path(p) for p in (self.index, *filter(_is_file, filter(None, files))) if p]

    @property
    def _label_files(self) -> list[Path]:
        return [path for path in map(Path, self.labels) if path.exists()]


def private_folder(case: Path) -> Path:
    return data_folder() / "watch" / hashlib.sha256(bytes(case.resolve())).hexdigest()[:32]


def remember(case: Path, sources: Sources) -> None:
    with suppress(StoreError):  # then they have to be named again
        write_file(_file(case), msgspec.json.encode(sources))


def recall(case: Path) -> Sources:
    try:
        return msgspec.json.decode(_file(case).read_bytes(), type=Sources)
    except OSError, msgspec.DecodeError:
        return Sources()


@lru_cache(maxsize=4)
def _load(paths: tuple[Path, ...], dialect: bytes, fingerprint: str) -> Labels:
    """A watch reads its files again only when they change."""
    return load_labels(paths, stored=False, dialect=msgspec.json.decode(dialect, type=Dialect))


def _fingerprint(places: Iterable[Path]) -> str:
    files = {file for place in places for file in (place.rglob("*") if place.is_dir() else [place])}
    stats = ((file, file.stat()) for file in sorted(files) if file.is_file())
    listed = [(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    return hashlib.sha256(repr(listed).encode()).hexdigest()


def _is_file(name: str | Path) -> bool:
    return len(str(name)) < 255 and Path(name).is_file()


def _absolute(path: str | Path) -> str:
    return str(Path(path).resolve())


def _file(case: Path) -> Path:
    return private_folder(case) / "sources.v1.json"
