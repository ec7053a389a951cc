"""`hacktrace path`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hacktrace.cli.options import Json
from hacktrace.cli.output import print_json, say, say_table
from hacktrace.cli.trace_summary import btc

if TYPE_CHECKING:
    import polars as pl


def command(
    case: Annotated[Path, typer.Argument(help="A case made by `hacktrace trace`.")],
    lead: Annotated[
        str | None,
        typer.Argument(
            help="txid:vout, a txid, an address or a service's name. [the largest lead]"
        ),
    ] = None,
    most: Annotated[
        int, typer.Option(min=1, metavar="N", help="Explain the lead's N largest outputs.")
    ] = 1,
    as_json: Json = False,
) -> None:
    """Explain hop by hop how stolen coins got from the theft to a lead.

    \b
    Example:
      hacktrace path theft TXID:1
      hacktrace path theft Binance --most 3
    """
    from hacktrace.case.tracing import read_trace
    from hacktrace.trace.paths import Paths, outputs_of_lead

    trace = read_trace(case)
    outputs, paths = outputs_of_lead(trace, lead), Paths(trace)
    found = [paths.to(txid, vout) for txid, vout in outputs["txid", "vout"].head(most).rows()]
    if as_json:
        print_json({"outputs": outputs.height, "paths": found})
        return
    for path in found:
        _explain(path)
    if outputs.height > most:
        say(f"The lead has {outputs.height:,} outputs. --most {outputs.height} explains them all.")


def _explain(path: "pl.DataFrame") -> None:
    from hacktrace.wording import moment

    rows = []
    for hop, row in enumerate(path.to_dicts()):
        remarks = (
            row["label"],
            row["peel_chain"] and f"peel chain {row['peel_chain']}",
            row["change"] and "likely change",
            row["estimated"] and "estimated",
            row["fate"] == "mixed" and f"into a {row['reason']} CoinJoin",
        )
        place = (
            hop,
            moment(row["time"]),
            row["height"],
            f"{row['txid']}:{row['vout']}",
            row["address"],
        )
        amounts = (btc(row[name]) for name in ("value", "stolen", "lower", "upper"))
        rows.append([*place, *amounts, "; ".join(filter(None, remarks))])
    header = (
        "Hop",
        "Time (UTC)",
        "Block",
        "Output",
        "Address",
        "Value",
        "Stolen",
        "At least",
        "At most",
    )
    say_table([*header, ""], rows, right=(0, 2, 5, 6, 7, 8))
    end = path.row(-1, named=True)
    onward = f"It moved on in {end['spent_by']}." if end["fate"] == "moved" else "It is unspent."
    say(" ".join(filter(None, [end["service"] and f"{end['service']}:", end["detail"] or onward])))
    if end["conflicts"]:
        say(f"Other labels say: {end['conflicts']}")
    say()
