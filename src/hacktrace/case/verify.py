"""Redoing a case's arithmetic from its evidence and its stored stops, and naming what differs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from hacktrace.case import store
from hacktrace.case.contents import Contents
from hacktrace.errors import StoreError
from hacktrace.notices import Notice
from hacktrace.trace.files import read_json, read_parquet, reading
from hacktrace.trace.model import Trace

_MOST_A_FILE = 5


@dataclass(frozen=True)
class Verification:
    differences: tuple[str, ...]
    checked: tuple[str, ...]
    """What holds if there are no differences."""
    not_checked: tuple[str, ...]
    manifest_sha256: str
    judged_otherwise: tuple[str, ...]
    """Where today's rules would not stop as the case does. That is no fault of the case."""
    transactions: int

    @property
    def verified(self) -> bool:
        return not self.differences


def verify_case(folder: str | Path) -> Verification:
    """Reads nothing but the case: no index, no labels and no network."""
    folder = Path(folder)
    differences, judged = list(_unfinished_change(folder)), list[str]()
    found = store.open_store(folder)
    files, altered = found.read_as_found(found.hashes)
    differences += [
        Notice("file_changed" if n in files else "file_missing", file=n) for n in altered
    ]
    contents, traces, transactions = Contents(folder.resolve().name, files, found.version), [], 0
    try:
        _ = contents.prices
        traces = [leg.trace for leg in contents.legs.values()]
        for trace in traces:
            with reading(trace.name):
                differences += _differences(trace)
                judged += trace.judged_otherwise()
                transactions += trace.transactions
    except StoreError as error:
        differences.append(Notice.from_stored(str(error)))
    checked = dict.fromkeys(code for trace in traces for code in trace.verified)
    trusted = dict.fromkeys(code for trace in traces for code in trace.unverified)
    return Verification(
        tuple(differences),
        tuple(map(Notice, ("verified_hashes", *checked))),
        tuple(map(Notice, (*trusted, "unverified_judgements", "unverified_sender"))),
        store.sha256(found.manifest),
        tuple(judged),
        transactions,
    )


def _unfinished_change(folder: Path) -> Iterator[str]:
    """Another program reads the files in their places, so those must be the ones verified."""
    if (found := store.open_store(folder)).misplaced():
        with suppress(StoreError), store.changing(folder):
            found = store.open_store(folder)
        yield from (Notice("file_not_in_place", file=name) for name in found.misplaced())


def _differences(trace: Trace) -> Iterator[Notice]:
    for file, redone in trace.recomputed().items():
        if file in trace.stored:
            yield from islice(_compare(trace, file, redone), _MOST_A_FILE)
        else:
            yield Notice("file_missing", file=file)
    yield from trace.unsupported()


def _compare(trace: Trace, file: str, redone: pl.DataFrame | dict[str, Any]) -> Iterator[Notice]:
    """By content, since another version of the Parquet library writes other bytes."""
    try:
        if isinstance(redone, dict):
            yield from _compare_documents(file, "", read_json(trace.stored, file, dict), redone)
        else:
            held = read_parquet(trace.stored[file], redone.schema)
            yield from _compare_tables(trace, file, held, redone)
    except ValueError, RecursionError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
        yield Notice("file_unreadable", file=file)


def _compare_documents(file: str, place: str, held: Any, redone: Any) -> Iterator[Notice]:
    if isinstance(held, dict) and isinstance(redone, dict):
        for key in redone:
            yield from _compare_documents(file, f"{place}.{key}", held.get(key), redone[key])
    elif redone != (datetime.fromisoformat(str(held)) if isinstance(redone, datetime) else held):
        values = {"stored": f"{held!s:.300}", "redone": f"{redone!s:.300}"}
        yield Notice("value_differs", file=file, subject=place[1:], **values)


def _compare_tables(
    trace: Trace, file: str, held: pl.DataFrame, redone: pl.DataFrame
) -> Iterator[Notice]:
    shared = min(held.height, redone.height)
    unequal = [held[name][:shared].ne_missing(redone[name][:shared]) for name in redone.columns]
    for row in pl.DataFrame(unequal).select(pl.any_horizontal(pl.all())).to_series().arg_true():
        found, expected = held.row(row, named=True), redone.row(row, named=True)
        subject, wanted = trace.subject(found), trace.subject(expected)
        if subject != wanted:
            yield Notice("row_differs", file=file, subject=subject, redone=wanted)
            return
        columns = [name for name in expected if found[name] != expected[name]][:3]
        said, given = (", ".join(f"{c} {side[c]}" for c in columns) for side in (found, expected))
        yield Notice("value_differs", file=file, subject=subject, stored=said, redone=given)
    for code, table in (("row_extra", held), ("row_missing", redone)):
        if table.height > shared:
            yield Notice(code, file=file, subject=trace.subject(table.row(shared, named=True)))
