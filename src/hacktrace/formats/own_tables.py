"""A subnetwork as one flat table that any tool opens, and that imports again unchanged."""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import polars as pl

from hacktrace.formats.layouts import OWN_MARK
from hacktrace.formats.table import Table
from hacktrace.subnetwork.files import as_decimal
from hacktrace.subnetwork.model import ROLE, Role, Subnetwork
from hacktrace.subnetwork.unit import Unit

TABLE_VERSION = 1
_SIDES = ("sender", "receiver")
_DETAILS = ("role", "label", "reason")
_KEPT = ("declared_amount", "theft_time", "observed_until", "traced", "simulated")


@dataclass(frozen=True)
class Description:
    """What a subnetwork holds besides nodes and transfers."""

    unit: Unit
    declared_amount: int | None
    theft_time: datetime | None
    observed_until: datetime | None
    traced: bool
    simulated: bool
    notices: tuple[str, ...]
    escaped: bool = False
    """The table was written with an apostrophe before each text that starts like a formula."""

    @classmethod
    def of(cls, subnetwork: Subnetwork) -> Self:
        kept = {name: getattr(subnetwork, name) for name in _KEPT}
        return cls(subnetwork.unit, notices=subnetwork.notices, **kept)

    def applied_to(self, subnetwork: Subnetwork) -> Subnetwork:
        kept = {name: getattr(self, name) for name in _KEPT}
        if self.declared_amount is not None:  # added rows may have brought more decimals
            kept["declared_amount"] *= 10 ** (subnetwork.unit.decimals - self.unit.decimals)
        return replace(subnetwork, **kept)


def flat_table(subnetwork: Subnetwork, *, escaped: bool = False) -> pl.DataFrame:
    """One row a transfer, then one with no time or amount for each node that has no transfers.

    The first row's last cell describes the case. `escaped` records that the table will be written
    with `spreadsheets.csv_bytes`.
    """
    transfers, nodes = subnetwork.transfers, subnetwork.nodes.cast({"role": pl.String})
    used = pl.concat([transfers["sender"], transfers["receiver"]]).unique()
    row = pl.int_range(nodes.height, dtype=pl.UInt32, eager=True)
    alone = row.filter(~row.is_in(used.implode())).to_frame("sender")
    rows = pl.concat([transfers, alone], how="diagonal")
    description = pl.Series(OWN_MARK, [_describe(subnetwork, escaped)])
    return rows.select(
        "time",
        *(nodes["node"].gather(rows[side]).alias(side) for side in _SIDES),
        as_decimal(pl.col("amount"), subnetwork.unit),
        pl.lit(subnetwork.unit.name or None, pl.String).alias("unit"),
        "txid",
        *(nodes[d].gather(rows[side]).alias(f"{side}_{d}") for side in _SIDES for d in _DETAILS),
        description.extend_constant(None, rows.height - 1),
    )


def unescaped(table: Table) -> Table:
    return replace(table, frame=table.frame.with_columns(pl.col(pl.String).str.strip_prefix("'")))


def read_description(table: Table) -> Description | None:
    """None if the row that held it was deleted."""
    cells = table.frame["description"].cast(pl.String)
    if not cells.count():
        return None
    at = cells.is_not_null().arg_true()[0]
    try:
        fields = json.loads(cells[at])
        if fields["version"] > TABLE_VERSION:
            raise table.error("description", at, "is from a newer hacktrace. Upgrade to read it")
        unit = Unit(str(fields["unit"]), range(39).index(fields["decimals"]))
        declared, theft, until = (
            fields[key] for key in ("declared_amount", "theft_time", "observed_until")
        )
        return Description(
            unit,
            None if declared is None else int(declared),
            None if theft is None else datetime.fromisoformat(theft),
            None if until is None else datetime.fromisoformat(until),
            bool(fields["traced"]),
            bool(fields["simulated"]),
            tuple(map(str, fields["notices"])),
            bool(fields["escaped"]),
        )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise table.error("description", at, "has been changed. Export the case again") from error


def as_written(table: Table, key: str) -> pl.Series:
    return table.frame[key].cast(pl.String).replace("", None) if key in table else table.text(key)


def read_details(table: Table) -> pl.DataFrame:
    sides = []
    for side in _SIDES:
        roles = table.text(f"{side}_role").str.to_lowercase()
        known = [role.value for role in Role]
        table.refuse(f"{side}_role", ~roles.is_in(known), f"is not one of {', '.join(known)}")
        texts = {detail: as_written(table, f"{side}_{detail}") for detail in _DETAILS[1:]}
        node = as_written(table, side)
        sides.append(pl.DataFrame({"node": node, "role": roles.cast(ROLE), **texts}))
    details = pl.concat(sides)
    distinct = details.drop_nulls("node").unique(maintain_order=True)
    with_roles = distinct.drop_nulls("role").unique(["node", "role"])
    torn = with_roles["node"].filter(with_roles["node"].is_duplicated())
    for side, rows in zip(_SIDES, sides, strict=True):
        table.refuse(side, rows["node"].is_in(torn.implode()), "has another role in another row")
    return distinct.group_by("node").agg(pl.all().drop_nulls().first())


def _describe(subnetwork: Subnetwork, escaped: bool) -> str:
    declared = subnetwork.declared_amount
    fields = {
        "version": TABLE_VERSION,
        "unit": subnetwork.unit.name,
        "decimals": subnetwork.unit.decimals,
        "declared_amount": declared,
        "theft_time": subnetwork.theft_time and subnetwork.theft_time.isoformat(),
        "observed_until": subnetwork.observed_until and subnetwork.observed_until.isoformat(),
        "traced": subnetwork.traced,
        "simulated": subnetwork.simulated,
        "notices": subnetwork.notices,
        "escaped": escaped,
    }
    return json.dumps(fields, ensure_ascii=False)
