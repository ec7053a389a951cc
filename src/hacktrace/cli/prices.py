"""`hacktrace prices`: fiat values for a case."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.ledger_options import Proxy
from hacktrace.cli.options import Json
from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.cli.reading import with_dialect
from hacktrace.tables.options import Dialect
lazy from hacktrace.case.shortcuts import add_prices
lazy from hacktrace.documents.results import prices_document
lazy from hacktrace.wording import moment


@with_dialect
def command(
    case: Annotated[Path, typer.Argument(help="A case folder.")],
    source: Annotated[
        str,
        typer.Argument(
            help="A table of times and prices, its URL, or a mempool server such as "
            "https://mempool.space/api."
        ),
    ],
    dialect: Dialect,
    currency: Annotated[
        str | None,
        typer.Option(
            metavar="CODE", help="Such as EUR, if the file does not say. A server gives USD."
        ),
    ] = None,
    proxy: Proxy = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the prices that the case has.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Keep prices in a case, so that its report and requests show fiat values.

    \b
    Example:
      hacktrace prices theft btc-usd.csv
    """
    found = add_prices(
        case, source, currency=currency, dialect=dialect, proxy=proxy, overwrite=overwrite
    )
    notice(*found.notices)
    if as_json:
        print_json(prices_document(found))
        return
    say(f"Prices in {found.currency} from {found.source} are now kept in {case}.\n")
    values = [
        ("At the theft", found.theft_time, found.at_theft),
        ("At the latest price", found.latest_time, found.at_latest),
    ]
    rows = [
        (when, time and moment(time), "no price" if value is None else f"{value:,}")
        for when, time, value in values
    ]
    say_table(["The theft's value", "UTC", found.currency], rows, right=(2,))
    say(f"\nDeposits with a price: {found.deposits_priced:,} of {found.deposits:,}.")
