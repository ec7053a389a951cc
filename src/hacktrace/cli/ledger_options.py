"""The options that say where chain data comes from, and opening what they name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hacktrace.cli.output import notice

if TYPE_CHECKING:
    from hacktrace.ledger.protocol import Ledger

Index = Annotated[
    Path | None,
    typer.Option("--index", metavar="DIR", help="Read the index made by `hacktrace index`."),
]
Esplora = Annotated[
    str | None,
    typer.Option(
        "--esplora",
        metavar="URL",
        help="Ask this Esplora or mempool server, such as https://mempool.space/api. "
        "It sees what you look up.",
    ),
]
Proxy = Annotated[
    str | None,
    typer.Option(
        "--proxy",
        metavar="URL",
        help="Send requests through this proxy, such as socks5h://127.0.0.1:9050 for Tor.",
    ),
]


@contextmanager
def open_ledger(
    index: Path | None, esplora: str | None, proxy: str | None = None
) -> Iterator["Ledger"]:
    """The one ledger that the user named. Naming none, or both, is wrong usage."""
    if index is not None and esplora is not None:
        raise typer.BadParameter("Give --index or --esplora, not both.")
    if index is not None:
        from hacktrace.ledger.index import open_index

        yield open_index(index)
    elif esplora is not None:
        from hacktrace.ledger.esplora import EsploraLedger

        with EsploraLedger(esplora, proxy=proxy) as ledger:
            hidden = "" if proxy else ", and your IP address unless you use --proxy"
            notice(f"{ledger.name} will see which transactions and addresses you look up{hidden}.")
            yield ledger
    else:
        raise typer.BadParameter(
            "Say where the chain data comes from: --index DIR for an index made by "
            "`hacktrace index`, or --esplora URL for a server such as https://mempool.space/api."
        )
