"""From transfers between named nodes to a subnetwork with roles."""

from collections.abc import Collection

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
from hacktrace.subnetwork.model import NODE_SCHEMA, ROLE, TRANSFER_SCHEMA, Role, Subnetwork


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
    are the nodes that send and never receive, and a notice says so.
    """
    names, rows = number_names(pl.concat([transfers["sender"], transfers["receiver"]]))
    numbered = transfers.select(
        "time",
        rows[: transfers.height].alias("sender"),
        rows[transfers.height :].alias("receiver"),
        "amount",
        "txid" if "txid" in transfers.columns else pl.lit(None).alias("txid"),
    ).cast(TRANSFER_SCHEMA)
    nodes = names.to_frame("node")
    if details is not None:
        nodes = nodes.join(details, on="node", how="left", maintain_order="left")
    absent = [pl.lit(None).alias(column) for column in NODE_SCHEMA if column not in nodes.columns]
    nodes = nodes.with_columns(absent).select(NODE_SCHEMA.names()).cast(NODE_SCHEMA)
    nodes = nodes.with_columns(pl.col("role").fill_null(Role.WALLET.value))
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
        only_send = _only_send(nodes, numbered)
        if not only_send.any():
            raise InputError(
                f"{name}: no node sends without also receiving, so it is unclear where the stolen "
                "money enters. Name the place with `sources`."
            )
        nodes = _assign(nodes, only_send, Role.SOURCE, "sends and never receives")
        notices.append(Notice("sources_guessed", count=only_send.sum()))
    return Subnetwork(name, unit, nodes, numbered, notices=tuple(notices))


def number_names(mentions: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct names in order, and each mention's place among them, hashing each only once."""
    rows = mentions.to_frame("name").with_row_index("row")
    first = rows.select(pl.first("row").over("name")).to_series()
    distinct = rows.filter(pl.col("row") == first, pl.col("name").is_not_null()).sort("name")
    place = pl.repeat(None, len(mentions), dtype=pl.UInt32, eager=True)
    place.scatter(distinct["row"], pl.int_range(distinct.height, dtype=pl.UInt32, eager=True))
    return distinct["name"], place.gather(first)


def _assign(nodes: pl.DataFrame, chosen: pl.Series, role: Role, reason: str) -> pl.DataFrame:
    return nodes.with_columns(
        role=pl.when(chosen).then(pl.lit(role.value, ROLE)).otherwise("role"),
        reason=pl.when(chosen).then(pl.lit(reason)).otherwise("reason"),
    )


def _only_send(nodes: pl.DataFrame, transfers: pl.DataFrame) -> pl.Series:
    real = transfers.filter(pl.col("amount") > 0, pl.col("sender") != pl.col("receiver"))
    row = pl.int_range(nodes.height, dtype=pl.UInt32, eager=True)
    return (
        row.is_in(real["sender"].implode())
        & ~row.is_in(real["receiver"].implode())
        & (nodes["role"] == Role.WALLET.value)
    )
