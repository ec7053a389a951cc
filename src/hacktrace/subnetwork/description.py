"""What a subnetwork holds besides nodes and transfers, as cases and exported tables store it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Self

import msgspec
import polars as pl

from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
from hacktrace.subnetwork.model import Subnetwork

_KEPT = ("declared_amount", "theft_time", "observed_until", "traced", "simulated")


@dataclass(frozen=True)
class Description:
    unit: str
    decimals: Annotated[int, msgspec.Meta(ge=0, le=38)]
    declared_amount: int | None
    theft_time: datetime | None
    observed_until: datetime | None
    traced: bool
    simulated: bool
    notices: tuple[str | dict[str, Any], ...]
    by_label: tuple[str, ...] | None = None
    """None in format 1, which said so only at the start of a node's reason."""

    @classmethod
    def of(cls, subnetwork: Subnetwork) -> Self:
        return cls(
            subnetwork.unit.name,
            subnetwork.unit.decimals,
            **{name: getattr(subnetwork, name) for name in _KEPT},
            notices=tuple(Notice.from_stored(notice).stored() for notice in subnetwork.notices),
            by_label=subnetwork.by_label,
        )

    def applied_to(self, subnetwork: Subnetwork) -> Subnetwork:
        kept = {name: getattr(self, name) for name in _KEPT}
        if self.declared_amount is not None:  # added rows may have brought more decimals
            kept["declared_amount"] *= 10 ** (subnetwork.unit.decimals - self.decimals)
        by_label = self.by_label
        if by_label is None:
            labelled = pl.col("reason").str.starts_with("labelled ")
            by_label = tuple(subnetwork.nodes.filter(labelled)["node"])
        notices = tuple(map(Notice.from_stored, self.notices))
        return replace(subnetwork, **kept, notices=notices, by_label=by_label)

    @property
    def counted_in(self) -> Unit:
        return Unit(self.unit, self.decimals)
