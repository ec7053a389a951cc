"""`hacktrace path`"""

from typing import Annotated

import typer
lazy import polars as pl

from hacktrace.cli.options import Case, Json
from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.cli.reading import with_reading
from hacktrace.cli.trace_summary import place_of
from hacktrace.money.unit import Unit
from hacktrace.tables.options import ReadingOptions
from hacktrace.wording import digits, moment
lazy from hacktrace.case.model import open_case
lazy from hacktrace.documents.trace import path_document


@with_reading
def command(
    case: Case,
    reading: ReadingOptions,
    lead: Annotated[
        str | None,
        typer.Argument(
            help="txid:vout, a txid, an address, an account or a service. By default the largest."
        ),
    ] = None,
    most: Annotated[
        int, typer.Option(min=1, metavar="N", help="Explain the lead's N largest outputs.")
    ] = 1,
    as_json: Json = False,
) -> None:
    """Explain hop by hop how stolen money got from the theft to a lead.

    \b
    Example:
      hacktrace path theft TXID:1
      hacktrace path theft Binance --most 3
    """
    opened = open_case(case, reading)
    found = path_document(opened, lead, most)
    notice(*opened.label_notices)
    if as_json:
        print_json(found)
        return
    for path in found["paths"]:
        _explain(path, Unit(found["unit"], found["decimals"]))
    if (count := found["outputs"]) > most:
        what = "payments reached the lead" if lead else "outputs are leads"
        say(f"{count:,} {what}. --most {count} explains them all.")


def _explain(path: pl.DataFrame, unit: Unit) -> None:
    rows = []
    for hop, row in enumerate(path.to_dicts()):
        remarks = (
            row["label"],
            row["peel_chain"] and f"peel chain {row['peel_chain']}",
            row["change"] and "likely change",
            row["remark"],
            row["reason"] == "refund" and "sent to be swapped, and refunded",
            row["fate"] == "moved"
            and row["wallet_change"]
            and f"spent by another wallet? ({row['wallet_change']})",
            row["estimated"] and "estimated",
            row["fate"] == "mixed" and f"into a {row['reason']} CoinJoin",
        )
        place = (
            hop,
            moment(row["time"]),
            row["height"],
            place_of(row),
            row["sender"],
            row["address"],
        )
        amounts = [row[name] for name in ("value", "stolen", "lower", "upper")]
        shown = (None if amount is None else digits(amount, unit) for amount in amounts)
        rows.append([*place, *shown, "; ".join(filter(None, remarks))])
    header = "Hop", "Time (UTC)", "Block", "Paid in", "From", "To", "Value", "Stolen"
    say_table([*header, "At least", "At most", ""], rows, right=(0, 2, 6, 7, 8, 9))
    end = path.row(-1, named=True)
    onward = (
        f"It moved on in {end['spent_by']}."
        if end["spent_by"]
        else "It is unspent." * (end["fate"] == "unspent")
    )
    holder = end["service"] and end["service"] + (f" ({end['grade']}):" if end["grade"] else ":")
    say(" ".join(filter(None, [holder, end["detail"] or onward])))
    if end["protocol"]:
        say(f"The memo asks for {end['asset']}, to {end['destination'] or 'the sender'}.")
    if end["conflicts"]:
        say(f"Other labels say: {end['conflicts']}")
    say()
