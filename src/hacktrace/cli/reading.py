"""The options that say how files are read, declared once for every command that takes them."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from hacktrace.tables.options import (
    DateOrder,
    DecimalMark,
    Dialect,
    ReadingOptions,
    TimeUnit,
    Unmatched,
)

_ALSO_CALLED = {"from": "sender", "to": "receiver", "value": "amount", "status": "failed"}


def _dialect(
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT=HEADER",
            help="The column of the time, sender, receiver, amount, txid, asset or status; of a "
            "statement's counterparty, owner, debit, credit, direction or running_balance; of an "
            "account and its balance; of a price; or of a seed or vout. Repeatable.",
        ),
    ] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="NAME", help="What the amounts count: USD, BTC, sat…")
    ] = None,
    asset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep only this currency, token symbol or contract."),
    ] = None,
    decimals: Annotated[
        int | None,
        typer.Option(
            min=0, max=24, metavar="N", help="Amounts count 10^-N units: 18 for wei, 0 for whole."
        ),
    ] = None,
    count_state: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADER=VALUE", help="Count the rows in this state. Repeatable."),
    ] = None,
    skip_state: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADER=VALUE", help="Leave out the rows in this state. Repeatable."),
    ] = None,
    ignore_column: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADER", help="Read the file without this column. Repeatable."),
    ] = None,
    statement_of: Annotated[
        list[str] | None,
        typer.Option(metavar="[FILE=]NAME", help="Whose statement a file is. Repeatable."),
    ] = None,
    unmatched: Annotated[
        Unmatched | None,
        typer.Option(help="Whose rows count where two statements disagree about a payment."),
    ] = None,
    decimal_mark: Annotated[
        DecimalMark | None, typer.Option(help="What starts the decimals, if 1,234 is ambiguous.")
    ] = None,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="How to read a date such as 03/04/2023.")
    ] = None,
    time_zone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Of times with no offset: Europe/Berlin, +02:00. [UTC]"),
    ] = None,
    time_unit: Annotated[
        TimeUnit | None,
        typer.Option(
            metavar="UNIT",
            help="Of times that are numbers: seconds, milliseconds, hours, days or excel.",
        ),
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of a workbook to read.")
    ] = None,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="Of text files, such as cp1252 or utf-16.")
    ] = "utf-8",
) -> Dialect:
    columns: dict[str, str] = {}
    for choice in column or ():
        key, _, header = choice.partition("=")
        if not header:
            raise typer.BadParameter("write it like amount=Value_in_USD.", param_hint="--column")
        key = key.strip().lower()
        key = _ALSO_CALLED.get(key, key)
        columns[key] = f"{columns[key]}|{header}" if columns.get(key, header) != header else header
    times = date_order, time_zone, time_unit
    judged = count_state or (), skip_state or (), ignore_column or ()
    written = encoding, sheet, columns, unit, asset, decimal_mark
    return Dialect(*written, *times, decimals, statement_of, *judged, unmatched)


def _reading(
    dialect: Dialect,
    sources: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NODE|FILE",
            help="Where the stolen money enters: a node, or a file of nodes. Repeatable.",
        ),
    ] = None,
    services: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NODE|FILE",
            help="Exchanges and other exits: a node, or a file of nodes. Repeatable.",
        ),
    ] = None,
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="A TagPack, a folder of them, or a CSV with address,label,category. Repeatable.",
        ),
    ] = None,
    declared_amount: Annotated[
        str | None,
        typer.Option(
            "--amount", metavar="NUMBER", help="What was stolen, if more than the file shows."
        ),
    ] = None,
    declared_date: Annotated[
        str | None,
        typer.Option(
            "--date",
            metavar="DATE",
            help="When the theft happened. Also dates the transfers of a file that has no times.",
        ),
    ] = None,
) -> ReadingOptions:
    return ReadingOptions(
        sources or (), services or (), labels or (), declared_amount, declared_date, dialect
    )


def _spread(
    function: Callable[..., Any], name: str, gather: Callable[..., Any]
) -> Callable[..., Any]:
    """Put the parameters of `gather` in the place of one parameter, which gets its result."""
    spread = inspect.signature(gather).parameters
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in (*inspect.signature(function).parameters.values(), *spread.values())
        if parameter.name != name
    ]

    @wraps(function)
    def gathering(**values: Any) -> Any:
        gathered = gather(**{key: values.pop(key) for key in spread})
        return function(**values, **{name: gathered})

    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    del gathering.__wrapped__
    return gathering


def with_dialect(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--encoding`, `--column` and the like, as its parameter `dialect`."""
    return _spread(command, "dialect", _dialect)


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all the options for files of transfers, as its parameter `reading`."""
    return _spread(command, "reading", _spread(_reading, "dialect", _dialect))
