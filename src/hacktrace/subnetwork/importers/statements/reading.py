"""One account's statement as a table of transfers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import log10
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.subnetwork.importers.file_reading import ColumnUse, FileReading
from hacktrace.subnetwork.importers.judging import heeded
from hacktrace.subnetwork.importers.statements import layouts as known
from hacktrace.subnetwork.importers.statements.amounts import (
    Movements,
    read_movements,
    unsigned_error,
    without_sign,
)
from hacktrace.subnetwork.importers.statements.fees import with_fee_rows
from hacktrace.subnetwork.importers.statements.parties import read_owners, read_parties
from hacktrace.subnetwork.importers.statements.recognising import (
    kind_columns,
    layout_of,
    usual_column,
)
from hacktrace.subnetwork.importers.statements.running_balance import RunningBalance, follow_balance
from hacktrace.tables.amounts import Amounts, read_amounts
from hacktrace.tables.columns import Column, find_columns, missing_column, squeeze
from hacktrace.tables.grid import Grid, repeated
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import ROW, Table, pick_columns, tidy
lazy from hacktrace.subnetwork.importers.transfers import Transfers

COLUMNS = known.COLUMNS
_MADE = ("Sender", "Receiver", "Sender label", "Receiver label")
_ONLY_A_BALANCE = (
    r"(?i)^((opening|closing|starting|beginning|ending|previous|final) balance"
    r"|(balance )?(brought|carried) forward|balance [bc]/[fd])\b"
)
_ENDS = pl.Schema({"owner": pl.String(), "opening": pl.Int128(), "closing": pl.Int128()})


@dataclass(frozen=True, eq=False)
class Statement:
    """What a statement says beyond its transfers."""

    rows: pl.DataFrame
    """For each transfer its `row`, whether the owner `pays` it, and its `place` if known."""
    ends: pl.DataFrame
    """Each `owner` whose `opening` and `closing` balance are known, in the transfers' unit."""
    named_in_general: bool
    """Its owner was given, but not for this file in particular."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StatementGrid(Grid):
    table: Table
    """The statement's own columns, and also `pays`, `fee`, `digits` and the settled `owner`."""
    layout: str
    uses: tuple[ColumnUse, ...]
    """Each column of the file. One that is read as in any file of transfers has no use here."""
    assumed: bool
    named_in_general: bool


def as_transfers(path: Path, grid: Grid, dialect: Dialect) -> Grid | None:
    """The same rows with a sender, a receiver and an unsigned amount. None for any other table."""
    grid = replace(grid, header=heeded(grid.header, dialect))
    if (layout := layout_of(grid, dialect)) is None:
        return None
    table, positions = _pick(path, grid, layout, dialect)
    table, moves = _rows_that_move(table)
    if table.frame.is_empty():  # it is then treated like any file without transfers
        header = ["Date", *_MADE[:2], dialect.columns.get("amount", "Amount")]
        return Grid(header, pl.DataFrame(schema=dict.fromkeys(header, pl.String)), grid.first_row)
    parties = read_parties(table, layout)
    pays, assumed = moves.pays, moves.assumed
    if parties.pays is not None:
        pays, assumed = parties.pays if assumed else pays, False
        cause = "goes the other way than its amount. Correct it, or add a column 'Counterparty'"
        table.refuse("description", parties.pays != pays, cause)
        table = table.noting("parties_from_descriptions")
    elif "description" in positions:
        del positions["description"]
    if assumed and "running_balance" not in table:
        raise unsigned_error(table)
    owners, in_general = read_owners(table, grid, layout, parties.names)
    overruled = "owner" in table and table.text("owner").drop_nulls().n_unique() > owners.n_unique()
    if unnamed := parties.names.null_count():
        table = table.noting("parties_unnamed", count=unnamed)
    rows = pl.DataFrame({"pays": pays, "owner": owners, "party": parties.names}).with_columns(
        label=parties.labels, fee=(pl.col("party") == layout.fee).fill_null(False)
    )
    made = _sides(rows).with_columns(moves.amounts.alias("amount"))
    unit = moves.unit or layout.unit
    amount = dialect.columns.get("amount") or (f"Amount ({unit})" if unit else "Amount")
    if moves.header == table.headers.get("amount") and usual_column("amount").fits([moves.header]):
        amount = dialect.columns.get("amount") or moves.header  # it may say more than the unit
    unused = set(map(squeeze, layout.unused))
    left = [
        at
        for at, name in enumerate(grid.header)
        if at not in positions.values() and squeeze(name) not in unused
    ]
    read_as = {
        at: key.replace("_", " ")
        for key, at in positions.items()
        if key not in ("fees", "owner" * overruled)
    }
    table = replace(table, headers={**table.headers, "digits": moves.header})
    return StatementGrid(
        [*(_usual_name(grid.header[at], layout) for at in left), *_MADE, amount],
        _in_their_rows(grid, left, table.rows, made),
        grid.first_row,
        grid.separator,
        grid.sheet,
        table=table.with_cells(digits=moves.amounts, **rows["pays", "owner", "fee"].to_dict()),
        layout=layout.name,
        uses=tuple(ColumnUse(name, read_as.get(at)) for at, name in enumerate(grid.header)),
        assumed=assumed,
        named_in_general=in_general,
    )


