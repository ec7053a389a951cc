"""Looking beyond a possible deposit, where what became of the coins can settle what it was."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from hacktrace.trace.columns import POSSIBLE
from hacktrace.trace.utxo.arithmetic import Amounts
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.memos import WRITE_MEMOS

MOST_POOLS = 100
"""Of one walk, the largest first."""
_SMALLEST = 1000
"""A pool with less than one part in so many of the theft is left as it is."""
_SETTLING_SHARE = 2 / 3
_FEW_OUTPUTS = 3


class Beyond(NamedTuple):
    """The outputs of the transaction that spent some possible deposits, traced a short way."""

    pool: int
    stolen: int
    walked: Amounts
    transactions: Integers
    settles: bool
    """Whether it shows that no service has the coins."""

    @property
    def can_settle(self) -> bool:
        return self.walked.entries.height <= _FEW_OUTPUTS


def look_beyond(engine: EngineInputs, walked: Amounts) -> list[Beyond]:
    graph, accounting = engine.graph, engine.plan.settings.accounting
    amounts = walked.amounts.select(pl.col("output").cast(pl.Int64), stolen=accounting)
    pooled = (
        engine.grade(walked).filter(grade=POSSIBLE).drop_nulls("spender").join(amounts, "output")
    )
    pools = pooled.group_by("spender").agg(pl.sum("stolen"), "output", pl.any("swept"))
    pools = pools.sort("stolen", "spender", descending=[True, False]).head(MOST_POOLS)
    found = []
    for pool, stolen, outputs, swept in pools.iter_rows():
        if _is_refuted(engine, pool, outputs, swept=swept):
            found.append(Beyond(pool, stolen, walked, np.array([pool]), settles=True))
        elif stolen * _SMALLEST >= engine.theft:
            reach = engine.follow_from(pool)
            onward = Amounts.of(reach)
            settles = _settles(engine, pool, onward)
            found.append(Beyond(pool, stolen, onward, reach.transactions(graph), settles))
    return found


def settled(looks: Iterable[Beyond]) -> set[int]:
    return {each.pool for each in looks if each.settles}


def _is_refuted(engine: EngineInputs, pool: int, outputs: list[int], *, swept: bool) -> bool:
    """A trade has many owners but is no sweep, and a real vault never spends without a memo."""
    inputs = np.arange(*engine.graph.first_input[[pool, pool + 1]])
    if len(set(engine.on.signs_alone(inputs).tolist())) > 1:
        return True
    swaps = [engine.swaps[output] for output in outputs if output in engine.swaps]
    flags = (engine.owner_flags.get(owner, 0) for owner in engine.graph.owner[outputs].tolist())
    by_memo_alone = bool(swaps) and not (swept or any(flag & col.SUSPECT for flag in flags))
    is_false = pool not in engine.memos.from_vaults and all(
        s.protocol in WRITE_MEMOS for s in swaps
    )
    return by_memo_alone and is_false


def _settles(engine: EngineInputs, pool: int, onward: Amounts) -> bool:
    """A service pays its customers, who go on to other services, so a batch settles nothing."""
    if onward.entries.height > _FEW_OUTPUTS or pool in engine.memos.from_vaults:
        return False
    sure = engine.grade(onward).filter(pl.col("grade") != POSSIBLE)["output"]
    is_ending = onward.fates["state"].is_in([col.ENDED, col.MIXED])
    is_ending |= onward.amounts["output"].is_in(sure.implode())
    reached = int(onward.amounts["haircut"].filter(is_ending).sum())
    return reached >= _SETTLING_SHARE * int(onward.entries["haircut"].sum())
