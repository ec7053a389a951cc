"""Reading an explorer's history of one address, which lists whole transactions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from hacktrace.errors import InputError
from hacktrace.tables.grid import Grid
from hacktrace.trace.utxo.history import History, HistoryRow
from hacktrace.trace.utxo.targets import bare
from hacktrace.wording import listed


@dataclass(frozen=True)
class _Layout:
    """The keys of a transaction. One with a dot reaches into an object."""

    txid: str
    inputs: str
    outputs: str
    spent: str
    """Where an input keeps the output that it spends."""
    address: str
    time: str


_LAYOUTS = {
    "Esplora": _Layout(
        "txid", "vin", "vout", "prevout", "scriptpubkey_address", "status.block_time"
    ),
    "Blockchain.com": _Layout("hash", "inputs", "out", "prev_out", "addr", "time"),
}


@dataclass(frozen=True)
class _Listed:
    place: str
    txid: str
    time: datetime | None
    inputs: list[tuple[str | None, int]]
    outputs: list[tuple[str | None, int]]

    @property
    def addresses(self) -> set[str]:
        return {address for address, _ in self.inputs + self.outputs if address}


def read_address_history(path: Path, grid: Grid, owner: str | None) -> History | None:
    """None unless the rows are transactions with their inputs and outputs."""
    header = set(grid.header)
    layout = next((x for x in _LAYOUTS.values() if {x.txid, x.inputs, x.outputs} <= header), None)
    if layout is None:
        return None
    records = [dict(zip(grid.header, row, strict=True)) for row in grid.cells.rows()]
    if not any(str(record[layout.inputs]).startswith("[") for record in records):
        return None
    transactions = [
        _transaction(f"{path}, row {number}", record, layout)
        for number, record in enumerate(records, grid.first_row)
        if any(record.values())
    ]
    owner = _owner(path, transactions, owner)
    rows = []
    for each in transactions:
        spent, got = (sum(v for a, v in side if a == owner) for side in (each.inputs, each.outputs))
        fee = sum(value for _, value in each.inputs) - sum(value for _, value in each.outputs)
        rows.append(
            HistoryRow(each.place, each.txid, spent > got, abs(spent - got), fee, each.time, True)
        )
    return History(path, tuple(rows), owner)


def _transaction(place: str, record: dict[str, Any], layout: _Layout) -> _Listed:
    def coins(outputs: list[Any]) -> list[tuple[str | None, int]]:
        return [(each.get(layout.address), int(each["value"])) for each in outputs if each]

    try:
        inputs, outputs = (msgspec.json.decode(record[k]) for k in (layout.inputs, layout.outputs))
        key, _, inner = layout.time.partition(".")
        time = record.get(key)
        time = msgspec.json.decode(time).get(inner) if time and inner else time
        return _Listed(
            place,
            record[layout.txid].lower(),
            datetime.fromtimestamp(int(time), UTC) if time else None,
            coins([each.get(layout.spent) for each in inputs]),
            coins(outputs),
        )
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, OSError):
        raise InputError(
            f"{place}: this is not a whole transaction with its inputs and outputs. Save the "
            "explorer's answer again, or name the stolen outputs as txid:vout instead."
        ) from None


def _owner(path: Path, transactions: list[_Listed], given: str | None) -> str:
    """The address that is in every transaction, since Esplora's answer does not name it."""
    if given:
        given = bare(given)
        if named := {given, given.lower()} & set().union(*(t.addresses for t in transactions)):
            return min(named)
        raise InputError(
            f"{path} has no transaction of {given}. Name the victim's address with `statement_of`."
        )
    common = sorted(set.intersection(*(each.addresses for each in transactions)))
    if len(found := [a for a in common if a in path.name] or common) == 1:
        return found[0]
    senders = sorted({a for each in transactions for a, _ in each.inputs if a})
    likely = [address for address in common if address in senders] or senders or common
    raise InputError(
        f"{path} does not say whose history it is. Name the victim's address with `statement_of`, "
        "or name the stolen outputs as txid:vout in place of the file."
        + f" These addresses pay in it: {listed(likely)}."
        * bool(likely)
    )
