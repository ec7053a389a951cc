"""An account ledger: every transfer between accounts, and what each account held at the start."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.unit import Unit
from hacktrace.subnetwork.importers.transfers import read_transfers
from hacktrace.tables.amounts import Amounts, read_amounts, units_beside
from hacktrace.tables.columns import Column
from hacktrace.tables.names import NODE_NAMES, read_nodes
from hacktrace.tables.options import PLAIN, Dialect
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


def read_ledger(
    path: Path,
    opening_balances: Path | None = None,
    dialect: Dialect = PLAIN,
    *,
    date: datetime | None = None,
) -> AccountLedger:
    """Both files come out in one unit. Day numbers count from `date`, or from 1970-01-01."""
    read = read_transfers(path, dialect, date=date)
    if opening_balances is None:
        return AccountLedger(read.unit, read.rows, None, read.details, read.notices)
    table = read_table(opening_balances, _BALANCE_COLUMNS, replace(dialect, sheet=None))
    stated = unit_in_header(table.headers["balance"])
    if stated and read.unit.name and stated != read.unit.name:
        raise InputError(f"{opening_balances} is in {stated}, but {path} is in {read.unit.name}.")
    if (written := units_beside(table, "balance")) is not None:
        expected = read.unit.name or written.drop_nulls()[0]
        table.refuse("balance", written != expected, f"is not in {expected}")
    accounts = read_nodes(table, "account")
    table.require("account", accounts, "names no account")
    table.refuse("account", ~accounts.is_first_distinct(), "has a balance in an earlier row too")
    balances = read_amounts(table, "balance", signed=True)
    unit = Unit(read.unit.name or stated, max(read.unit.decimals, balances.decimals))
    amounts = Amounts(read.rows["amount"], read.unit.decimals)
    return AccountLedger(
        unit,
        read.rows.with_columns(amount=amounts.at(unit.decimals)),
        pl.DataFrame({"account": accounts, "balance": balances.at(unit.decimals)}),
        read.details,
        read.notices + table.notices,
    )
