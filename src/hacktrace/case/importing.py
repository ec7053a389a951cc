"""From files of transfers to a subnetwork, and to a case folder."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from hacktrace.case.store import check_destination, create_case
from hacktrace.errors import InputError
from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.files import to_files
from hacktrace.subnetwork.importers.merging import merge_transfers
from hacktrace.subnetwork.importers.transfers import Transfers, read_transfers
from hacktrace.subnetwork.model import NODE_SCHEMA, Role, Subnetwork
from hacktrace.tables.amounts import parse_amount
from hacktrace.tables.names import BY_LABEL, gather_nodes, look_alikes
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions, one_or_more
from hacktrace.tables.times import EPOCH, parse_time


def import_case(
    files: str | Path | Sequence[str | Path],
    out: str | Path,
    options: ReadingOptions = AS_WRITTEN,
    *,
    overwrite: bool = False,
) -> Subnetwork:
    """Make a case folder from one theft's files. Rows that they share count once."""
    out = Path(out)
    check_destination(out, overwrite=overwrite)
    paths = [Path(file) for file in one_or_more(files)]
    subnetwork = read_subnetwork(out.resolve().name, paths, options)
    create_case(out, to_files(subnetwork), overwrite=overwrite)
    return subnetwork


def import_document(subnetwork: Subnetwork) -> dict[str, Any]:
    """How the files were understood, for the user to check."""
    roles, times = subnetwork.nodes["role"], subnetwork.transfers["time"]
    return {
        "unit": subnetwork.unit.name,
        "transfers": subnetwork.transfers["receiver"].count(),
        "fees": subnetwork.transfers["receiver"].null_count(),
        "nodes": subnetwork.nodes.height,
        "sources": (roles == Role.SOURCE.value).sum(),
        "services": (roles == Role.SERVICE.value).sum(),
        "first_time": times.min(),
        "last_time": times.max(),
        "notices": subnetwork.notices,
    }


def read_subnetwork(
    name: str, files: Sequence[Path], options: ReadingOptions = AS_WRITTEN
) -> Subnetwork:
    if not files:
        raise InputError("Name at least one file of transfers.")
    date = declared_date(options)
    read = {path: read_transfers(path, options.dialect, date=date) for path in files}
    return assemble(name, merge_transfers(read), options)


def declared_date(options: ReadingOptions) -> datetime | None:
    if options.declared_date is None:
        return None
    return parse_time("--date", options.declared_date, replace(options.dialect, time_unit=None))


def assemble(name: str, read: Transfers, options: ReadingOptions) -> Subnetwork:
    """Give the nodes their roles and labels, and the theft what the user has declared."""
    if read.description and read.description.traced and options.says_anything:
        raise InputError(
            f"{name} is a trace, so its sources, services, labels, amount and date come from "
            "tracing. Leave those options out; to change it, use `hacktrace decide` or trace again."
        )
    subnetwork = _with_roles(name, read, options)
    notices = read.notices + subnetwork.notices
    if known := read.description:
        subnetwork = known.applied_to(subnetwork)
        unsettled = [n for n in subnetwork.notices if not (options.sources and "No sources" in n)]
        notices = (*unsettled, *notices)
    else:
        notices += look_alikes(subnetwork.nodes["node"])
    subnetwork = replace(subnetwork, notices=notices)
    if options.declared_amount is not None:
        amount = parse_amount("--amount", options.declared_amount, read.unit, options.dialect)
        subnetwork = replace(subnetwork, declared_amount=amount)
    if options.declared_date is not None:
        subnetwork = replace(subnetwork, theft_time=declared_date(options))
    return _labelled(subnetwork, options) if options.labels else subnetwork


def _with_roles(name: str, read: Transfers, options: ReadingOptions) -> Subnetwork:
    sources = gather_nodes(options.sources, options.dialect.encoding)
    services = gather_nodes(options.services, options.dialect.encoding)
    details, rows = read.details, read.rows
    if details is not None and "role" in details.columns:
        if sources:
            kept = pl.col("role") != Role.SOURCE.value
            details = details.with_columns(pl.when(kept).then(pl.col("role", "reason")))
        # A stored node may have no transfers, so each gets a stand-in while nodes are numbered.
        stand_ins = details.select(
            time=pl.lit(rows["time"].first() or EPOCH, rows.schema["time"]),
            sender="node",
            receiver="node",
            amount=pl.lit(0, pl.Int128),
        )
        rows = pl.concat([rows, stand_ins], how="diagonal")
    built = build_subnetwork(
        name, read.unit, rows, sources=sources, services=services, details=details
    )
    if rows is read.rows:
        return built
    return replace(built, transfers=built.transfers.head(read.rows.height))


def _labelled(subnetwork: Subnetwork, options: ReadingOptions) -> Subnetwork:
    """Labels come after the sources are settled, since a victim is often a labelled exchange."""
    from hacktrace.labels import Kind, cautions, load_labels

    dialect = replace(options.dialect, sheet=None, columns={})
    labels = load_labels(map(Path, options.labels), stored=False, dialect=dialect)
    verdicts = labels.verdicts(subnetwork.nodes["node"])
    wallets = set(subnetwork.nodes.filter(role=Role.WALLET.value)["node"])
    rows = [
        (
            node,
            (Role.SERVICE if verdict.kind is Kind.SERVICE else Role.SEIZED).value,
            verdict.label.holder,
            BY_LABEL + verdict.label.describe(),
        )
        if verdict.stops and node in wallets
        else (node, None, verdict.name, None)
        for node, verdict in verdicts.items()
    ]
    notices = [*labels.notices, *cautions(verdicts.values())]
    if not verdicts:
        notices.append(f"None of the {len(labels):,} labels is on a node of this case.")
    nodes = subnetwork.nodes.update(pl.DataFrame(rows, NODE_SCHEMA, orient="row"), on="node")
    return replace(subnetwork, nodes=nodes, notices=(*subnetwork.notices, *notices))
