"""From transfers between named nodes to a subnetwork with roles."""

from collections.abc import Collection

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
from hacktrace.subnetwork.model import NODE_SCHEMA, ROLE, TRANSFER_SCHEMA, Role, Subnetwork
from hacktrace.subnetwork.sources import guess_sources
from hacktrace.tables.grid import repeated


def build_subnetwork(
    name: str,
    unit: Unit,
    transfers: pl.DataFrame,
    *,
    sources: Collection[str] = (),
    services: Collection[str] = (),
    details: pl.DataFrame | None = None,
) -> Subnetwork:
    """Number the nodes in the order of their names, and give each its role.

    `transfers` has `time`, `sender`, `receiver` (null for a fee), an integer `amount` and perhaps
    `txid`. `details` has `node` and any of `role`, `label` and `reason`, one row a node; `sources`
    and `services` win over it, and a node in both is a source. If nothing is a source, the sources
    are the nodes that send and never receive, and a notice says so. Where that would leave out
    real value, it raises `UnclearSources`.
    """
    names, rows = number_names(pl.concat([transfers["sender"], transfers["receiver"]]))
    senders, receivers = rows[: transfers.height], rows[transfers.height :]
    numbered = _shaped(transfers, TRANSFER_SCHEMA, sender=senders, receiver=receivers)
    nodes = names.to_frame("node")
    if details is not None:
        nodes = nodes.join(details, on="node", how="left", maintain_order="left")
    nodes = _shaped(nodes, NODE_SCHEMA)
    nodes = _assign(nodes, nodes["role"].is_null(), Role.WALLET)
    notices = []
    for role, given in ((Role.SERVICE, services), (Role.SOURCE, sources)):
        if not given:
            continue
        wanted = pl.Series(sorted(set(given)), dtype=pl.String)
        nodes = _assign(nodes, names.is_in(wanted.implode()), role, f"given as a {role}")
        unmatched = wanted.filter(~wanted.is_in(names.implode())).to_list()
        if unmatched:
            shown = ", ".join(unmatched[:3]) + (", …" if len(unmatched) > 3 else "")
            counts = {"count": len(unmatched), "given": len(wanted)}
            notice = Notice("nodes_unmatched", role=role.value, examples=shown, **counts)
            if role is Role.SOURCE and len(unmatched) == len(wanted):
                raise InputError(f"{name}: {notice}")
            notices.append(notice)
    if not (nodes["role"] == Role.SOURCE.value).any():
        is_wallet = nodes["role"] == Role.WALLET.value
        guessed, doubts = guess_sources(name, unit, names, is_wallet, numbered)
        nodes = _assign(nodes, guessed, Role.SOURCE, "sends money of its own")
        notices += doubts
    return Subnetwork(name, unit, nodes, numbered, notices=tuple(notices))


def number_names(mentions: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct names in order, and each mention's place among them, hashing each only once."""
    rows = mentions.to_frame("name").with_row_index("row")
    first = rows.select(pl.first("row").over("name")).to_series()
    distinct = rows["row"].filter((rows["row"] == first) & mentions.is_not_null())
    distinct = distinct[mentions[distinct].arg_sort()]
    place = repeated(None, len(mentions), pl.UInt32).scatter(distinct, rows["row"][: len(distinct)])
    return mentions[distinct].alias("name"), place[first]


def _shaped(table: pl.DataFrame, schema: pl.Schema, **changed: pl.Series) -> pl.DataFrame:
    """The schema's columns. Those that the table lacks are null."""
    known, blank = table.to_dict() | changed, repeated(None, table.height, pl.Null)
    return pl.DataFrame([known.get(key, blank).cast(schema[key]).alias(key) for key in schema])


def _assign(nodes: pl.DataFrame, chosen: pl.Series, role: Role, reason: str = "") -> pl.DataFrame:
    node, roles, label, reasons = nodes
    roles = pl.Series("role", [role.value], ROLE).zip_with(chosen, roles)
    reasons = pl.Series("reason", [reason]).zip_with(chosen, reasons) if reason else reasons
    return pl.DataFrame([node, roles, label, reasons])
