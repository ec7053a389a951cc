"""Redoing a trace from a case's own evidence, and naming whatever differs."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from hacktrace.case.accounts import account_differences, is_account_case
from hacktrace.case.store import MANIFEST, CaseFiles, read_case_files
from hacktrace.case.tracing import conclude, require_traced
from hacktrace.errors import StoreError
from hacktrace.trace import files as stored

_MOST_A_FILE = 5
_HASHES = "Every file has the hash that the manifest records."
_REDONE = "Tracing again from the evidence gives every stored amount, class and transfer."
_CHAINED = "Each input spends the amount that its parent paid, and no output is spent twice."
_BEYOND_THE_CASE = (
    "That the transactions are in the blocks named, and the blocks on the best chain. The case "
    "holds no signatures, so look the txids up on a node that you trust.",
    "That the unspent outputs were unspent at the tip, and that a seed address got no more.",
    "The clusters, wallet histories and kinds of CoinJoin, which are taken as recorded.",
    "That the labels and the analyst's decisions are true.",
)
_UNSIGNED = (
    "That nobody rewrote the evidence, the results and the manifest together. Compare the "
    "manifest's hash with the one that the sender gave you."
)


@dataclass(frozen=True)
class Verification:
    differences: tuple[str, ...]
    checked: tuple[str, ...]
    """What holds if there are no differences."""
    not_checked: tuple[str, ...]
    manifest_sha256: str

    @property
    def verified(self) -> bool:
        return not self.differences


def verify_case(folder: str | Path) -> Verification:
    """Reads nothing but the case: no index, no labels and no network."""
    case = read_case_files(Path(folder), allow_altered=True)
    differences = [
        f"{name} has changed since the case was written."
        if name in case.files
        else f"{name} is missing."
        for name in case.altered
    ]
    if accounts := is_account_case(case):
        not_checked = ["That the ledger rows in the case are the bank's, and complete."]
    else:
        require_traced(case)
        not_checked = list(_BEYOND_THE_CASE)
    try:
        differences += account_differences(case) if accounts else _trace_differences(case)
    except StoreError as error:
        differences.append(str(error))
    checked = (_HASHES, _REDONE) if accounts else (_HASHES, _CHAINED, _REDONE)
    return Verification(
        tuple(differences), checked, (*not_checked, _UNSIGNED), _manifest_hash(case)
    )


def _manifest_hash(case: CaseFiles) -> str:
    return hashlib.sha256((case.folder / MANIFEST).read_bytes()).hexdigest()


def _trace_differences(case: CaseFiles) -> Iterator[str]:
    name = case.folder.resolve().name
    plan = stored.plan_from_files(name, case.files)
    evidence = stored.evidence_from_files(name, case.files)
    with stored.reading(name):
        _, redone = conclude(name, plan, evidence, simulated=stored.is_simulated(name, case.files))
    for file, content in redone.items():
        if file in case.files and case.files[file] != content:
            for difference in islice(_compare(file, case.files[file], content), _MOST_A_FILE):
                yield f"{file}: {difference}"
        elif file not in case.files and file not in case.altered:
            yield f"{file} is missing."


def _compare(file: str, held: bytes, redone: bytes) -> Iterator[str]:
    """By content, since another version of the Parquet library writes other bytes."""
    try:
        if file.endswith(".parquet"):
            table = pl.read_parquet(redone)
            yield from _compare_tables(stored.read_table(held, table.schema), table)
        else:
            yield from _compare_documents("it", json.loads(held), json.loads(redone))
    except (ValueError, RecursionError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        yield "it cannot be read, or has other columns."


def _compare_documents(place: str, held: Any, redone: Any) -> Iterator[str]:
    if isinstance(held, dict) and isinstance(redone, dict):
        for key in redone:
            inner = key if place == "it" else f"{place}.{key}"
            yield from _compare_documents(inner, held.get(key), redone[key])
    elif held != redone:
        yield f"{place} is {held!r:.300}, but the evidence gives {redone!r:.300}."


def _compare_tables(held: pl.DataFrame, redone: pl.DataFrame) -> Iterator[str]:
    shared = min(held.height, redone.height)
    unequal = [held[name][:shared].ne_missing(redone[name][:shared]) for name in redone.columns]
    for row in pl.DataFrame(unequal).select(pl.any_horizontal(pl.all())).to_series().arg_true():
        found, expected = held.row(row, named=True), redone.row(row, named=True)
        if _subject(found) != _subject(expected):
            yield f"{_subject(found)} stands where the evidence gives {_subject(expected)}."
            return
        columns = [name for name in expected if found[name] != expected[name]][:3]
        said, given = (", ".join(f"{c} {side[c]}" for c in columns) for side in (found, expected))
        yield f"{_subject(found)} has {said}, but the evidence gives {given}."
    if held.height > shared:
        yield f"{_subject(held.row(shared, named=True))} is there, but not in the evidence."
    elif redone.height > shared:
        yield f"{_subject(redone.row(shared, named=True))} is missing."


def _subject(row: dict[str, Any]) -> str:
    if "vout" in row:
        return f"output {row['txid']}:{row['vout']}"
    return f"transaction {row['txid']}" if "txid" in row else str(next(iter(row.values())))