def completed(read: Transfers, grid: Grid, numbers: pl.Series) -> Transfers:
    """Add what a table of transfers cannot hold. `numbers` are those of the rows that were kept."""
    if not isinstance(grid, StatementGrid):
        return read
    table = grid.table.filter(grid.table.rows.is_in(numbers.implode()))
    rows = read.rows.with_columns(read.rows["receiver"].set(table.frame["fee"], None))
    places, ends, unit = repeated(None, rows.height, pl.UInt32), _ENDS.to_frame(), read.unit
    fees, uses = None, grid.uses
    try:
        changes = _changes(table, rows["time"])
    except InputError:  # the payments do not depend on it
        table, changes = table.noting("balance_unreadable"), None
    if changes:
        amounts, running = changes[0], changes[1]
        if running.broken_at is not None and "fees" in table:
            with suppress(InputError):
                net = _changes(table, rows["time"], "fees")
                if net and net[1].broken_at is None:
                    amounts, running, fees = net
        # The amounts may have been scaled since, as those in a coin's smallest unit are.
        finer = round(log10(int(amounts.sum()) / max(1, int(rows["amount"].sum()))))
        unit = replace(unit, decimals=unit.decimals + max(0, finer))
        rows = rows.with_columns(amount=Amounts(rows["amount"], 0).at(max(0, finer)))
        both = (Amounts(running.ends[end], 0).at(max(0, -finer)) for end in ("opening", "closing"))
        places, ends = running.places, running.ends.with_columns(*both)
        if running.broken_at is not None:
            table = table.noting("balance_does_not_add_up", row=running.broken_at)
    if grid.assumed and ends.is_empty():
        raise unsigned_error(table)
    about = table.frame[ROW, "pays"].with_columns(place=places)
    readings = read.readings
    if fees is not None:
        fees = Amounts(fees, 0).at(max(0, -finer))
        rows, about = with_fee_rows(rows, about, table.frame["owner"], fees)
        total = unit.decimal(int(rows["amount"].sum()))
        readings = tuple(replace(each, rows=rows.height, value=total) for each in readings)
        fee = ColumnUse(table.headers["fees"], "fee", "paid on top, as the balance shows")
        uses = tuple(fee if use.header == fee.header else use for use in uses)
    return replace(
        read,
        unit=unit,
        rows=rows,
        notices=(*table.notices, *read.notices),
        readings=tuple(_with_own_columns(reading, grid.layout, uses) for reading in readings),
        statement=Statement(about, ends, grid.named_in_general),
    )


def _pick(
    path: Path, grid: Grid, layout: known.StatementLayout, dialect: Dialect
) -> tuple[Table, dict[str, int]]:
    """The statement's own columns, and where each is."""
    found = set(map(squeeze, grid.header))
    chosen = {**layout.columns, **{k: v for k, v in layout.optional.items() if squeeze(v) in found}}
    taken = set(map(squeeze, dialect.columns.values()))
    chosen = {k: v for k, v in chosen.items() if squeeze(v) not in taken} | {**dialect.columns}
    columns = [
        *COLUMNS,
        Column("payer", (), False),
        replace(usual_column("amount"), required=False),
    ]
    positions = find_columns(path, grid.header, columns, chosen)
    # Beside `Amount`, a lone column such as `Deposit` is about something else.
    for key, other in (("debit", "credit"), ("credit", "debit")):
        alone = "amount" in positions and other not in positions
        if key not in chosen and ("amount" in chosen or alone):
            positions.pop(key, None)
    if not positions.keys() & {"amount", "debit", "credit"}:
        advice = ", or two columns with `columns=debit=HEADER` and `columns=credit=HEADER`"
        raise missing_column(path, grid.header, "amount", advice)
    free = ["" if at in positions.values() else name for at, name in enumerate(grid.header)]
    if "counterparty_name" not in positions:
        name = replace(known.NAME, key="counterparty_name", required=False)
        positions |= find_columns(path, free, [name], {})
    if described := known.DESCRIPTION.fits(free):
        # One bank's `Details` holds only DEBIT and CREDIT, beside a real description.
        positions["description"] = max(described, key=lambda at: _telling(grid, at))
    if "running_balance" in positions and (fees := known.FEE.fits(free)):
        positions["fees"] = fees[0]
    if "amount" in positions and "direction" not in positions and (kinds := kind_columns(grid)):
        amounts = tidy(grid.cells.to_series(positions["amount"]))
        if not amounts.str.contains(r"[-−–(]|(?i:\bdr)").any():
            positions["direction"] = kinds[0]
    money = ("amount", "debit", "credit", "counterparty", "counterparty_name", "description")
    wanted = [Column(key, (squeeze(key),), key in money) for key in positions]
    keyed = {at: key for key, at in positions.items()}
    # The keys stand in for the headers, so that no column is looked for a second time.
    header = [keyed.get(at, "") for at in range(len(grid.header))]
    table = pick_columns(path, replace(grid, header=header), wanted, replace(dialect, columns={}))
    headers = {key: grid.header[at] for key, at in positions.items()}
    key = next(key for key in money if key in positions)
    table = table.filter(table.text(key).ne_missing(headers[key]))  # a repeated header
    return replace(table, headers=headers, dialect=dialect), positions


