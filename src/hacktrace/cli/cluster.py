"""`hacktrace cluster`"""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import Json
from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.documents.results import cluster_document
lazy from hacktrace.ledger.index import open_index
lazy from hacktrace.ledger.index.cluster_view import CoSpend, cluster_of, co_spends_between

_SHOWN = 20


def command(
    address: Annotated[str, typer.Argument(help="Any address of the cluster.")],
    index: Annotated[Path, typer.Option(metavar="DIR", help="An index from `hacktrace index`.")],
    to: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Show the co-spends that lead to this address."),
    ] = None,
    show_all: Annotated[
        bool, typer.Option("--all", help=f"List everything, not the first {_SHOWN}.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the addresses that spend together with this one, and the evidence.

    \b
    Example:
      hacktrace cluster 1HLoD9E4SDFFPDiYfNYnkBLQ85Y51J3Zb1 --index chain
    """
    opened = open_index(index)
    notice(*opened.summary.notices)
    if opened.summary.outside_inputs:
        notice(f"This is {opened.describe()}. The cluster may be larger on the whole chain.")
    if to is not None and not as_json:
        _show_chain(co_spends_between(opened, address, to))
        return
    cluster = cluster_of(opened, address)
    if as_json:
        chain = {} if to is None else {"chain": co_spends_between(opened, address, to)}
        print_json(cluster_document(cluster, **chain))
        return
    say(f"Cluster {cluster.anchor}")
    _show_list("Addresses, oldest first", cluster.addresses, show_all)
    _show_list("Transactions that joined them", cluster.transactions, show_all)


def _show_list(title: str, items: list[str], show_all: bool) -> None:
    shown = items if show_all else items[:_SHOWN]
    say("\n  ".join([f"{title}: {len(items):,}", *shown]))
    if len(shown) < len(items):
        say(f"  and {len(items) - len(shown):,} more: see --all or --json")


def _show_chain(chain: list[CoSpend] | None) -> None:
    if chain is None:
        say("These addresses are in different clusters.")
    elif not chain:
        say("These are the same address.")
    else:
        say("These addresses share a cluster:")
        rows = [(step.txid, step.height, step.one, step.other) for step in chain]
        say_table(("transaction", "block", "spends from", "and from"), rows, right=(1,))
