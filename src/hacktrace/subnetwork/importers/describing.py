"""From a table that has been read to the account of its reading."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import coin_of
from hacktrace.money.unit import Unit
from hacktrace.subnetwork.importers.assets import by_asset, one_unit
from hacktrace.subnetwork.importers.file_reading import ColumnUse, FileReading, LeftOut
from hacktrace.subnetwork.importers.judging import UNUSED, is_ignored
from hacktrace.subnetwork.importers.layouts import FileLayout
from hacktrace.subnetwork.importers.scale import read_whole_units
from hacktrace.tables.table import Table

_MOST_ASSETS = 5
_READ_AS = {
    "sent": "amount",
    "created": "receiver",
    "destination": "receiver",
    "funding": "sender",
    "other_zone": None,
    "failed": "status",
}
_NO_UNIT = Unit("", 0)


def describe(
    table: Table,
    header: Sequence[str],
    layout: FileLayout,
    unit: Unit = _NO_UNIT,
    amounts: pl.Series | None = None,
) -> FileReading:
    """`amounts` are those of the rows that were kept, if any were."""
    keys = {at: key for key, at in table.positions.items()}
    columns = tuple(_use(table, name, keys.get(at)) for at, name in enumerate(header))
    total = unit.decimal(0 if amounts is None else int(amounts.sum()))
    left_out = tuple(_left_out(table, layout, unit.name))
    name, rows = table.path.name, table.frame.height
    return FileReading(name, layout.name or None, columns, rows, total, unit.name, left_out)


def _use(table: Table, header: str, key: str | None) -> ColumnUse:
    if key is None or key.startswith(UNUSED):
        ignored = is_ignored(header, table.dialect)
        return ColumnUse(header, None, "ignored, as you asked" if ignored else None)
    kind = key.partition(":")[0]
    return ColumnUse(header, _READ_AS.get(kind, kind), table.remarks.get(key) or None)


def _left_out(table: Table, layout: FileLayout, unit: str) -> Iterator[LeftOut]:
    for reason, frame in table.left_out:
        # Columns may have changed their keys since these rows were set aside.
        headers = {key: table.headers.get(key, key) for key in frame.columns}
        rows = replace(table, frame=frame, headers=headers, left_out=())
        if reason.code == "other_assets_left_out":  # these settings are about the chosen one
            rows = replace(
                rows, dialect=replace(rows.dialect, asset=None, unit=None, decimals=None)
            )
        parts = by_asset(rows, layout, _MOST_ASSETS)
        for part in parts:
            yield LeftOut(reason, part.frame.height, *_value(part, layout, unit))
        if rest := frame.height - sum(part.frame.height for part in parts):
            yield LeftOut(reason, rest, None, "")


def _value(rows: Table, layout: FileLayout, kept_unit: str) -> tuple[Decimal | None, str]:
    """A bad amount in a row that is left out is no fault."""
    name = ""
    try:
        rows, name = one_unit(rows, layout)
        if coin_of(name).name != coin_of(kept_unit).name:
            rows = replace(rows, dialect=replace(rows.dialect, decimals=None))
        _, name, amounts = read_whole_units(rows, layout, name)
    except InputError:
        return None, name
    return Unit(name, amounts.decimals).decimal(int(amounts.values.sum())), name
