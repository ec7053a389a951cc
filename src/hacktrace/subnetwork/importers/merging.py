"""Several exports of one theft as one table."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import coin_of
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
from hacktrace.subnetwork.importers.transfers import Transfers
from hacktrace.tables.amounts import Amounts


def merge_transfers(files: Mapping[Path, Transfers]) -> Transfers:
    """A transfer that is in several files counts as often as in the file that has it most."""
    parts = list(files.values())
    if len(parts) == 1:
        return parts[0]
    units = _in_one_currency(files)
    unit = Unit(units[0].name, max(unit.decimals for unit in units))
    # A file with no transaction ids, or with its own row numbers, can still repeat another.
    by_txid = all(part.rows["txid"].str.contains(r"\D|.{9}").any() for part in parts)
    same = ["time", "sender", "receiver", "amount", *(["key"] if by_txid else [])]
    numbered = pl.concat(
        part.rows.with_columns(
            amount=Amounts(part.rows["amount"], own.decimals).at(unit.decimals),
            key=pl.col("txid").str.to_lowercase().str.strip_prefix("0x"),
        ).with_columns(nth=pl.int_range(pl.len()).over(same))
        for part, own in zip(parts, units, strict=True)
    )
    rows = numbered.group_by(*same, "nth", maintain_order=True).agg(pl.col("txid").min())
    notices = [notice for part in parts for notice in part.notices]
    if overlap := numbered.height - rows.height:
        notices.append(Notice("shared_rows", count=overlap))
    details = [part.details for part in parts if part.details is not None]
    described = [part.description for part in parts if part.description]
    if any(description.traced for description in described):
        raise InputError(
            "An exported trace holds stolen parts, which cannot be merged with other transfers. "
            "Import it alone."
        )
    return Transfers(
        unit,
        rows.select(parts[0].rows.columns),
        pl.concat(details, how="diagonal").group_by("node").agg(pl.all().drop_nulls().first())
        if details
        else None,
        tuple(notices),
        replace(described[0], simulated=any(d.simulated for d in described)) if described else None,
    )


def _in_one_currency(files: Mapping[Path, Transfers]) -> list[Unit]:
    units = [part.unit for part in files.values()]
    if len({unit.name for unit in units}) > 1:
        units = [Unit(coin_of(u.name).name, u.decimals + coin_of(u.name).decimals) for u in units]
    contracts = {part.contract for part in files.values() if part.contract}
    if len({unit.name for unit in units}) > 1 or len(contracts) > 1:
        listed = ", ".join(
            f"{path} in {part.unit.name or 'no stated unit'} {part.contract}".rstrip()
            for path, part in files.items()
        )
        raise InputError(
            f"These amounts cannot be added up: {listed}. Import each asset as a case of its own, "
            "or name a missing unit with `unit`."
        )
    return units
