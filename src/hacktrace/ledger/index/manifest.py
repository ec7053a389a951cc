"""The stored format of an index: its columns, and the manifest that commits their lengths."""

import json
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hacktrace.errors import InputError, StoreError

FORMAT = 2
MANIFEST = "index.json"
KEY_SCRIPT_BYTES = 67

_HASH, _KEY = "(32,)u1", f"({KEY_SCRIPT_BYTES},)u1"
BLOCK_TOTALS = {
    "first_transaction": "<i8",
    "first_owner": "<i8",
    "first_outside": "<i8",
    "coinjoins_before": "<i8",
    "unknown_before": "<i8",
    "data_owners_before": "<i8",
    "absorbed_before": "<i8",
    "unsigned_before": "<i8",
    "ownerless_before": "<i8",
}
"""For each block, how many came before it."""
TOTALS = BLOCK_TOTALS | {
    # For each transaction.
    "first_input": "<i8",
    "first_output": "<i8",
    # For each owner.
    "first_script_byte": "<i8",
}
"""Running totals: they start with a zero, and have one more row than what they describe."""
MARKS = {"spender": "txid", "link": "join"}
"""The only columns that change in place, and those that they point into. Readers ignore a mark
that points past their end."""
_PLAIN = {
    **dict.fromkeys(MARKS, "<u4"),
    "block_hash": _HASH,
    "block_time": "<i8",
    "txid": _HASH,
    "coinjoin": "u1",
    "fingerprint": "<u2",
    "spent_output": "<i8",
    "signing": "u1",
    "value": "<i8",
    "owner": "<u4",
    "script_byte": "u1",
    # The spent outputs of transactions before the window.
    "outside_txid": _HASH,
    "outside_vout": "<u4",
    "outside_value": "<i8",
    "outside_owner": "<u4",
    # The outputs that pay a bare key (P2PK), whose script is therefore not their owner's.
    "key_output": "<i8",
    "key_script": _KEY,
    "outside_key_output": "<i8",
    "outside_key_script": _KEY,
    # For each transaction that joined clusters: itself, and the anchor and size of the result.
    "join": "(3,)<u4",
}
COLUMNS = {name: np.dtype(kind) for name, kind in (TOTALS | _PLAIN).items()}
SINCE_FORMAT_2 = {"fingerprint", "signing", "unsigned_before", "ownerless_before"}
ENTRY, CHECKSUM = np.dtype("<i8"), np.dtype("<u4")
TABLES = ("txids", "owners", "payments", "joins")


class Run(NamedTuple):
    """One sorted file of a table. It covers the rows from `first_row` up to `end_row`."""

    serial: int
    first_row: int
    end_row: int
    entries: int

    @property
    def file(self) -> str:
        return f"{self.serial}.run"


@dataclass
class Manifest:
    network: str
    first_height: int
    lengths: dict[str, int]
    runs: dict[str, list[Run]]
    checks: dict[str, int]
    """The checksum of the file of checksums. In format 1, of the two ends of every file."""
    next_serial: int = 0
    reorgs: int = 0
    """Only a reorg rewrites what a reader can see, so readers watch this number."""
    writing: bool = False
    """Whether the marks may hold uncommitted work, which the next writer must clear."""
    format: int = FORMAT

    def rows(self) -> dict[str, int]:
        """The committed rows of each column and run, in the order of the file of checksums."""
        runs = {run.file: run.entries for table in TABLES for run in self.runs[table]}
        return dict(sorted(self.lengths.items())) | runs

    def sizes(self) -> dict[str, int]:
        """Their bytes."""
        return {name: rows * kind_of(name).itemsize for name, rows in self.rows().items()}

    def copy(self) -> Manifest:
        runs = {table: list(runs) for table, runs in self.runs.items()}
        return replace(self, lengths=dict(self.lengths), runs=runs, checks=dict(self.checks))

    def to_bytes(self) -> bytes:
        fields = asdict(self)
        version = {"hacktrace_index": fields.pop("format")}
        return json.dumps({**version, **fields, "check": _check(fields)}).encode()


def kind_of(file: str) -> np.dtype[Any]:
    return COLUMNS.get(file, ENTRY)


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        if (folder / "first_transaction").is_file():
            raise damaged(folder, f"its file {MANIFEST} is missing")
        raise InputError(f"{folder} is not an index. Make one with `hacktrace index`.")
    try:
        fields = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict[str, Any])
        if (version := msgspec.convert(fields.pop("hacktrace_index", None), int)) > FORMAT:
            raise StoreError(
                f"The index {folder} has format {version}, but this hacktrace reads up to "
                f"{FORMAT}. Upgrade hacktrace."
            )
        if fields.pop("check", None) != _check(fields):
            raise ValueError("its checksum is wrong")
        manifest = msgspec.convert(fields | {"format": version}, Manifest)
        columns = COLUMNS.keys() - (SINCE_FORMAT_2 if version == 1 else ())
        if version < 1 or manifest.lengths.keys() != columns or manifest.runs.keys() != set(TABLES):
            raise ValueError("it lists other columns than an index has")
        return manifest
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{MANIFEST} cannot be read ({error})") from error


class DamagedIndex(StoreError):
    pass


def damaged(folder: Path, cause: str) -> DamagedIndex:
    return DamagedIndex(
        f"The index {folder} is damaged: {cause}. Restore the folder from a copy, or delete the "
        "folder and run `hacktrace index` again."
    )


def _check(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())
