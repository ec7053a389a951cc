"""What tracing again changed."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from hacktrace.trace.model import Trace

DEPOSIT_ID = pl.coalesce(
    pl.format("{}:{}", "txid", "vout"),
    pl.format(
        "{}:{}:{}",
        pl.coalesce("txid", pl.col("time").dt.to_string("%FT%T%.fZ")),
        "sender",
        "address",
    ),
)
"""An output, or else a transfer's id or time with its sender and receiver."""


@dataclass(frozen=True, eq=False)
class Changes:
    before: Trace
    after: Trace
    notices: tuple[str, ...] = ()
    """About the ledger and the labels that were used."""

    @cached_property
    def new_deposits(self) -> pl.DataFrame:
        return _only_in(self.after, self.before)

    @cached_property
    def former_deposits(self) -> pl.DataFrame:
        return _only_in(self.before, self.after)

    @cached_property
    def renamed(self) -> pl.DataFrame:
        """How many `deposits` were at the service `before`, and are now at `service`."""
        then = _deposits(self.before).select("deposit", before="service")
        both = _deposits(self.after).join(then, "deposit", maintain_order="left")
        moved = both.filter(pl.col("before") != pl.col("service"))
        return moved.group_by("before", "service", maintain_order=True).agg(deposits=pl.len())

    @cached_property
    def labels(self) -> tuple[int, int]:
        """How many labels were added, and how many removed."""
        then, now = (
            {*t.labels["subject", "label", "kind"].rows()} for t in (self.before, self.after)
        )
        return len(now - then), len(then - now)


def _only_in(one: Trace, other: Trace) -> pl.DataFrame:
    return _deposits(one).join(_deposits(other), "deposit", "anti", maintain_order="left")


def _deposits(trace: Trace) -> pl.DataFrame:
    return trace.deposits.with_columns(deposit=DEPOSIT_ID)
