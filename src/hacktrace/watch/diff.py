"""Comparing what is true of a case now with what was told before."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.ledger.protocol import Ledger
from hacktrace.trace.utxo.result import ChainTrace
from hacktrace.watch.alerts import Alert, describe
from hacktrace.watch.state import WatchState

Fact = Mapping[str, Any]


def tell_news(
    state: WatchState, facts: pl.DataFrame, trace: ChainTrace, ledger: Ledger, *, sure: pl.Expr
) -> tuple[WatchState, list[Alert]]:
    """The state with these facts told, and the alerts that tell them, retractions first.

    A fact that is missing now is taken to have gone only where `sure` holds of it.
    """
    gone = state.told.join(facts, on="key", how="anti", maintain_order="left").filter(sure)
    new = facts.join(state.told, on="key", how="anti", maintain_order="left")
    alerts, block_at = [], cache(ledger.block_at)
    fates = trace.outputs.select("txid", "vout", "fate")
    wrong, news = _without_repeats(gone, new), _without_repeats(new, gone)
    for fact in wrong.join(fates, ["txid", "vout"], "left", maintain_order="left").to_dicts():
        cause = _undone(fact, ledger, block_at) if fact["confirmed"] else _dropped(fact, ledger)
        if cause:
            alerts.append(_retraction(_alert(state, fact), cause))
    ordered = _with_destinations(news, trace).sort("height", nulls_last=True, maintain_order=True)
    alerts += [_alert(state, fact) for fact in ordered.iter_rows(named=True)]
    kept = state.told.join(gone, on="key", how="anti", maintain_order="left")
    # What is told again after it went must not look like a repeated delivery.
    comebacks = state.comebacks | {key: state.comebacks.get(key, 0) + 1 for key in gone["key"]}
    return replace(state, told=pl.concat([kept, new]), comebacks=comebacks), alerts


def _without_repeats(facts: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """An output that is not followed is no more news once it is spent."""
    same = ["kind", "txid", "vout", "block_hash", "reason"]
    return facts.join(others.filter(kind="not_followed"), same, "anti", maintain_order="left")


def _undone(fact: Fact, ledger: Ledger, block_at: Callable[[int], BlockRef | None]) -> str | None:
    """Why a confirmed fact is wrong. None if it is true, and the trace just stops earlier."""
    if fact["kind"] == "pace":
        return "the deposits behind it have changed"
    block = block_at(fact["height"])
    if block is None or block.hash != fact["block_hash"]:
        return f"a reorg replaced block {fact['height']}"
    if fact["spent_by"] and not _is_confirmed(ledger, fact["spent_by"]):
        return f"a reorg undid {fact['spent_by']}"
    if fact["kind"] == "beyond":
        return None
    if fact["fate"]:
        return f"the trace now counts this output as {fact['fate'].replace('_', ' ')}"
    if fact["kind"] in ("moved", "not_followed"):
        return None
    return "the trace now ends before this output, as when it finds an earlier deposit address"


def _dropped(fact: Fact, ledger: Ledger) -> str | None:
    """Why an unconfirmed fact is wrong. None if its transaction was mined, or may still be."""
    parent, _, vout = fact["spends"].partition(":")
    spender = ledger.spenders(parent)[int(vout)] if ledger.transaction(parent) else None
    if spender is None:
        return "it has left the mempool"
    return None if spender == fact["txid"] else f"it was replaced by {spender}"


def _is_confirmed(ledger: Ledger, txid: str) -> bool:
    transaction = ledger.transaction(txid)
    return bool(transaction and transaction.block)


def _with_destinations(facts: pl.DataFrame, trace: ChainTrace) -> pl.DataFrame:
    moves = facts.filter(kind="moved", confirmed=True).select("key", "txid")
    paid = (
        trace.outputs.filter((pl.col("stolen") > 0) | (trace.settings.policy == "poison"))
        .join(moves, on="txid", maintain_order="left")
        .sort("stolen", descending=True, maintain_order=True)
        .group_by("key")
        .agg(to=pl.col("address").unique(maintain_order=True))
    )
    return facts.update(paid, on="key")


def _alert(state: WatchState, fact: Fact) -> Alert:
    repeated = "txid", "vout", "address", "label", "reason", "height", "block_hash"
    terms = {
        "protocol": fact["label"],
        "asset": fact["reason"],
        "destination": (fact["to"] or [None])[0],
    }
    return Alert(
        id=_id(state.name, state.theft, fact["key"], state.comebacks.get(fact["key"], 0)),
        case=state.name,
        kind=fact["kind"],
        confirmed=fact["confirmed"],
        message=describe(fact),
        stolen=fact["stolen"],
        to=fact["to"] or [],
        time=fact["time"] and fact["time"].isoformat(),
        **{name: fact[name] for name in repeated},
        **(terms if fact["kind"] in ("swapped", "pooled") and fact["label"] else {}),
    )


def _retraction(wrong: Alert, cause: str) -> Alert:
    return replace(
        wrong,
        id=_id("retracted", wrong.id),
        kind="retracted",
        message=f"Retracted, as {cause}: {wrong.message}",
        retracts=wrong.id,
    )


def _id(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:20]
