"""An account ledger: every transfer between accounts, and what each account held at the start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.unit import Unit
from hacktrace.subnetwork.importers.merging import read_files
from hacktrace.subnetwork.importers.statements.amounts import with_plain_sign
from hacktrace.tables.amounts import Amounts, read_amounts, units_beside
from hacktrace.tables.columns import Column
from hacktrace.tables.names import NODE_NAMES, read_nodes
from hacktrace.tables.options import PLAIN, Dialect, one_or_more
from hacktrace.tables.table import read_table
from hacktrace.tables.units import KNOWN_UNIT, unit_in_header

_IN_UNIT = f"((in)?({KNOWN_UNIT}))?"
_BALANCE_COLUMNS = (
    Column("account", NODE_NAMES),
    Column(
        "balance",
        (
            f"(opening|init|initial|start|starting)(balance|deposit)?{_IN_UNIT}",
            f"balance{_IN_UNIT}",
            f"(amount|value){_IN_UNIT}",
        ),
    ),
)


@dataclass(frozen=True, eq=False)
class AccountLedger:
    unit: Unit
    transfers: pl.DataFrame
    """`time`, `sender`, `receiver` (null for a fee), `amount` (Int128), `txid`; in file order."""
    opening_balances: pl.DataFrame | None
    """`account` and `balance` (Int128, negative if overdrawn), one row an account."""
    details: pl.DataFrame | None
    """`node` and `label`, from the ledger's label columns."""
    notices: tuple[str, ...]
    places: pl.DataFrame | None = None
    """Each transfer's `sender_place` and `receiver_place`, where a running balance shows them."""
    owners: tuple[str, ...] | None = None
    """Set if every file is a statement."""


def read_ledger(
    files: Path | Sequence[Path],
    opening_balances: Path | None = None,
    dialect: Dialect = PLAIN,
    *,
    date: datetime | None = None,
) -> AccountLedger:
    """All files come out in one unit. Day numbers count from `date`, or from 1970-01-01.

    An opening balance that is given wins over one that follows from a statement.
    """
    if not (paths := [Path(file) for file in one_or_more(files)]):
        raise InputError("Name at least one file of transfers as the `ledger`.")
    merged = read_files(paths, dialect, date)
    read = merged.transfers
    ledger = AccountLedger(
        read.unit,
        read.rows,
        merged.opening,
        read.details,
        read.notices,
        merged.places,
        merged.owners,
    )
    if opening_balances is None:
        return ledger
    return _with_balances(ledger, " or ".join(map(str, paths)), opening_balances, dialect)


def _with_balances(ledger: AccountLedger, name: str, path: Path, dialect: Dialect) -> AccountLedger:
    own = {column.key for column in _BALANCE_COLUMNS}
    columns = {key: header for key, header in dialect.columns.items() if key in own}
    table = read_table(path, _BALANCE_COLUMNS, replace(dialect, sheet=None, columns=columns))
    stated = unit_in_header(table.headers["balance"])
    if stated and ledger.unit.name and stated != ledger.unit.name:
        raise InputError(
            f"{path} is in {stated}, but {name} is in {ledger.unit.name}. Give the opening "
            f"balances in {ledger.unit.name}."
        )
    table = table.with_cells(balance=with_plain_sign(table, "balance"))
    if (written := units_beside(table, "balance")) is not None:
        expected = ledger.unit.name or written.drop_nulls()[0]
        cause = f"is not in {expected}. Give the opening balances in {expected}"
        table.refuse("balance", written != expected, cause)
    accounts = read_nodes(table, "account")
    table.require("account", accounts, "names no account")
    cause = "has a balance in an earlier row too. Keep only the one before the first transfer"
    table.refuse("account", ~accounts.is_first_distinct(), cause)
    rows = ledger.transfers
    if not accounts.is_in(pl.concat([rows["sender"], rows["receiver"]]).implode()).any():
        raise InputError(
            f"None of the accounts in {path} is in {name}. Write them as the ledger does, or name "
            "another column with `columns=account=HEADER`."
        )
    balances = read_amounts(table, "balance", signed=True)
    if dialect.decimals and not table.text("balance").str.contains(r"[.,]\d{1,2}\b|\.\d").any():
        cause = (
            "could count whole units, or the smallest unit as the transfers do. Give the balances "
            "in whole units and with a decimal point, such as 5.0"
        )
        table.refuse("balance", balances.values != 0, cause)
    unit = Unit(ledger.unit.name or stated, max(ledger.unit.decimals, balances.decimals))
    opening = pl.DataFrame({"account": accounts, "balance": balances.at(unit.decimals)})
    if (found := ledger.opening_balances) is not None:
        found = found.with_columns(
            Amounts(found["balance"], ledger.unit.decimals).at(unit.decimals)
        )
        opening = pl.concat([opening, found.join(opening, "account", "anti")])
    return replace(
        ledger,
        unit=unit,
        transfers=rows.with_columns(
            Amounts(rows["amount"], ledger.unit.decimals).at(unit.decimals)
        ),
        opening_balances=opening,
        notices=ledger.notices + table.notices,
    )
