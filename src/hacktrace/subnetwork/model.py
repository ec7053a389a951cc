"""A theft's subnetwork. Tracing, importing and simulating all produce one."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.columns import MAX_SPAN_DAYS, TIME
from hacktrace.money.unit import Unit
from hacktrace.subnetwork.importers.file_reading import FileReading


class Role(StrEnum):
    """What a node means to the method."""

    SOURCE = "source"  # stolen money enters here
    WALLET = "wallet"  # terminal or not, as its ρ decides
    SERVICE = "service"  # always terminal; what it sends on is not followed
    MIXED = "mixed"  # a CoinJoin: an exit like a service, but with nobody to write to
    SEIZED = "seized"  # seized or returned: out of play, but not the thief's doing
    ABANDONED = "abandoned"  # tracing gave up here, so it is never terminal
    POOLED = "pooled"  # possibly a service
    SWAPPED = "swapped"  # a swap or a bridge to another chain


EXITS = Role.SERVICE, Role.MIXED, Role.POOLED, Role.SWAPPED
"""Where the thief takes money out of sight."""
ROLE = pl.Enum([role.value for role in Role])

NODE_SCHEMA = pl.Schema(
    {
        "node": pl.String(),  # unique
        "role": ROLE,
        "label": pl.String(),
        "reason": pl.String(),  # why it has this role
    }
)
TRANSFER_SCHEMA = pl.Schema(
    {
        "time": TIME,
        "sender": pl.UInt32(),  # a row of the node table
        "receiver": pl.UInt32(),  # null for a fee
        "amount": pl.Int128(),
        "txid": pl.String(),
    }
)


@dataclass(frozen=True, eq=False)
class Subnetwork:
    """Transfers between nodes, in any order. `build_subnetwork` makes one from names."""

    name: str
    unit: Unit
    nodes: pl.DataFrame
    transfers: pl.DataFrame
    declared_amount: int | None = None
    theft_time: datetime | None = None
    observed_until: datetime | None = None
    """How far the data is known to reach, if that is past the last transfer."""
    traced: bool = False
    """Amounts are already stolen parts, so there are no outside funds to treat."""
    simulated: bool = False
    notices: tuple[str, ...] = ()
    """What a reader of any result should know about how the data was read."""
    by_label: tuple[str, ...] = ()
    """The nodes that have their role from a label. Those with one label are one service, which
    cannot be said of a label in a file of transfers: that may be a word such as "terminal"."""
    members: Callable[[], pl.DataFrame] | None = None
    """For a trace on a chain, gives each `node` with each `address` and `cluster` that it stands
    for. An address that bears a service's own label is public, and is left out."""
    readings: tuple[FileReading, ...] = ()
    """How each file was read, if it has just been. A case does not store it."""

    def __post_init__(self) -> None:
        for table, schema in ((self.nodes, NODE_SCHEMA), (self.transfers, TRANSFER_SCHEMA)):
            if table.schema != schema:
                raise InputError(f"{self.name}: expected columns {schema}, not {table.schema}.")
        time, sender, receiver, amount, _ = self.transfers
        size = self.nodes.height
        faults = {
            "a transfer has no time": time.has_nulls(),
            "an amount is missing or negative": amount.has_nulls() or (amount < 0).any(),
            "a transfer names a node that is not in the node table": sender.has_nulls()
            or ((sender >= size) | (receiver >= size)).any(),
            "the amounts add up to over 34 digits": amount.cast(pl.Float64).sum() >= 1e34,
        }
        for fault, found in faults.items():
            if found:
                raise InputError(f"{self.name}: {fault}.")
        known = [t for t in (time.min(), time.max(), self.theft_time) if isinstance(t, datetime)]
        if known and (max(known) - min(known)).days > MAX_SPAN_DAYS:
            raise InputError(
                f"{self.name}: the dates run from {min(known).date()} to {max(known).date()}, "
                f"past the limit of {MAX_SPAN_DAYS // 366} years. Is a year mistyped?"
            )

    def named_transfers(self) -> pl.DataFrame:
        """The transfers with the names of their sender and receiver in place of row numbers."""
        names = self.nodes["node"]
        return self.transfers.with_columns(
            sender=names.gather(self.transfers["sender"]),
            receiver=names.gather(self.transfers["receiver"]),
        )
