"""`hacktrace export`: a case as a file for other tools."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import Case, Json, Overwrite
from hacktrace.cli.output import notice, print_json, say
from hacktrace.cli.reading import with_reading
from hacktrace.documents.results import export_document
from hacktrace.handover.choices import ExportFormat, ExportTable
from hacktrace.tables.options import ReadingOptions
lazy from hacktrace.handover.export import export_case


@with_reading
def command(
    case: Case,
    kind: Annotated[ExportFormat, typer.Option("--format", help="What to write.")],
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="The file to write, or a folder for it.")
    ],
    reading: ReadingOptions,
    table: Annotated[
        ExportTable | None,
        typer.Option(
            help="Which table. CSV and Parquet hold the transfers, and Excel all of them."
        ),
    ] = None,
    creator: Annotated[
        str, typer.Option(metavar="NAME", help="Who a TagPack says made it.")
    ] = "hacktrace",
    network: Annotated[
        str | None, typer.Option(metavar="CODE", help="The chain of a TagPack's tags, such as ETH.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a case as a table, a workbook, a graph or a TagPack, with exact amounts.

    \b
    Example:
      hacktrace export theft --format xlsx --out theft.xlsx
    """
    export = export_case(
        case,
        kind,
        out,
        table=table,
        creator=creator,
        network=network,
        reading=reading,
        overwrite=overwrite,
    )
    notice(*export.notices)
    if as_json:
        print_json(export_document(export, kind))
    else:
        counts = ", ".join(f"{name}: {count:,}" for name, count in export.rows.items())
        say(f"Wrote {export.path} ({counts}).")
