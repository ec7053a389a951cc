"""Which part of each transfer is stolen money, when clean money joins in and values drift."""

from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from hacktrace.profile.model import OutsideFunds
from hacktrace.profile.order import in_replay_order
from hacktrace.profile.sums import narrowed
from hacktrace.subnetwork.model import Role, Subnetwork

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False)
class Replay:
    nodes: pl.DataFrame
    transfers: pl.DataFrame
    """Stolen parts, fees included, in time order."""
    brought_in: int
    notices: tuple[str, ...]


def replay(subnetwork: Subnetwork, outside_funds: OutsideFunds) -> Replay:
    """Follow the stolen money through the transfers, keeping each node's stolen balance.

    A source that sends more than it holds brings the difference in as newly stolen. For any other
    node, `cap` (a departure from the paper) cuts the transfer down to the balance, `add` brings
    the difference in too, and `stop` ends the trail at a node that sends more than it received.
    """
    nodes = subnetwork.nodes
    transfers, notices = _followed(subnetwork)
    is_source = nodes["role"] == Role.SOURCE.value
    if outside_funds == "stop" and not subnetwork.traced:
        stopped = _overspenders(transfers, is_source)
        notices += (
            "Nodes that send more than they received, where the trail was ended although the "
            f"money has moved on: {stopped.sum():,}.",
        )
        transfers = transfers.filter(~pl.lit(stopped).gather("sender"))
        nodes = nodes.with_columns(
            reason=pl.when(stopped).then(pl.lit("sends more than it received")).otherwise("reason"),
        )
    ordered = in_replay_order(transfers, nodes["node"])
    if subnetwork.traced:
        from_sources = pl.col("amount").filter(pl.lit(is_source).gather("sender")).sum()
        to_sources = pl.col("amount").filter(pl.lit(is_source).gather("receiver")).sum()
        brought_in = ordered.select(from_sources - to_sources).item()
        return Replay(nodes, ordered.drop("batch"), brought_in, notices)
    may_bring_in = [True] * nodes.height if outside_funds == "add" else is_source.to_list()
    parts, brought_in = _stolen_parts(ordered, may_bring_in)
    stolen = ordered.drop("batch").with_columns(amount=parts).filter(pl.col("amount") > 0)
    if clean := ordered.height - stolen.height:
        notices += (f"Transfers that carry nothing stolen, and are left out: {clean:,}.",)
    return Replay(nodes, stolen, brought_in, notices)


def _followed(subnetwork: Subnetwork) -> tuple[pl.DataFrame, tuple[str, ...]]:
    left_out = {
        "Self-transfers and zero amounts, which are ignored": (pl.col("amount") == 0)
        | pl.col("sender").eq_missing(pl.col("receiver"))
    }
    if not subnetwork.traced:
        exits = [Role.SERVICE.value, Role.MIXED.value, Role.SEIZED.value]
        is_exit = pl.lit(subnetwork.nodes["role"].is_in(exits))
        left_out["Transfers sent by services, which are not followed"] = is_exit.gather("sender")
        if subnetwork.theft_time is not None:
            left_out["Transfers before the declared time of the theft, which are left out"] = (
                pl.col("time") < subnetwork.theft_time
            )
    transfers, notices = subnetwork.transfers, []
    for description, condition in left_out.items():
        kept = transfers.filter(~condition)
        if kept.height < transfers.height and not subnetwork.traced:
            notices.append(f"{description}: {transfers.height - kept.height:,}.")
        transfers = kept
    return transfers, tuple(notices)


def _stolen_parts(ordered: pl.DataFrame, may_bring_in: list[bool]) -> tuple[pl.Series, int]:
    """Python's integers keep wei exact, and a small case does not wait for a compiler."""
    fees = len(may_bring_in)
    amounts = narrowed(ordered["amount"])
    width = amounts.dtype
    running = pl.col("amount").cum_sum()
    ends_batch = pl.col("batch").ne_missing(pl.col("batch").shift(-1))
    rest_of_batch = pl.when(ends_batch).then(running).backward_fill() - running + pl.col("amount")
    rows = ordered.with_columns(amounts).select(
        "sender", pl.col("receiver").fill_null(fees), "amount", due=rest_of_batch
    )
    balances = [0] * (fees + 1)
    brought_in = 0
    chunks = [pl.Series([], dtype=width)]
    for chunk in rows.iter_slices(_ROWS_AT_ONCE):
        parts = []
        for sender, receiver, amount, due in zip(*(c.to_list() for c in chunk), strict=True):
            held = balances[sender]
            if held < due:
                if may_bring_in[sender]:
                    brought_in += due - held
                    held = due
                else:
                    amount = held * amount // due
            balances[sender] = held - amount
            balances[receiver] += amount
            parts.append(amount)
        chunks.append(pl.Series(parts, dtype=width))
    return pl.concat(chunks, rechunk=True).cast(pl.Int128), brought_in


def _overspenders(transfers: pl.DataFrame, is_source: pl.Series) -> pl.Series:
    """Nodes that send more than they received, once the flows of all such nodes are left out."""
    surplus = [0] * len(is_source)
    payees = defaultdict(list)
    for sender, receiver, amount in (
        transfers.group_by("sender", "receiver").agg(pl.sum("amount")).iter_rows()
    ):
        surplus[sender] -= amount
        if receiver is not None:
            surplus[receiver] += amount
            payees[sender].append((receiver, amount))
    exempt = is_source.to_list()
    stopped = [False] * len(surplus)
    suspects = list(range(len(surplus)))
    while suspects:
        node = suspects.pop()
        if surplus[node] < 0 and not exempt[node] and not stopped[node]:
            stopped[node] = True
            for receiver, amount in payees[node]:
                surplus[receiver] -= amount
                suspects.append(receiver)
    return pl.Series(stopped, dtype=pl.Boolean)
