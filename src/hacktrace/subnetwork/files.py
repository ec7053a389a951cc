"""A subnetwork as files that polars and pandas open without hacktrace."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import polars as pl

from hacktrace.errors import StoreError
from hacktrace.money.columns import as_decimal
from hacktrace.money.unit import Unit
from hacktrace.subnetwork.model import NODE_SCHEMA, TRANSFER_SCHEMA, Subnetwork
from hacktrace.tables.parquet import parquet_bytes

DESCRIPTION = "subnetwork.json"
NODES = "nodes.parquet"
TRANSFERS = "transfers.parquet"


def to_files(subnetwork: Subnetwork) -> dict[str, bytes]:
    """Nodes go by name, and amounts are exact decimals in the subnetwork's unit."""
    description = {
        "unit": subnetwork.unit.name,
        "decimals": subnetwork.unit.decimals,
        "declared_amount": subnetwork.declared_amount,
        "theft_time": subnetwork.theft_time and subnetwork.theft_time.isoformat(),
        "observed_until": subnetwork.observed_until and subnetwork.observed_until.isoformat(),
        "traced": subnetwork.traced,
        "simulated": subnetwork.simulated,
        "notices": subnetwork.notices,
    }
    transfers = subnetwork.named_transfers().with_columns(
        as_decimal(pl.col("amount"), subnetwork.unit)
    )
    return {
        DESCRIPTION: json.dumps(description, indent=2, ensure_ascii=False).encode() + b"\n",
        NODES: parquet_bytes(subnetwork.nodes.cast({"role": pl.String})),
        TRANSFERS: parquet_bytes(transfers),
    }


def from_files(name: str, files: Mapping[str, bytes]) -> Subnetwork:
    try:
        description = json.loads(files[DESCRIPTION])
        unit = Unit(str(description["unit"]), int(description["decimals"]))
        nodes = pl.read_parquet(files[NODES]).cast(NODE_SCHEMA)
        transfers = pl.read_parquet(files[TRANSFERS]).with_columns(
            pl.col("sender", "receiver").cast(pl.Enum(nodes["node"])).to_physical(),
            pl.col("amount").cast(pl.Decimal(38, unit.decimals)).to_physical(),
        )
        declared = description["declared_amount"]
        return Subnetwork(
            name,
            unit,
            nodes,
            transfers.cast(TRANSFER_SCHEMA),
            declared_amount=None if declared is None else int(declared),
            theft_time=_time(description["theft_time"]),
            observed_until=_time(description["observed_until"]),
            traced=bool(description["traced"]),
            simulated=bool(description["simulated"]),
            notices=tuple(map(str, description["notices"])),
        )
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise StoreError(
            f"The case {name} is damaged ({cause}). Restore it from a copy."
        ) from error


def _time(text: Any) -> datetime | None:
    return None if text is None else datetime.fromisoformat(text)
