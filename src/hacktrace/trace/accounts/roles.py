"""What labels and the analyst's decisions make of the nodes in a file of transfers."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels import Kind, Labels, cautions
from hacktrace.notices import Notice
from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.model import NODE_SCHEMA, ROLE, Role, Subnetwork
from hacktrace.trace.settings import Decision

GOES_ON = pl.col("role").is_in([Role.WALLET.value, Role.SOURCE.value])
_OWN = pl.format(" ({})", "txid")
"""Ends the name of the node at which a decision stops one transfer. It is part of the format."""
PASSED_ON = pl.col("sender").str.ends_with(_OWN).fill_null(False)
_DECIDED = {
    "stop": Role.ABANDONED,
    "follow": Role.WALLET,
    "service": Role.SERVICE,
    "seized": Role.SEIZED,
    "returned": Role.SEIZED,
}


def with_labels(subnetwork: Subnetwork, labels: Labels) -> Subnetwork:
    """Labels come after the sources are settled, since a victim is often a labelled exchange."""
    verdicts = labels.verdicts(subnetwork.nodes["node"]) if labels else {}
    labelled = subnetwork.nodes.filter(pl.col("node").is_in(list(verdicts)))
    wallets = set(labelled.filter(role=Role.WALLET.value)["node"])
    rows = [
        (
            node,
            (Role.SERVICE if verdict.kind is Kind.SERVICE else Role.SEIZED).value,
            verdict.label.holder,
            str(Notice("labelled", address=node, label=verdict.label.describe())),
        )
        if verdict.stops and node in wallets
        else (node, None, verdict.name, None)
        for node, verdict in verdicts.items()
    ]
    nodes = subnetwork.nodes.update(pl.DataFrame(rows, NODE_SCHEMA, orient="row"), on="node")
    by_label = sorted({*subnetwork.by_label, *(node for node, role, *_ in rows if role)})
    return replace(subnetwork, nodes=nodes, by_label=tuple(by_label))


def label_notices(subnetwork: Subnetwork, labels: Labels) -> tuple[str, ...]:
    verdicts = labels.verdicts(subnetwork.nodes["node"]) if labels else {}
    unused = [Notice("labels_unused", labels=len(labels))] if labels.files and not verdicts else []
    return *labels.notices, *cautions(verdicts.values()), *unused


def relabelled(subnetwork: Subnetwork, before: pl.DataFrame, labels: Labels) -> Subnetwork:
    """With these labels in place of those in the table `before`."""
    had_label = pl.col("node").is_in(before["subject"].implode())
    had_role = had_label & pl.col("node").is_in(
        pl.Series(subnetwork.by_label, dtype=pl.String).implode()
    )
    nodes = subnetwork.nodes.with_columns(
        pl.when(had_role).then(pl.lit(Role.WALLET.value, ROLE)).otherwise("role").alias("role"),
        pl.when(~had_label).then("label"),
        pl.when(~had_role).then("reason"),
    )
    kept = tuple(sorted({*subnetwork.by_label} - {*before["subject"]}))
    outdated = {
        "labels_unused",
        *map(str, cautions(Labels.of(before).verdicts(before["subject"]).values())),
    }
    notices = [
        n for n in subnetwork.notices if outdated.isdisjoint((n, Notice.from_stored(n).code))
    ]
    notices += label_notices(subnetwork, labels)
    bare = replace(subnetwork, nodes=nodes, by_label=kept, notices=tuple(dict.fromkeys(notices)))
    return with_labels(bare, labels)


def as_booked(transfers: pl.DataFrame) -> pl.DataFrame:
    """Named transfers with their real receivers, and no amount on what `passes_on` added."""
    return transfers.with_columns(
        pl.coalesce(pl.col("receiver").str.strip_suffix(_OWN), "receiver"),
        amount=pl.when(PASSED_ON).then(0).otherwise("amount"),
    )


def with_decisions(
    subnetwork: Subnetwork, decisions: Sequence[Decision], *, passes_on: bool = False
) -> Subnetwork:
    """A decision about one transfer ends that transfer, and leaves its receiver as it is.

    With `passes_on` the receiver still gets the amount, as clean money.
    """
    if not decisions:
        return subnetwork
    transfers, nodes = subnetwork.named_transfers(), subnetwork.nodes
    roles = dict(
        nodes.filter(pl.col("node").is_in([d.target for d in decisions]))["node", "role"].rows()
    )
    _check(subnetwork, decisions, roles)
    ids = pl.Series([d.target for d in decisions if d.target not in roles], dtype=pl.String)
    is_ended = (pl.col("txid").is_in(ids.implode()) & pl.col("receiver").is_not_null()).fill_null(
        False
    )
    ended = (
        transfers.with_row_index("row").filter(is_ended).with_columns(own=pl.col("receiver") + _OWN)
    )
    rows = [
        (node, _DECIDED[each.action].value, each.label, str(Notice("decided", reason=each.reason)))
        for each in decisions
        for node in (
            [each.target]
            if each.target in roles
            else ended.filter(txid=each.target)["own"].unique()
        )
    ]
    decided = pl.DataFrame(rows, NODE_SCHEMA, orient="row")
    changed = replace(
        subnetwork,
        nodes=nodes.update(decided, on="node"),
        by_label=tuple(sorted({*subnetwork.by_label, *decided.drop_nulls("label")["node"]})),
    )
    if ended.is_empty():
        return changed
    parts = [transfers.with_row_index("row").filter(~is_ended), ended.with_columns(receiver="own")]
    parts += [ended.with_columns(sender="own")] * passes_on
    rerouted = pl.concat(parts, how="diagonal").sort("row", maintain_order=True)
    details = pl.concat([changed.nodes, decided.join(nodes, "node", "anti")])
    built = build_subnetwork(subnetwork.name, subnetwork.unit, rerouted, details=details)
    return replace(changed, nodes=built.nodes, transfers=built.transfers)


def _check(subnetwork: Subnetwork, decisions: Sequence[Decision], roles: dict[str, str]) -> None:
    if subnetwork.traced:
        raise InputError(Notice("exported_takes_no_decisions", case=subnetwork.name))
    for decision in decisions:
        if decision.action == "claim":
            raise InputError(
                "Only an output after a CoinJoin can be claimed, and this is no chain."
            )
        if roles.get(decision.target) == Role.SOURCE:
            raise InputError(
                f"{decision.target} is where the theft starts. Decide about one of its transfers, "
                "or about an account that it paid."
            )
