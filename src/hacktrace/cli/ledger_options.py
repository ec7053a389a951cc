"""The options that say where chain data comes from, and opening what they name."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.output import notice
from hacktrace.errors import InputError
lazy from hacktrace.ledger.esplora import EsploraLedger
lazy from hacktrace.ledger.index import open_index
lazy from hacktrace.ledger.midgard import Midgard
lazy from hacktrace.ledger.node import NodeLedger
lazy from hacktrace.ledger.protocol import Ledger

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
Node = Annotated[
    str | None,
    typer.Option(
        "--node",
        metavar="URL",
        help="Ask this Bitcoin Core node, such as http://127.0.0.1:8332. "
        "It needs -txindex and -txospenderindex.",
    ),
]
Cookie = Annotated[
    Path | None, typer.Option("--cookie", metavar="FILE", help="The .cookie file of --node.")
]
MidgardUrl = Annotated[
    str | None,
    typer.Option(
        "--midgard",
        metavar="URL",
        help="Ask this Midgard server what became of THORChain or Maya swaps. It sees their txids.",
    ),
]
LedgerPath = Annotated[
    list[Path] | None,
    typer.Option(
        "--ledger",
        metavar="FILE",
        help="Follow money through this file of account transfers, or this statement. Repeatable.",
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
    index: Path | None,
    esplora: str | None,
    node: str | None,
    cookie: Path | None,
    proxy: str | None,
) -> Iterator[Ledger]:
    """The one ledger that the user named. Naming none, or several, is wrong usage."""
    if [index, esplora, node].count(None) < 2:
        raise typer.BadParameter("Give only one of --index, --esplora and --node.")
    if cookie and node is None:
        raise typer.BadParameter("--cookie goes with --node.")
    if index is not None:
        yield open_index(index)
    elif esplora is not None:
        with EsploraLedger(esplora, proxy=proxy) as ledger:
            hidden = "" if proxy else ", and your IP address unless you use --proxy"
            notice(f"{ledger.name} will see which transactions and addresses you look up{hidden}.")
            yield ledger
    elif node is not None:
        with NodeLedger(node, cookie=cookie, proxy=proxy) as own:
            yield own
    else:
        raise typer.BadParameter(
            "Say where the chain data comes from: --index DIR for an index made by "
            "`hacktrace index`, --esplora URL for a server such as https://mempool.space/api, "
            "or --node URL for your own node."
        )


def named_ledger(
    index: Path | None,
    esplora: str | None,
    node: str | None,
    cookie: Path | None,
    proxy: str | None,
    files: list[Path] | None = None,
) -> AbstractContextManager[Ledger | list[Path] | None]:
    """For a command that can also do with the ledger that a case was traced with."""
    is_chain = index or esplora or node or cookie
    if files and is_chain:
        raise typer.BadParameter("Give only one of --ledger, --index, --esplora and --node.")
    if missing := [file for file in files or () if not file.is_file()]:
        raise InputError(f"{missing[0]} is not a file of transfers.")
    if is_chain:
        return open_ledger(index, esplora, node, cookie, proxy)
    return nullcontext(files or None)


def open_midgard(url: str | None, proxy: str | None) -> AbstractContextManager[Midgard | None]:
    return nullcontext() if url is None else Midgard(url, proxy=proxy)
