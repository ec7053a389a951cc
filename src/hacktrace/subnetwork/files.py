"""A subnetwork as files that polars and pandas open without hacktrace."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import msgspec
import polars as pl

from hacktrace.money.columns import as_decimal
from hacktrace.subnetwork.description import Description
from hacktrace.subnetwork.model import NODE_SCHEMA, TRANSFER_SCHEMA, Subnetwork

DESCRIPTION = "subnetwork.json"
NODES = "nodes.parquet"
TRANSFERS = "transfers.parquet"


def to_files(subnetwork: Subnetwork, prefix: str = "") -> dict[str, bytes | pl.DataFrame]:
    """Nodes go by name, and amounts are exact decimals in the subnetwork's unit."""
    description = msgspec.json.format(msgspec.json.encode(Description.of(subnetwork)))
    amounts = as_decimal(pl.col("amount"), subnetwork.unit)
    return {
        prefix + DESCRIPTION: description + b"\n",
        prefix + NODES: subnetwork.nodes.cast({"role": pl.String}),
        prefix + TRANSFERS: subnetwork.named_transfers().with_columns(amounts),
    }


def fixed_facts(subnetwork: Subnetwork) -> dict[str, pl.DataFrame | dict[str, Any]]:
    """What its files must hold, whatever the wording of the day."""
    described = asdict(Description.of(subnetwork))
    del described["notices"], described["by_label"]
    nodes, transfers = (to_files(subnetwork)[name] for name in (NODES, TRANSFERS))
    return {DESCRIPTION: described, NODES: nodes.drop("reason"), TRANSFERS: transfers}  # type: ignore


def from_files(
    name: str, files: Mapping[str, bytes | pl.DataFrame], prefix: str = ""
) -> Subnetwork:
    description = files[prefix + DESCRIPTION]
    assert isinstance(description, bytes)
    described = msgspec.json.decode(description, type=Description)
    nodes, transfers = (
        table if isinstance(table, pl.DataFrame) else pl.read_parquet(table)
        for table in (files[prefix + NODES], files[prefix + TRANSFERS])
    )
    transfers = transfers.with_columns(
        pl.col("sender", "receiver").cast(pl.Enum(nodes["node"])).to_physical(),
        pl.col("amount").cast(pl.Decimal(38, described.decimals)).to_physical(),
    )
    tables = nodes.cast(NODE_SCHEMA), transfers.cast(TRANSFER_SCHEMA)
    return described.applied_to(Subnetwork(name, described.counted_in, *tables))
