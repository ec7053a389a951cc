"""The amounts that a walk gives, and giving them again from stored stops, with no rule at all."""

from collections import deque
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.columns import PARTS
from hacktrace.trace.model import Part, WorkedExample
from hacktrace.trace.settings import CONSERVING
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.layout import NO_LIMIT, Limits
from hacktrace.trace.utxo.engine.run import WalkResult, flags_of, run_walk, transactions_of
from hacktrace.trace.utxo.evidence import ROW, Evidence
from hacktrace.trace.utxo.stops.model import GOES_ON

_SHARES: dict[str, pl.DataType] = dict.fromkeys(CONSERVING, pl.Int64())
_FLAG = pl.Boolean()
SCHEMAS = {
    # Each output that could hold stolen coins.
    "amounts": pl.Schema(
        {"output": ROW, **dict.fromkeys(PARTS, pl.Int64()), "hops": ROW, "estimated": _FLAG}
    ),
    # Each followed transaction: the stolen parts of its fee, and the whole fee.
    "fees": pl.Schema({"transaction": ROW, **_SHARES, "value": pl.Int64(), "estimated": _FLAG}),
    # What each seed added to the theft, and what each claim took out of the mixes.
    "entries": pl.Schema({"output": ROW, **_SHARES, "claim": _FLAG}),
}
_PLACES = {
    **{name: at for at, name in enumerate(PARTS)},
    "output": col.OUTPUT,
    "transaction": col.TRANSACTION,
    "value": col.VALUE,
    "hops": col.HOPS,
    "estimated": col.ESTIMATED,
    "claim": col.FATE,
    "state": col.FATE,
    "strangers": col.STRANGERS,
}
_NO_RULES = Limits(0, 0.0, 0, NO_LIMIT, NO_LIMIT, needs_order=False, strangers=NO_LIMIT)
_LARGEST_EXAMPLE = 12


class Amounts(NamedTuple):
    """SCHEMAS, and for each of `amounts` the engine's `state` and the `strangers` in its spend."""

    amounts: pl.DataFrame
    fees: pl.DataFrame
    entries: pl.DataFrame
    fates: pl.DataFrame

    @classmethod
    def of(cls, walked: WalkResult) -> Self:
        """Half the size of the walk's buffers. An index's outputs can be numbered past 32 bits."""
        touched = walked.rows[:, col.UPPER] > 0

        def table(rows: Integers, schema: pl.Schema, kept: Any = ...) -> pl.DataFrame:
            kinds = {**schema, "output": pl.Int64()}
            return pl.DataFrame(
                [pl.Series(n, rows[:, _PLACES[n]][kept]).cast(kinds[n]) for n in schema]
            )

        return cls(
            table(walked.rows, SCHEMAS["amounts"], touched),
            table(walked.fees, SCHEMAS["fees"]),
            table(walked.entries, SCHEMAS["entries"]),
            table(walked.rows, pl.Schema({"state": pl.UInt8(), "strangers": ROW}), touched),
        )

    def renumbered(self, transactions: Integers, outputs: Integers) -> Self:
        """For evidence that holds these of an index's transactions and outputs, in order."""

        def moved(table: pl.DataFrame, name: str, listed: Integers) -> pl.DataFrame:
            return table.with_columns(pl.Series(name, np.searchsorted(listed, table[name]), ROW))

        return self._replace(
            amounts=moved(self.amounts, "output", outputs),
            fees=moved(self.fees, "transaction", transactions),
            entries=moved(self.entries, "output", outputs),
        )

    @property
    def files(self) -> dict[str, pl.DataFrame]:
        return {result_file(name): getattr(self, name).cast(kind) for name, kind in SCHEMAS.items()}


def result_file(table: str) -> str:
    return f"result/{table}.parquet"


def replay(evidence: Evidence, seeds: Integers, claims: Integers, stops: pl.DataFrame) -> Amounts:
    """Follow every spend except at the stops."""
    graph, mixed = evidence.graph, pl.col("fate") == "mixed"
    mixes = np.zeros_like(graph.coinjoin)
    mixes[graph.spender[stops.filter(mixed)["output"].to_numpy()]] = 1
    ended = dict.fromkeys(stops.filter(~GOES_ON, ~mixed)["output"], col.END)
    refunds = dict(stops.drop_nulls("refund").select("output", "refund").iter_rows())
    if not all(refunds_can_be(graph, *pair) for pair in refunds.items()):
        raise ValueError("a refund is larger than its swap, or comes before it")
    flags = flags_of(graph, {}, ended, {}, refunds)
    return Amounts.of(run_walk(graph._replace(coinjoin=mixes), seeds, claims, flags, _NO_RULES))


def refunds_can_be(graph: TransactionGraph, swapped: int, paid_back: int) -> bool:
    first, second = transactions_of(graph, np.array([swapped, paid_back]))
    return bool(first < second and graph.value[paid_back] <= graph.value[swapped])


def draw_claims(claims: list[tuple[int, int]], mixed: list[tuple[int, int]]) -> pl.DataFrame:
    """Each claim draws on the coins that were mixed first. Both are rows and stolen amounts."""
    left, drawn = deque(mixed), []
    for row, wanted in claims:
        while wanted:
            source, stolen = left.popleft()
            drawn.append((row, source, min(wanted, stolen)))
            if stolen > wanted:
                left.appendleft((source, stolen - wanted))
            wanted -= min(wanted, stolen)
    return pl.DataFrame(drawn, {"row": ROW, "source": ROW, "stolen": pl.Int64}, orient="row")


def worked_example(
    evidence: Evidence, places: pl.DataFrame, fees: pl.DataFrame, entered: pl.Series
) -> WorkedExample | None:
    """Of the small transactions in which stolen and clean coins met, the one with most stolen."""
    graph = evidence.graph
    width = np.diff(graph.first_input) + np.diff(graph.first_output)
    paid = places.group_by("transaction").agg(pl.sum("stolen", "value"))
    fit = (
        fees.filter(~pl.col("estimated"), ~pl.col("transaction").is_in(entered.implode()))
        .join(paid, "transaction", maintain_order="left", suffix="_paid")
        .filter(
            pl.col("stolen_paid").is_between(1, pl.col("value_paid") - 1),
            pl.lit(width).gather("transaction") <= _LARGEST_EXAMPLE,
        )
    )
    if fit.is_empty():
        return None
    chosen = fit.row(fit["stolen_paid"].arg_max() or 0, named=True)
    number = chosen["transaction"]
    spends_them = (pl.col("spender") == number) & (pl.col("fate") == "moved")
    parts = dict(
        places.filter(spends_them | (pl.col("transaction") == number))["output", "stolen"].rows()
    )
    spent = evidence.input_table(np.array([number]))["value", "output"].rows()
    made = range(*graph.first_output[number : number + 2])
    return WorkedExample(
        evidence.txids[number],
        tuple(Part(value, parts.get(output, 0)) for value, output in spent),
        tuple(Part(int(graph.value[output]), parts.get(output, 0)) for output in made),
        Part(chosen["value"], chosen["stolen"]),
    )
