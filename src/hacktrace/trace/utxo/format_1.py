"""A trace on a chain as case format 1 stored it, with text in place of row numbers."""

from typing import Any

import numpy as np
import polars as pl

from hacktrace.subnetwork.files import DESCRIPTION, NODES, TRANSFERS, fixed_facts
from hacktrace.trace.columns import CONFIRMED, OUTPUT_SCHEMA, SEED_SCHEMA, SINCE_FORMAT_2
from hacktrace.trace.files import Files, json_bytes, read_parquet, reading
from hacktrace.trace.grounds import as_codes
from hacktrace.trace.model import lazy
from hacktrace.trace.utxo.arithmetic import result_file
from hacktrace.trace.utxo.checks import replayed_tables
from hacktrace.trace.utxo.evidence import (
    HISTORY,
    INPUTS_AS_TEXT,
    OUTPUTS_AS_TEXT,
    ROW,
    SCHEMAS,
    TEXT,
    Evidence,
)
from hacktrace.trace.utxo.result import DEPOSITS, PLAN, TOTALS, ChainTrace
from hacktrace.trace.utxo.stops.model import COLUMNS, GOES_ON, STOPS
from hacktrace.trace.utxo.tables import SEEDS
from hacktrace.trace.utxo.tracing import FRONTIER, evidence_files, frontier_of

_WALLETS = pl.Schema({"address": TEXT, "cluster": ROW, "anchor": TEXT, **HISTORY})
_ADDED = {"memo_dealings", "plain_spends", "fingerprint", "sender", "detail_codes", *SINCE_FORMAT_2}


def _as_stored(schema: pl.Schema) -> pl.Schema:
    return pl.Schema({name: kind for name, kind in schema.items() if name not in _ADDED})


_OUTPUTS = _as_stored(OUTPUT_SCHEMA)


class Format1Trace(ChainTrace):
    """Its `files` are those of format 2, which a case writes only when it is changed."""

    @lazy
    def evidence(self) -> Evidence:
        def table(name: str, schema: pl.Schema | None = None) -> pl.DataFrame:
            content = self.stored[f"evidence/{name}.parquet"]
            return read_parquet(content, _as_stored(schema or SCHEMAS[name]))

        with reading(self.name):
            outputs = table("outputs", OUTPUTS_AS_TEXT)
            evidence = Evidence.from_text(
                table("transactions"),
                table("inputs", INPUTS_AS_TEXT),
                outputs,
                addresses=table("wallets", _WALLETS),
                named=table("named"),
                labels=table("labels"),
            )
            if not evidence.output_table()["vout"].equals(outputs["vout"]):
                raise ValueError("a transaction lacks an output")
            return evidence

    @lazy
    def files(self) -> Files:
        with reading(self.name):
            outputs = self._numbered("outputs.parquet", _OUTPUTS, "detail", "detail_codes")
            # Its stops were not graded, but a label or a decision is confirmation.
            is_named = pl.col("category").is_not_null() | (pl.col("reason") == "decision")
            grade = pl.when(is_named, fate="services").then(pl.lit(CONFIRMED))
            outputs = outputs.with_columns(grade=grade, refund=None)
            is_plain = GOES_ON & pl.all_horizontal(pl.col(COLUMNS[1:]).is_null())
            stops = outputs.filter(~is_plain).select(STOPS.names()).cast(STOPS)
            seeds = self._numbered("seed_outputs.parquet", SEED_SCHEMA, "note", "note")
            seeds = seeds.with_columns(taken=pl.col("stolen") > 0).select(SEEDS.names())
            files = {
                **{name: self.stored[name] for name in (TOTALS, DESCRIPTION, NODES, TRANSFERS)},
                **evidence_files(self.evidence, self.source),
                **replayed_tables(self, seeds, stops),
                PLAN: json_bytes({"seeds": self.seeds, "settings": self.settings}),
                FRONTIER: frontier_of(stops),
                result_file("seeds"): seeds,
                result_file("stops"): stops,
            }
            migrated = ChainTrace(self.name, files, self.decisions)
            migrated.evidence = self.evidence
            return files | {DEPOSITS: migrated.deposit_list()}

    def recomputed(self) -> dict[str, pl.DataFrame | dict[str, Any]]:
        """Marks of change and of peel chains are remarks, and their rules may have changed."""
        return {
            TOTALS: self.totals(),
            "outputs.parquet": self.outputs.select(_OUTPUTS.names()).drop("change", "peel_chain"),
            "spends.parquet": self.spends.drop("peel_chain"),
            "seed_outputs.parquet": self.seed_outputs.drop("note"),
            "claims.parquet": self.claims,
            **fixed_facts(self.folded()),
        }

    def _numbered(self, name: str, schema: pl.Schema, words: str, codes: str) -> pl.DataFrame:
        """With each row's `output`, and a column of sentences kept as they are."""
        table = read_parquet(self.stored[name], schema)
        rows = self.evidence.find_transactions(table["txid"].to_list())
        if (rows < 0).any():
            raise ValueError(
                f"{name} names {table['txid'][int(np.argmin(rows))]}, which is missing"
            )
        kept = {text: as_codes([text]) for text in table[words].drop_nulls().unique()}
        return table.with_columns(
            pl.col(words).replace(kept).alias(codes),
            output=pl.Series(self.evidence.graph.first_output[rows] + table["vout"]).cast(ROW),
        )
