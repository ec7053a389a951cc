"""Reading an explorer's history of one address, which lists whole transactions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from hacktrace.errors import InputError
from hacktrace.tables.grid import Grid
from hacktrace.trace.utxo.histories.layouts import EXPLORER_KEYS
from hacktrace.trace.utxo.histories.model import History, HistoryRow
from hacktrace.trace.utxo.targets import bare
from hacktrace.wording import listed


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
    if any({*EXPLORER_KEYS[key]}.isdisjoint(grid.header) for key in ("txid", "inputs", "outputs")):
        return None
    records = [dict(zip(grid.header, row, strict=True)) for row in grid.cells.rows()]
    if not any(str(_get(record, "inputs")).startswith("[") for record in records):
        return None
    transactions = [
        _transaction(f"{path}, row {number}", record)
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


def _get(record: dict[str, Any], what: str) -> Any:
    return next((record[key] for key in EXPLORER_KEYS[what] if record.get(key) is not None), None)


def _coin(record: dict[str, Any]) -> tuple[str | None, int]:
    address = _get(record, "address")
    address = address[0] if isinstance(address, list) and len(address) == 1 else address
    return address if isinstance(address, str) else None, int(float(_get(record, "value")))


def _time(record: dict[str, Any]) -> datetime | None:
    """None leaves it to the ledger."""
    try:
        status = msgspec.json.decode(record.get("status") or "{}")
        return datetime.fromtimestamp(float(_get(record | status, "time")), UTC)
    except ValueError, TypeError, OverflowError, OSError:
        return None


def _transaction(place: str, record: dict[str, Any]) -> _Listed:
    try:
        inputs, outputs = (msgspec.json.decode(_get(record, key)) for key in ("inputs", "outputs"))
        spent = [_get(each, "spent") or each for each in inputs]
        return _Listed(
            place,
            _get(record, "txid").lower(),
            _time(record),
            [_coin(each) for each in spent if _get(each, "value") is not None],
            [*map(_coin, outputs)],
        )
    except ValueError, TypeError, AttributeError, OverflowError:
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
