"""From files of transfers to a subnetwork, and to a case folder."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from hacktrace.case.folder import check_destination, create_case
from hacktrace.errors import InputError
from hacktrace.formats.amounts import parse_amount
from hacktrace.formats.merging import merge_transfers
from hacktrace.formats.nodes import gather_nodes
from hacktrace.formats.options import AS_WRITTEN, ReadingOptions
from hacktrace.formats.times import parse_time
from hacktrace.formats.transfers import Transfers, read_transfers
from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.files import to_files
from hacktrace.subnetwork.model import NODE_SCHEMA, Role, Subnetwork


def import_case(
    files: Sequence[Path],
    out: Path,
    options: ReadingOptions = AS_WRITTEN,
    *,
    overwrite: bool = False,
) -> Subnetwork:
    """Make a case folder from one theft's files. Rows that they share count once."""
    check_destination(out, overwrite=overwrite)
    subnetwork = read_subnetwork(out.resolve().name, files, options)
    create_case(out, to_files(subnetwork), overwrite=overwrite)
    return subnetwork


def read_subnetwork(
    name: str, files: Sequence[Path], options: ReadingOptions = AS_WRITTEN
) -> Subnetwork:
    if not files:
        raise InputError("Name at least one file of transfers.")
    date = declared_date(options)
    read = merge_transfers(
        {path: read_transfers(path, options.dialect, date=date) for path in files}
    )
    return assemble(name, read, options)


def declared_date(options: ReadingOptions) -> datetime | None:
    if options.declared_date is None:
        return None
    return parse_time("--date", options.declared_date, replace(options.dialect, time_unit=None))


def assemble(name: str, read: Transfers, options: ReadingOptions) -> Subnetwork:
    """Give the nodes their roles and labels, and the theft what the user has declared."""
    sources = gather_nodes(options.sources, options.dialect.encoding)
    services = gather_nodes(options.services, options.dialect.encoding)
    known, details = read.description, read.details
    if known and known.traced and (sources or services or options.declared_amount):
        raise InputError(
            f"{name} is a trace, so its sources, services and amount come from tracing. Change "
            "them with `hacktrace decide`, or trace again."
        )
    if sources and details is not None and "role" in details.columns:
        kept = pl.col("role") != Role.SOURCE.value
        details = details.with_columns(pl.when(kept).then(pl.col("role", "reason")))
    subnetwork = build_subnetwork(
        name, read.unit, read.rows, sources=sources, services=services, details=details
    )
    changes = {"notices": read.notices + subnetwork.notices}
    return replace(subnetwork, **changes)
