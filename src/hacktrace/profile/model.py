"""What the method says about one theft."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Literal

import polars as pl

from hacktrace.notices import Notice
from hacktrace.profile.columns import Counts as Counts
from hacktrace.profile.columns import Floats as Floats
from hacktrace.profile.columns import Roles
from hacktrace.subnetwork.model import EXITS, Role, Subnetwork

OutsideFunds = Literal["cap", "add", "stop"]
AmountInPlay = Literal["net", "gross"]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = 86_400_000_000  # in microseconds
ALWAYS_TERMINAL = (*EXITS, Role.SEIZED)
STEPS = 50
RHO = tuple(step / STEPS for step in range(1, STEPS))
"""The 49 thresholds, 0.02 to 0.98."""
NEVER = len(RHO)
"""The `terminal_from` of a node that is terminal at no threshold."""

STATIC_FEATURES = ("log_balance", "in_degree", "out_degree", "terminals_by_rho")
TEMPORAL_FEATURES = ("ttn", "lda", "second_diff", "ldst")
FEATURES = STATIC_FEATURES + TEMPORAL_FEATURES


@dataclass(frozen=True)
class ProfileSettings:
    outside_funds: OutsideFunds = "cap"
    amount_in_play: AmountInPlay = "net"


DEFAULT_SETTINGS = ProfileSettings()


@dataclass(frozen=True, eq=False)
class Series:
    """One column a UTC day from day 0 and, where there are rows, one row a threshold."""

    aip: Floats
    """Amount in play, as a share of the theft."""
    aip_mean: Floats
    aip_std: Floats
    ttn: Counts
    """Transfers to terminal nodes."""
    ttn_mean: Floats
    transfers: Counts


@dataclass(frozen=True, eq=False)
class Profile:
    subnetwork: Subnetwork
    settings: ProfileSettings
    stolen: int
    """H, the hack amount, as an integer of the subnetwork's unit."""
    unseen: int
    """The part of a declared amount that no transfer shows. It stays in play."""
    first_day: date
    nodes: pl.DataFrame
    """The nodes that stolen money touched: the subnetwork's columns, then `received`, `sent` and
    `balance` (Int128), `rho` (null for a source) and `terminal_from`, the position in RHO of the
    first threshold at which the node is terminal. Where `stop` ended the trail, the role is
    `abandoned` and the node is still terminal."""
    transfers: pl.DataFrame
    """The transfers that carry stolen money, in time order, with the stolen part as `amount`, a
    `day`, and rows of `nodes` as sender and receiver. Fees are not among them."""
    fees: pl.DataFrame
    """The stolen money paid in fees, with the same columns."""
    terminal_nodes: Counts
    """How many nodes are terminal at each threshold."""
    series: Series
    features: dict[str, Floats]
    dropped_terms: dict[str, int]
    """For each feature, the terms left out because they are undefined."""
    notices: tuple[Notice, ...]

    @cached_property
    def has_role(self) -> Roles:
        return Roles(self.nodes)

    @property
    def name(self) -> str:
        return self.subnetwork.name

    @property
    def days(self) -> int:
        return len(self.series.aip_mean)
