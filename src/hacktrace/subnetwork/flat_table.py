"""A subnetwork as one flat table that any tool opens, and that imports again unchanged."""

from dataclasses import dataclass, replace

import msgspec
import polars as pl

from hacktrace.money.columns import as_decimal
from hacktrace.notices import Notice
from hacktrace.subnetwork.description import Description
from hacktrace.subnetwork.importers.layouts import OWN_MARK
from hacktrace.subnetwork.model import ROLE, Role, Subnetwork
from hacktrace.tables.table import Table

TABLE_VERSION = 2
_SIDES = ("sender", "receiver")
_DETAILS = ("role", "label", "reason")


@dataclass(frozen=True, kw_only=True)
class TableDescription(Description):
    version: int
    escaped: bool
    """The table was written with an apostrophe before each text that starts like a formula."""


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


def read_description(table: Table) -> TableDescription | None:
    """None if the row that held it was deleted."""
    cells = table.frame["description"].cast(pl.String)
    if not cells.count():
        return None
    at = cells.is_not_null().arg_true()[0]
    try:
        if msgspec.json.decode(cells[at])["version"] > TABLE_VERSION:
            raise table.error("description", at, "is from a newer hacktrace. Upgrade to read it")
        described = msgspec.json.decode(cells[at], type=TableDescription)
        return replace(described, notices=tuple(map(Notice.from_stored, described.notices)))
    except (msgspec.DecodeError, ValueError, KeyError, TypeError, RecursionError) as error:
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
    marks = {"version": TABLE_VERSION, "escaped": escaped}
    return msgspec.json.encode(marks | vars(Description.of(subnetwork))).decode()
