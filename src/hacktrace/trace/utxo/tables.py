"""The tables of a trace on a chain. They keep row numbers, and text is made only when asked for."""

from functools import cached_property

import numpy as np
import polars as pl

from hacktrace.bitcoin.change import change_in_words, likely_change
from hacktrace.trace.columns import OUTPUT_SCHEMA, SEED_SCHEMA
from hacktrace.trace.files import Files, read_parquet
from hacktrace.trace.grounds import in_words
from hacktrace.trace.utxo import arithmetic
from hacktrace.trace.utxo.arithmetic import result_file
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import distinct, spans
from hacktrace.trace.utxo.evidence import ROW, TEXT, Evidence
from hacktrace.trace.utxo.fold import OWN_NODE
from hacktrace.trace.utxo.marks import owner_marks, swap_columns
from hacktrace.trace.utxo.peel_chains import peel_chains
from hacktrace.trace.utxo.seeds import note
from hacktrace.trace.utxo.stops.model import FATE, STOPS

SEEDS = pl.Schema({"seed": TEXT, "output": ROW, "taken": pl.Boolean(), "note": TEXT})
RESULTS = {"seeds": SEEDS, "stops": STOPS, **arithmetic.SCHEMAS}


class Tables:
    """A `row` is a touched output's place in `amounts`, and in `Trace.outputs`."""

    def __init__(self, evidence: Evidence, files: Files, accounting: str) -> None:
        """Raises ValueError or a polars error if the results do not fit the evidence."""
        self.evidence, stolen = evidence, pl.col(accounting).alias("stolen")
        read = {name: read_parquet(files[result_file(name)], s) for name, s in RESULTS.items()}
        self.seeds, self.stops = read["seeds"], read["stops"]
        self.amounts, self.fees = read["amounts"], read["fees"].with_columns(stolen)
        self.numbers = self.amounts["output"].to_numpy()
        if (np.diff(self.numbers.astype(np.int64)) <= 0).any():
            raise ValueError("its amounts are out of order")
        entries = read["entries"].with_columns(stolen)
        self.entries = entries.filter(pl.any_horizontal(pl.exclude("output", "claim") > 0))
        self._stop_of = self._by_row(self.stops, pl.int_range(self.stops.height, eager=True))
        outputs = evidence.outputs[self.amounts["output"]]
        # A refund stands for the spend of its swap.
        refunded_in = evidence.outputs["transaction"].gather(self._stop("refund"))
        outputs = outputs.with_columns(spender=pl.coalesce(refunded_in, "spender"))
        goes_on = pl.when(pl.col("spender").is_null()).then(pl.lit("unspent", FATE))
        self.places = self.amounts.with_columns(*outputs, stolen).with_columns(
            fate=pl.coalesce(self._stop("fate"), goes_on, pl.lit("moved", FATE)),
            wallet=self._wallets(outputs["address"].to_numpy()),
        )

    def rows_of(self, outputs: pl.Series | Integers) -> Integers:
        """Of those that are touched."""
        wanted = np.asarray(outputs, self.numbers.dtype)
        rows = np.searchsorted(self.numbers, wanted).clip(max=len(self.numbers) - 1)
        return np.asarray(rows[self.numbers[rows] == wanted])

    def text(self, rows: Integers) -> pl.DataFrame:
        """These rows with all that needs no look at other rows."""
        evidence, places = self.evidence, self.places[rows]
        names = evidence.addresses["address"]
        return places.with_columns(
            *evidence.output_table(self.numbers[rows].astype(np.int64)).drop("spender", "spent_by"),
            *evidence.transactions.select("height", "block_hash", "time")[places["transaction"]],
            *self.stops.drop("output", "fate").select(pl.all().gather(self._stop_of[rows])),
            row=rows,
            spent_by=evidence.txids.gather(places["spender"]),
            wallet=names.gather(places["wallet"]),
            cluster=names.gather(evidence.addresses["anchor"].gather(places["address"])),
        ).with_columns(node=pl.coalesce(OWN_NODE, "wallet"))

    def outputs(self, rows: Integers) -> pl.DataFrame:
        """OUTPUT_SCHEMA."""
        table = self.text(rows)
        change = self._change(distinct(table["transaction"]))
        table = table.join(change, ["transaction", "vout"], "left", maintain_order="left")
        marks = owner_marks(self.evidence, table, self.numbers)
        return (
            table.with_columns(*marks, *swap_columns(self.evidence, table))
            .with_columns(
                change=pl.when(pl.col("remark").is_null()).then("change"),
                detail=in_words(table["detail_codes"]),
                peel_chain=self._peel_chains.gather(table["transaction"]),
                sender=None,
            )
            .select(OUTPUT_SCHEMA.names())
            .cast(OUTPUT_SCHEMA)
        )

    @cached_property
    def stopped(self) -> pl.DataFrame:
        """`text` of each output with a stop or a remark."""
        return self.text(self.rows_of(self.stops["output"]))

    def entered(self, *, claim: bool) -> pl.Series:
        """By row, what seeds added or what claims took."""
        entries = self.entries.filter(claim=claim)
        return self._by_row(entries, entries["stolen"]).fill_null(0)

    def seed_outputs(self) -> pl.DataFrame:
        added = self.entries.filter(~pl.col("claim")).select("output", "stolen")
        seeds = (
            self.evidence.output_table(self.seeds["output"].to_numpy().astype(np.int64))
            .hstack(self.seeds.drop("output"))
            .join(added, "output", "left", maintain_order="left")
            .with_columns(pl.col("stolen").fill_null(0))
        )
        overlaps = pl.col("taken") & (pl.col("stolen") < pl.col("value"))
        notes = seeds.select(pl.when(overlaps).then(note("seed_counted_once")).otherwise("note"))
        return seeds.with_columns(note=in_words(notes.to_series())).select(SEED_SCHEMA.names())

    def spends(self) -> pl.DataFrame:
        arrived = self.places.filter(fate="moved").group_by("spender").agg(pl.sum("stolen"))
        fees = self.fees.rename({"stolen": "fee"}).join(
            arrived, left_on="transaction", right_on="spender", how="left", maintain_order="left"
        )
        return (
            self.evidence.transactions[fees["transaction"]]
            .drop("coinjoin", "fingerprint")
            .with_columns(
                *fees.select(
                    "stolen", "fee", pl.when(~pl.col("estimated")).then("value").alias("whole_fee")
                ),
                fees["estimated"],
                peel_chain=self._peel_chains.gather(fees["transaction"]),
            )
        )

    @cached_property
    def claims(self) -> pl.DataFrame:
        """Each claimed `row`, the `source` that went into a mix, and the `stolen` amount."""
        claims = self.entries.filter("claim")
        mixed = self.places.with_row_index("row").filter(pl.col("stolen") > 0, fate="mixed")
        return arithmetic.draw_claims(
            list(zip(self.rows_of(claims["output"]).tolist(), claims["stolen"], strict=True)),
            mixed.sort("spender", maintain_order=True)["row", "stolen"].rows(),
        )

    def parents(self) -> Integers:
        places = self.places.with_row_index("row")
        spends = places.filter(fate="moved").sort(
            "stolen", "upper", descending=True, maintain_order=True
        )
        largest = spends.filter(pl.col("spender").is_first_distinct())
        funder = np.full(len(self.evidence.txids), -1)
        funder[largest["spender"].to_numpy()] = largest["row"].to_numpy()
        parents = funder[places["transaction"].to_numpy()]
        for row, source, _ in self.claims.reverse().sort("stolen", maintain_order=True).rows():
            parents[row] = source
        starts = (parents < 0) | (places["hops"] == 0).to_numpy()
        return np.where(starts, np.arange(places.height), parents)

    @cached_property
    def _peel_chains(self) -> pl.Series:
        chains = peel_chains(self.places, len(self.evidence.txids))
        return pl.Series(chains).replace(0, None)

    def _change(self, transactions: Integers) -> pl.DataFrame:
        evidence = self.evidence
        plain = transactions[evidence.graph.coinjoin[transactions] == 0]
        cluster = pl.lit(evidence.addresses["cluster"]).gather("owner")
        outputs = evidence.output_table(spans(evidence.graph.first_output, plain)[0])
        sides = (
            side.with_columns(cluster=cluster) for side in (evidence.input_table(plain), outputs)
        )
        return likely_change(*sides).with_columns(change=change_in_words())

    def _wallets(self, owners: Integers) -> pl.Series:
        """A cluster is named by its first address that the trace touched."""
        clusters = self.evidence.clusters[owners]
        first = np.zeros(len(self.evidence.clusters), np.uint32)
        first[clusters[::-1]] = owners[::-1]
        return pl.Series(first[clusters])

    def _stop(self, column: str) -> pl.Series:
        return self.stops[column].gather(self._stop_of)

    def _by_row(self, table: pl.DataFrame, values: pl.Series) -> pl.Series:
        rows = self.rows_of(table["output"])
        if len(rows) < table.height:
            raise ValueError("it has a stop or a seed at an output that no stolen coins reach")
        empty = pl.repeat(None, len(self.numbers), dtype=values.dtype, eager=True)
        return empty.scatter(rows, values)
