"""`export`: one case as one file."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

from hacktrace.case.load import case_name, load_subnetwork
from hacktrace.case.theft import open_theft, refuse_inside
from hacktrace.errors import InputError
from hacktrace.handover.choices import ExportFormat, ExportTable
from hacktrace.handover.export_tables import graph_of, table_of, tables_in
from hacktrace.runtime import atomic
from hacktrace.subnetwork.flat_table import flat_table
from hacktrace.subnetwork.graph_files import gexf_bytes, graphml_bytes
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions
from hacktrace.tables.parquet import parquet_bytes
from hacktrace.tables.spreadsheets import csv_bytes, workbook_bytes


@dataclass(frozen=True)
class Export:
    path: Path
    rows: dict[str, int]
    """How many rows, nodes, edges or tags were written, by name."""
    notices: tuple[str, ...]


class _Made(NamedTuple):
    content: bytes
    rows: dict[str, int]
    notices: tuple[str, ...]


def export_case(
    case: str | Path,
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
    case, out = Path(case), Path(out)
    if kind not in get_args(ExportFormat):
        raise InputError(f"{kind!r} is no format. Choose from {', '.join(get_args(ExportFormat))}.")
    if table and kind not in ("csv", "parquet", "xlsx"):
        raise InputError("--table goes with csv, parquet or xlsx.")
    if out.is_dir():
        out /= f"{case_name(case)}.{'yaml' if kind == 'tagpack' else kind}"
    refuse_inside(case, out)
    atomic.refuse_existing(out, overwrite=overwrite)
    if kind == "tagpack":
        made = _tagpack(case, reading, creator, network)
    elif kind in ("graphml", "gexf"):
        made = _graph(case, reading, kind)
    elif kind == "xlsx":
        made = _workbook(case, reading, table)
    else:
        made = _flat(case, reading, kind, table or "transfers")
    atomic.write_file(out, made.content)
    return Export(out, made.rows, made.notices)


def _flat(case: Path, reading: ReadingOptions, kind: str, name: ExportTable) -> _Made:
    if name == "transfers":  # the only table that needs no profile
        subnetwork = load_subnetwork(case, reading)
        table = flat_table(subnetwork, escaped=kind == "csv")
    else:
        theft = open_theft(case, reading)
        subnetwork, table = theft.profile.subnetwork, table_of(theft, name)
    content = csv_bytes(table) if kind == "csv" else parquet_bytes(table)
    return _Made(content, {name: table.height}, subnetwork.notices)


def _workbook(case: Path, reading: ReadingOptions, only: ExportTable | None) -> _Made:
    theft = open_theft(case, reading)
    sheets = {str(name): table_of(theft, name) for name in ([only] if only else tables_in(theft))}
    rows = {name: table.height for name, table in sheets.items()}
    return _Made(workbook_bytes(sheets), rows, theft.profile.subnetwork.notices)


def _graph(case: Path, reading: ReadingOptions, kind: str) -> _Made:
    theft = open_theft(case, reading)
    nodes, edges, description = graph_of(theft.profile)
    content = (graphml_bytes if kind == "graphml" else gexf_bytes)(nodes, edges, description)
    rows = {"nodes": nodes.height, "edges": edges.height}
    return _Made(content, rows, theft.profile.subnetwork.notices)


def _tagpack(case: Path, reading: ReadingOptions, creator: str, network: str | None) -> _Made:
    from hacktrace.handover.tags import pack_header, tags_of
    from hacktrace.labels.tagpack_writer import tagpack_bytes

    theft = open_theft(case, reading)
    tags = tags_of(theft)
    header, notices = pack_header(theft, tags["address"], creator, network)
    notices = theft.profile.subnetwork.notices + notices
    return _Made(tagpack_bytes(header, tags), {"tags": tags.height}, notices)
