"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of text.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing --out.")]
ReportFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write the HTML report.")
]
Case = Annotated[Path, typer.Argument(help="A case folder, or a file of transfers.")]
Cases = Annotated[list[Path], typer.Argument(help="Case folders, or files of transfers.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
OutsideFunds = Annotated[
    Literal["cap", "add", "stop"],
    typer.Option(
        help="When a node sends more than it holds: cap the transfer at its stolen balance, add "
        "the difference to the theft, or stop at the node."
    ),
]
AmountInPlay = Annotated[
    Literal["net", "gross"],
    typer.Option(help="Subtract what terminal nodes keep (net), or all that they receive (gross)."),
]
CaseFolder = Annotated[Path, typer.Argument(metavar="CASE", help="A case folder.")]
LabelPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--labels",
        metavar="PATH",
        help="A TagPack, a folder of them, or a CSV with address,label,category. Repeatable. "
        "The sets from `hacktrace labels add` are always used.",
    ),
]
Author = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Who did this. By default HACKTRACE_AUTHOR, or your login."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace the case even if the new result shows less.")
]
MaxTransactions = Annotated[
    int | None,
    typer.Option(
        min=0,
        metavar="N",
        help="Follow at most this many: by default 1,000,000 on an index, 5,000 on a server.",
    ),
]
MaxHops = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="Stop after this many transactions from the theft."),
]
