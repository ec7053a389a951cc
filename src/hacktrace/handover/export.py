"""`export`: one case as one file."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from hacktrace.case.model import Case, open_cases
from hacktrace.errors import InputError
from hacktrace.handover.choices import ExportFormat, ExportTable
from hacktrace.handover.export_tables import graph_of, table_of, tables_in
from hacktrace.runtime import atomic
from hacktrace.subnetwork.graph_files import gexf_bytes, graphml_bytes
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions
from hacktrace.tables.parquet import parquet_bytes
from hacktrace.tables.spreadsheets import csv_bytes, workbook_bytes
lazy from hacktrace.handover.tags import pack_header, tags_of
lazy from hacktrace.labels.tagpack_writer import tagpack_bytes


@dataclass(frozen=True)
class Export:
    path: Path
    rows: dict[str, int]
    """How many rows, nodes, edges or tags were written, by name."""
    notices: tuple[str, ...]


def export_case(
    case: Case | str | Path,
    kind: ExportFormat,
    out: str | Path,
    *,
    table: ExportTable | None = None,
    creator: str = "hacktrace",
    network: str | None = None,
    reading: ReadingOptions = AS_WRITTEN,
    overwrite: bool = False,
) -> Export:
    """`table` chooses what a CSV or Parquet file holds; `creator` and `network` head a TagPack."""
    (case,), out = open_cases([case], reading), Path(out)
    if kind not in get_args(ExportFormat):
        raise InputError(f"{kind!r} is no format. Choose from {', '.join(get_args(ExportFormat))}.")
    if table and kind not in ("csv", "parquet", "xlsx"):
        raise InputError("`table` goes with csv, parquet or xlsx.")
    if out.is_dir():
        out /= f"{case.name}.{'yaml' if kind == 'tagpack' else kind}"
    atomic.refuse_existing(out, overwrite=overwrite, inputs=case.inputs)
    notices: tuple[str, ...] = ()
    if kind == "tagpack":
        tables = {"tags": (tags := tags_of(case))}
        header, notices = pack_header(case, tags["address"], creator, network)
        content = tagpack_bytes(header, tags)
    elif kind in ("graphml", "gexf"):
        nodes, edges, description = graph_of(case.profile)
        tables = {"nodes": nodes, "edges": edges}
        content = (graphml_bytes if kind == "graphml" else gexf_bytes)(nodes, edges, description)
    elif kind == "xlsx":
        tables = {name: table_of(case, name) for name in ([table] if table else tables_in(case))}
        content = workbook_bytes(tables)
    else:
        name = table or "transfers"
        tables = {name: table_of(case, name, escaped=kind == "csv")}
        content = (csv_bytes if kind == "csv" else parquet_bytes)(tables[name])
    atomic.write_file(out, content)
    rows = {name: written.height for name, written in tables.items()}
    return Export(out, rows, (*case.subnetwork.notices, *case.label_notices, *notices))