def _telling(grid: Grid, at: int) -> bool:
    cells = grid.cells.to_series(at)
    ways = f"(?i)^({known.PAYS}|{known.RECEIVES}|check|dslip)$"
    return cells.dtype == pl.String and not tidy(cells).str.contains(ways).all()


def _rows_that_move(table: Table) -> tuple[Table, Movements]:
    about = table.text("counterparty").fill_null(table.text("counterparty_name"))
    only_a_balance = about.fill_null(table.text("description")).str.contains(_ONLY_A_BALANCE)
    table = table.filter(moved := ~only_a_balance.fill_null(False))
    keys = [key for key in ("debit", "credit", "amount") if key in table]
    written = table.text("running_balance").set(about.is_not_null().filter(moved), None)
    for key in keys:
        written = written.fill_null(table.text(key))
    table.require(keys[0], written, "is not an amount")
    moves = read_movements(table)
    moving = moves.amounts.is_not_null()
    amounts, pays = moves.amounts.filter(moving), moves.pays.filter(moving)
    table = table.filter(moving)
    checked = replace(table.with_cells(digits=amounts), headers={"digits": moves.header})
    if moving.any():
        read_amounts(checked, "digits")  # so that an error names the file's own column
    return table, replace(moves, amounts=amounts, pays=pays)


def _sides(rows: pl.DataFrame) -> pl.DataFrame:
    """Unnamed payers and payees are apart, or cash that is drawn would seem to come back."""
    pays, party = pl.when("pays"), pl.col("party")
    return rows.select(
        sender=pays.then("owner").otherwise(party.fill_null("unnamed payer of " + pl.col("owner"))),
        receiver=pays.then(party.fill_null("unnamed payee of " + pl.col("owner"))).otherwise(
            "owner"
        ),
        sender_label=pl.when(~pl.col("pays")).then("label"),
        receiver_label=pays.then("label"),
    )


def _usual_name(name: str, layout: known.StatementLayout) -> str:
    """A column that is left over must not be taken for one of those that were made."""
    if any(usual_column(key).fits([name]) for key in ("sender", "receiver", "amount")):
        return f"Other {name}"
    return layout.renamed.get(name, name)


def _in_their_rows(
    grid: Grid, left: list[int], numbers: pl.Series, made: pl.DataFrame
) -> pl.DataFrame:
    """Rows that move nothing become empty, so that the others keep their numbers."""
    places = numbers - grid.first_row
    columns = [*(grid.cells.to_series(at)[places] for at in left), *made]
    source = repeated(None, grid.cells.height, pl.UInt32).scatter(
        places, pl.int_range(len(places), dtype=pl.UInt32, eager=True)
    )
    return pl.DataFrame([cells.gather(source).alias(str(at)) for at, cells in enumerate(columns)])


def _changes(
    table: Table, times: pl.Series, fee: str = ""
) -> tuple[pl.Series, RunningBalance, pl.Series] | None:
    """The amounts, what the balances show, and the fees that are in the column `fee`, if any.

    They are read together, so that they count the same step.
    """
    if "running_balance" not in table:
        return None
    digits, negative = without_sign(table, "running_balance")
    columns = [
        table.frame["digits"],
        digits,
        without_sign(table, fee)[0] if fee else digits.clear(len(digits)),
    ]
    cells = pl.concat(table.frame[[ROW]].with_columns(digits=each) for each in columns)
    headers = {"digits": table.headers["running_balance"]}
    values = read_amounts(replace(table, frame=cells, headers=headers), "digits", blank=True).values
    amounts, balances, fees = (values.slice(at * len(digits), len(digits)) for at in range(3))
    fees = fees.fill_null(0)
    rows = table.frame[ROW, "owner"].with_columns(
        time=times,
        change=_signed(amounts, table.frame["pays"]) - fees,
        balance=_signed(balances, negative),
    )
    return amounts, follow_balance(rows), fees


def _signed(sizes: pl.Series, negative: pl.Series) -> pl.Series:
    return sizes * (1 - 2 * negative.cast(pl.Int8)).cast(pl.Int128)


def _with_own_columns(reading: FileReading, layout: str, uses: Sequence[ColumnUse]) -> FileReading:
    usual = {use.header: use for use in reading.columns if use.header not in _MADE}
    columns = tuple(use if use.read_as else usual.get(use.header, use) for use in uses)
    return replace(reading, layout=layout, columns=columns)
