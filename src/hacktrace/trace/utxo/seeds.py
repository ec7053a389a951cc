"""Which outputs the seeds name, and which of those are taken as stolen."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from hacktrace.bitcoin.addresses import script_of
from hacktrace.errors import InputError
from hacktrace.ledger.protocol import Ledger
from hacktrace.notices import Notice
from hacktrace.trace.grounds import as_codes
from hacktrace.trace.settings import Seeds, TracePlan
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import distinct
from hacktrace.trace.utxo.evidence import SCHEMAS, Evidence
from hacktrace.trace.utxo.targets import transaction_in

OutputCounts = Callable[[Sequence[str]], Mapping[str, int]]
"""For each of these txids that the ledger holds, how many outputs it has."""


def name_outputs(plan: TracePlan, ledger: Ledger, output_counts: OutputCounts) -> pl.DataFrame:
    """What the seeds and the claims name. A list may hold addresses that were never paid."""
    targets = {given: transaction_in(given) for given in (*plan.seeds.given, *plan.claims)}
    counts = output_counts(list({named[0]: None for named in targets.values() if named}))
    rows: list[tuple[str, str, int]] = []
    for given, named in targets.items():
        if named is None:
            paid = ledger.outputs_to(script_of(given, ledger.network))
            rows += [(given, *outpoint) for outpoint in paid]
            continue
        txid, vout = named
        if txid not in counts:
            missing = len({each[0] for each in targets.values() if each} - counts.keys())
            others = f", nor {missing - 1:,} more of those given" * (missing > 1)
            raise InputError(
                f"There is no confirmed transaction {txid} in {ledger.describe()}{others}. "
                "Check the txid, and that the data covers its block."
            )
        if vout is not None and vout >= counts[txid]:
            raise InputError(f"There is no {given}: the outputs run from 0 to {counts[txid] - 1}.")
        rows += [(given, txid, at) for at in (range(counts[txid]) if vout is None else [vout])]
    if {row[0] for row in rows}.isdisjoint(plan.seeds.given):
        others = " or any other seed" * (len(plan.seeds.given) > 1)
        raise InputError(
            f"Nothing was paid to {plan.seeds.given[0]}{others} in {ledger.describe()}."
        )
    return pl.DataFrame(rows, SCHEMAS["named"], orient="row")


def named_outputs(evidence: Evidence, given: Sequence[str]) -> tuple[pl.DataFrame, Integers]:
    """The rows of `named` for these targets that are in a block, and their outputs' numbers."""
    named = evidence.named.filter(_among("given", given))
    rows, starts = evidence.find_transactions(named["txid"].to_list()), evidence.graph.first_output
    held = (rows >= 0) & (starts[rows + 1] > starts[rows])
    named, rows = named.filter(held), rows[held]
    numbers = starts[rows] + named["vout"].fill_null(-1).to_numpy()
    if ((numbers < starts[rows]) | (numbers >= starts[rows + 1])).any():
        raise ValueError("a seed or a claim names an output that is missing")
    return named, np.asarray(numbers, np.int64)


def choose_seeds(evidence: Evidence, seeds: Seeds) -> pl.DataFrame:
    """Each output that a seed names, with `taken` and a `note` on why not, or on a doubt."""
    named, numbers = named_outputs(evidence, seeds.given)
    outputs = (
        evidence.output_table(numbers)
        .with_columns(
            seed=named["given"],
            time=pl.lit(evidence.transactions["time"]).gather("transaction"),
            outpoint=pl.format("{}:{}", "txid", "vout"),
        )
        .filter(pl.col("value") > 0)
    )
    _check_exclusions(outputs, seeds)
    senders = evidence.input_table(distinct(outputs["transaction"]))["txid", "address"].unique()
    outputs = outputs.join(
        senders.with_columns(to_sender=True), ["txid", "address"], "left", maintain_order="left"
    )
    by_address, by_txid = pl.col("seed") == pl.col("address"), pl.col("seed") == pl.col("txid")
    own_spends = senders.filter(_among("address", seeds.given))["txid"]
    too_early = pl.col("time") < seeds.since if seeds.since else pl.lit(False)
    left_out = (
        pl.when(
            pl.any_horizontal(_among(c, seeds.excluded) for c in ("outpoint", "txid", "address"))
        )
        .then(note("seed_excluded"))
        .when(by_address & too_early)
        .then(note("seed_too_early"))
        .when(by_address & _among("txid", own_spends))
        .then(note("seed_paid_by_seed"))
    )
    doubt = pl.when(by_txid & pl.col("to_sender")).then(note("seed_may_be_change"))
    chosen = outputs.with_columns(taken=left_out.is_null(), note=pl.coalesce(left_out, doubt))
    # An output that two seeds name counts once, and is taken if either takes it.
    chosen = chosen.filter(pl.col("taken") == pl.col("taken").max().over("outpoint"))
    if not chosen["taken"].any():
        raise InputError("The seeds leave nothing to trace: each output is empty or left out.")
    chosen = chosen.unique("outpoint", keep="first", maintain_order=True)
    return chosen.select("seed", "output", "txid", "vout", "address", "value", "taken", "note")


def note(code: str) -> pl.Expr:
    return pl.lit(as_codes([Notice(code)]))


def _check_exclusions(outputs: pl.DataFrame, seeds: Seeds) -> None:
    if seeds.excluded:
        known = {*outputs["outpoint"], *outputs["txid"], *outputs["address"]}
        if unknown := [target for target in seeds.excluded if target not in known]:
            raise InputError(f"`excluded={unknown[0]}` is none of the outputs that the seeds name.")


def _among(column: str, values: Sequence[str] | pl.Series) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(values, dtype=pl.String).implode())
