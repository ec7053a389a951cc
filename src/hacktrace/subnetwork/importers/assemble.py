"""From the transfers that were read to a subnetwork with roles."""

from dataclasses import replace
from datetime import datetime

import polars as pl

from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.importers.transfers import Transfers
from hacktrace.subnetwork.model import Role, Subnetwork
from hacktrace.subnetwork.sources import UnclearSources
from hacktrace.tables.amounts import parse_amount
from hacktrace.tables.names import gather_nodes
from hacktrace.tables.options import ReadingOptions
from hacktrace.tables.times import EPOCH, parse_time


def declared_date(options: ReadingOptions) -> datetime | None:
    if options.declared_date is None:
        return None
    return parse_time(
        "`declared_date`", options.declared_date, replace(options.dialect, time_unit=None)
    )


def assemble(name: str, read: Transfers, options: ReadingOptions) -> Subnetwork:
    """Give the nodes their roles, and the theft what the user has declared. Labels come later."""
    if read.description and read.description.traced and options.says_anything:
        raise InputError(
            f"{name} is a trace, so its sources, services, labels, amount and date come from "
            "tracing. Leave those options out; to change it, use `hacktrace decide` or trace again."
        )
    try:
        subnetwork = _with_roles(name, read, options)
    except UnclearSources as error:
        error.readings = read.readings
        raise
    notices = read.notices + subnetwork.notices
    if known := read.description:
        subnetwork = known.applied_to(subnetwork)
        unsettled = [n for n in subnetwork.notices if not (options.sources and _is_guess(n))]
        notices = (*unsettled, *notices)
    subnetwork = replace(subnetwork, notices=notices, readings=read.readings)
    if options.declared_amount is not None:
        amount = parse_amount(
            "`declared_amount`", options.declared_amount, read.unit, options.dialect
        )
        subnetwork = replace(subnetwork, declared_amount=amount)
    if options.declared_date is not None:
        subnetwork = replace(subnetwork, theft_time=declared_date(options))
    return subnetwork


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


def _is_guess(notice: str) -> bool:
    stored = Notice.from_stored(notice)  # format 1 kept only the sentence
    return stored.code in ("sources_guessed", "sources_in_doubt") or stored.startswith(
        "No sources were given"
    )
