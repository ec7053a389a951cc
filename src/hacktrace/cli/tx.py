"""`hacktrace tx`: what single transactions do."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.ledger_options import Cookie, Esplora, Index, Node, Proxy, open_ledger
from hacktrace.cli.options import Json
from hacktrace.cli.output import notice, print_json, say, say_table
lazy from hacktrace.bitcoin.networks import network_named
lazy from hacktrace.labels import load_labels
lazy from hacktrace.ledger.explain import (
    ExplainedInput,
    ExplainedOutput,
    Explanation,
    explain_file,
    explain_txids,
    split_txids,
)
lazy from hacktrace.money.unit import BITCOIN
lazy from hacktrace.wording import digits, moment


def command(
    transactions: Annotated[
        list[str],
        typer.Argument(
            metavar="TXID|FILE...",
            help="A txid or txid:vout, or a file of Esplora JSON: one transaction, a list, or one "
            "a line.",
        ),
    ],
    index: Index = None,
    esplora: Esplora = None,
    node: Node = None,
    cookie: Cookie = None,
    proxy: Proxy = None,
    labels: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Labels to show, besides the stored sets. Repeatable."),
    ] = None,
    network: Annotated[
        str, typer.Option(metavar="NAME", help="The network that a FILE is from.")
    ] = "mainnet",
    as_json: Json = False,
) -> None:
    """Explain transactions: inputs, outputs, fee, likely change, CoinJoins and swaps.

    \b
    Example:
      hacktrace tx f4184fc596403b9d638783cf57adfe4c75c605f6356fbc91338530e9831e9e16 --index index
      hacktrace tx transactions.json --json
    """
    txids, files = split_txids(transactions)
    known = load_labels(labels or ())
    notice(*known.notices)
    found = [each for path in files for each in explain_file(path, known, network_named(network))]
    if txids:
        with open_ledger(index, esplora, node, cookie, proxy) as ledger:
            notice(*ledger.summary.notices if hasattr(ledger, "summary") else ())
            found += explain_txids(txids, ledger, known)
    if as_json:
        print_json(found)
        return
    for number, explanation in enumerate(found):
        say("\n" * bool(number) + explanation.txid)
        _show(explanation)


def _show(explanation: Explanation) -> None:

    if block := explanation.block:
        say(f"Block {block.height}, stamped {moment(datetime.fromtimestamp(block.time, UTC))} UTC")
    if explanation.label:
        say(f"Label: {explanation.label}")
    say(explanation.pattern)
    if explanation.inputs and (habits := explanation.fingerprint):
        say(
            f"Wallet fingerprint: version {habits.version or 'other'}, locktime "
            f"{habits.lock_time}, sequence {habits.sequence}, input order {habits.input_order}, "
            f"output order {habits.output_order}"
        )
    if explanation.inputs:
        say(f"Fee: {_btc(explanation.fee)}{'' if explanation.fee is None else ' BTC'}\n")
        inputs = [
            (_btc(each.value), each.script_type, each.address, each.outpoint, _input_remarks(each))
            for each in explanation.inputs
        ]
        say_table(["BTC in", "Type", "Address", "Spends", "Remarks"], inputs, right=(0,))
    say()
    vault = explanation.swap.vout if explanation.swap else None
    outputs = [
        (each.vout, _btc(each.value), each.script_type, each.address, _remarks(each, vault))
        for each in explanation.outputs
    ]
    say_table(["Output", "BTC out", "Type", "Address", "Remarks"], outputs, right=(0, 1))


def _input_remarks(spent: ExplainedInput) -> str:
    return "; ".join(filter(None, [spent.label, "signs only for itself" * spent.signs_alone]))


def _remarks(output: ExplainedOutput, vault: int | None) -> str:
    remarks = (
        output.label,
        output.vout == vault and "likely the vault, if the memo is true",
        output.pays_seller and "the seller's proceeds",
        output.change and f"likely change: {', and '.join(output.change)}",
        output.message and f"says {output.message!r}",
        output.spent_by and f"spent by {output.spent_by}",
        output.spent is False and output.script_type != "op_return" and "unspent",
    )
    return "; ".join(remark for remark in remarks if isinstance(remark, str))


def _btc(satoshis: int | None) -> str:

    return "unknown" if satoshis is None else digits(satoshis, BITCOIN)
