"""Applying today's rules to evidence: which seeds count, and where the trace stops."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import polars as pl

from hacktrace.labels import Labels
from hacktrace.trace.settings import TracePlan
from hacktrace.trace.utxo.arithmetic import Amounts
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.pools import Beyond, look_beyond, settled
from hacktrace.trace.utxo.wallets import find_services


class Judged(NamedTuple):
    engine: EngineInputs
    walked: Amounts
    beyond: list[Beyond]
    """Each pool that was looked beyond, also those that this settled."""


def judge(plan: TracePlan, evidence: Evidence, walked: Amounts | None = None) -> Judged:
    """`walked` is the gathering's last walk, if that took the same rules over the same outputs."""
    judged = walk_by_rules(plan, evidence, walked=walked)
    if plan.settings.stop_rho is None:
        return judged
    return walk_by_rules(plan, evidence, _terminal_by_rho(evidence, judged.engine, judged.walked))


def walk_by_rules(
    plan: TracePlan, evidence: Evidence, ended: Sequence[int] = (), walked: Amounts | None = None
) -> Judged:
    """Walk through the evidence, ending also at these outputs."""
    engine = EngineInputs(plan, evidence, evidence)
    engine.ended.update(ended)
    addresses = evidence.addresses.with_row_index("number")
    engine.memos.read(rows := evidence.with_memos(), evidence.whole(rows))
    engine.learn(find_services(addresses, Labels.of(evidence.labels)))
    looked: list[Beyond] = []
    while True:
        walked = walked or Amounts.of(engine.follow())
        beyond = look_beyond(engine, walked)
        if not (newly := settled(beyond)):
            return Judged(engine, walked, [*looked, *beyond])
        engine.settled |= newly
        looked, walked = [*looked, *(each for each in beyond if each.settles)], None


def _terminal_by_rho(evidence: Evidence, engine: EngineInputs, walked: Amounts) -> list[int]:
    """The spent outputs of each cluster that sent on at most `stop_rho` of what it received."""
    settings, made = engine.plan.settings, evidence.outputs[walked.amounts["output"]]
    limit = Fraction(settings.stop_rho or 0).limit_denominator(10_000)
    stolen, number = pl.col("stolen").cast(pl.Int128), pl.col("number")
    outputs = made.select(
        walked.fates["state"],
        number=walked.amounts["output"],
        maker="transaction",
        spender="spender",
        cluster=evidence.addresses["cluster"].gather(made["address"]),
        stolen=walked.amounts[settings.accounting],
    )
    senders = outputs.filter(state=col.MOVED).select("cluster", maker="spender").unique()
    outputs = outputs.join(senders.with_columns(is_change=True), ["maker", "cluster"], "left")
    received = stolen.filter(pl.col("is_change").is_null()).sum()
    sent = received - stolen.filter(pl.col("state") == col.UNSPENT).sum()
    terminal = outputs.group_by("cluster").agg(
        terminal=(sent * limit.denominator <= received * limit.numerator)
        & ~number.is_in(engine.seeds).any()
    )
    spent = outputs.join(terminal.filter("terminal"), "cluster", "semi").filter(state=col.MOVED)
    return sorted(spent["number"])
