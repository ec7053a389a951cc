"""A trace on a chain."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
import polars as pl

from hacktrace.bitcoin.networks import network_named
from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.labels import Labels
from hacktrace.notices import Notice
from hacktrace.subnetwork.files import from_files
from hacktrace.subnetwork.model import Subnetwork
from hacktrace.trace.columns import PARTS
from hacktrace.trace.files import read_json, read_parquet, reading
from hacktrace.trace.model import (
    Balance,
    Cut,
    Origin,
    Rerun,
    Terms,
    Trace,
    WorkedExample,
    lazy,
    totals_by_service,
)
from hacktrace.trace.settings import CONSERVING, Seeds, TracePlan, TraceSettings
from hacktrace.trace.utxo.arithmetic import worked_example
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import distinct, spans
from hacktrace.trace.utxo.evidence import SCHEMAS, Evidence
from hacktrace.trace.utxo.fold import fold
from hacktrace.trace.utxo.tables import Tables
from hacktrace.trace.utxo.targets import normalise_target, transaction_in
lazy from hacktrace.trace.utxo.checks import judged_otherwise, recompute, unsupported
lazy from hacktrace.trace.utxo.coverage import require_covered, require_no_worse
lazy from hacktrace.trace.utxo.stops.beyond import BEYOND, STORED, as_text
lazy from hacktrace.trace.utxo.tracing import trace_again

PLAN, SOURCE, TOTALS = "plan.json", "evidence/source.json", "trace.json"
DEPOSITS = "deposits.parquet"
_NEED_ORDER = ("fifo", "lifo", "libr")


@dataclass(frozen=True, kw_only=True)
class Source(Origin):
    network: str
    tip: BlockRef
    labelled: bool
    simulated: bool
    lacks: tuple[str, ...] = ()
    """The codes of the notices that say what the ledger lacks."""


class ChainTrace(Trace):
    terms = Terms("output", "address", "addresses", "unspent")
    verified = ("verified_chain", "verified_arithmetic", "verified_grounds")
    unverified = ("unverified_blocks", "unverified_tip", "unverified_clusters", "unverified_beyond")

    @lazy
    def plan(self) -> TracePlan:
        with reading(self.name):
            return replace(read_json(self.stored, PLAN, TracePlan), decisions=self.decisions)

    @lazy
    def source(self) -> Source:
        with reading(self.name):
            return read_json(self.stored, SOURCE, Source)

    @lazy
    def evidence(self) -> Evidence:
        with reading(self.name):
            files = {name: self.files[f"evidence/{name}.parquet"] for name in SCHEMAS}
            return Evidence(**{n: read_parquet(files[n], schema) for n, schema in SCHEMAS.items()})

    @lazy
    def tables(self) -> Tables:
        with reading(self.name):
            _ = self.evidence.graph  # checks it
            return Tables(self.evidence, self.files, self.accounting)

    @lazy
    def subnetwork(self) -> Subnetwork:
        with reading(self.name):
            return replace(from_files(self.name, self.stored), members=self._private_members)

    @lazy
    def origin(self) -> Origin:
        return Origin(**{field.name: getattr(self.source, field.name) for field in fields(Origin)})

    @lazy
    def notices(self) -> tuple[str, ...]:
        with reading(self.name):
            return tuple(map(Notice.from_stored, read_json(self.stored, TOTALS, dict)["notices"]))

    @property
    def seeds(self) -> Seeds:
        return self.plan.seeds

    @lazy
    def since(self) -> datetime | None:
        return self.seeds.since

    @lazy
    def seed_names(self) -> frozenset[str]:
        return self.seeds.names

    @lazy
    def settings(self) -> TraceSettings:
        return self.plan.settings

    @lazy
    def accounting(self) -> str:
        return self.settings.accounting

    @lazy
    def labelled(self) -> bool:
        return self.source.labelled

    @lazy
    def stolen(self) -> int:
        return int(self.tables.entries.filter(~pl.col("claim"))["stolen"].sum())

    @lazy
    def transactions(self) -> int:
        if self.settings.policy == "poison":
            return self.tables.fees.height
        carrying = pl.col("spender").filter(pl.col("stolen") > 0, fate="moved")
        return len(distinct(self.tables.places.select(carrying).to_series()))

    @lazy
    def estimated(self) -> bool:
        return self.tables.fees["estimated"].any()

    @lazy
    def policies(self) -> Mapping[str, Balance]:
        fees, claims = self.tables.fees, self.tables.entries.filter("claim")
        balances = {}
        for policy in CONSERVING:
            held = asdict(Balance()) | {fate: sums[policy] for fate, sums in self._held.items()}
            lost = int(fees[policy].filter(fees["estimated"]).sum()) * (policy in _NEED_ORDER)
            held["mixed"] -= int(claims[policy].sum())
            held["fees"] = int(fees[policy].sum()) - lost
            held["not_followed"] += lost
            balances[str(policy)] = Balance(**held)
        return balances

    @lazy
    def bounds(self) -> dict[str, tuple[int, int]]:
        found = dict.fromkeys(asdict(Balance()), (0, 0))
        found |= {fate: (sums["lower"], sums["upper"]) for fate, sums in self._held.items()}
        fees = self.tables.fees
        found["fees"] = 0, self.stolen if self.estimated else int(fees["value"].sum())
        if self.tables.claims.height:
            found["mixed"] = 0, found["mixed"][1]
        if self.estimated:
            found["not_followed"] = found["not_followed"][0], self.stolen
        least, most = (sum(side) for side in zip(*found.values(), strict=True))
        # What the other classes cannot hold is in this one, and what they must hold is not.
        return {
            name: (max(lower, self.stolen - most + upper), min(upper, self.stolen - least + lower))
            for name, (lower, upper) in found.items()
        }

    @lazy
    def touched(self) -> dict[str, int]:
        return {fate: sums["value"] for fate, sums in sorted(self._held.items())}

    @lazy
    def not_followed(self) -> dict[Cut, int]:
        cuts = self.tables.stopped.filter(fate="not_followed").group_by("reason")
        return {Cut(cut): held for cut, held in sorted(cuts.agg(pl.sum("stolen")).rows()) if held}

    @lazy
    def cut_short(self) -> bool:
        short = pl.col("reason").is_in([Cut.BUDGET.value, Cut.SOURCE_ERROR.value])
        return self.tables.stopped.filter(short, self._counts).height > 0

    @lazy
    def seed_outputs(self) -> pl.DataFrame:
        with reading(self.name):
            return self.tables.seed_outputs()

    @lazy
    def outputs(self) -> pl.DataFrame:
        return self.rows(np.arange(self.tables.places.height))

    @lazy
    def spends(self) -> pl.DataFrame:
        """Each followed transaction: what came in as `stolen`, and the stolen part of its `fee`."""
        return self.tables.spends()

    @lazy
    def claims(self) -> pl.DataFrame:
        """What the analyst's `claim` decisions took back out of `mixed`, and from which output."""
        claims = self.tables.claims
        to, source = (self.tables.text(claims[side].to_numpy()) for side in ("row", "source"))
        taken = {"from_txid": source["txid"], "from_vout": source["vout"]}
        return to.select("txid", "vout", **taken, stolen=claims["stolen"])

    @lazy
    def parents(self) -> Integers:
        return self.tables.parents()

    @lazy
    def example(self) -> WorkedExample | None:
        tables = self.tables
        entered = self.evidence.outputs["transaction"].gather(tables.entries["output"])
        refunds = self.evidence.outputs["transaction"].gather(tables.stops["refund"].drop_nulls())
        return worked_example(
            self.evidence, tables.places, tables.fees, pl.concat([entered, refunds])
        )

    @lazy
    def holdings(self) -> pl.DataFrame:
        ends = self.tables.text(np.flatnonzero(self.tables.places["fate"] != "moved"))
        held = ends.group_by("node").agg(pl.sum(*PARTS, "stolen"))
        nodes = self.subnetwork.nodes.join(held, "node")
        return nodes.sort("stolen", "upper", "node", descending=[True, True, False])

    @lazy
    def members(self) -> pl.DataFrame:
        """Each `node` with each `address` at which stolen coins reached it."""
        outputs = self.tables.text(np.arange(self.tables.places.height))
        return outputs.select("node", "address", "cluster").unique(maintain_order=True)

    @lazy
    def beyond(self) -> pl.DataFrame:
        with reading(self.name):
            return as_text(
                self.evidence, read_parquet(self.files.get(BEYOND, STORED.to_frame()), STORED)
            )

    @lazy
    def suggested_seeds(self) -> pl.DataFrame:
        evidence, pooled = self.evidence, self.tables.stopped.filter(fate="pooled", hops=0)
        inputs = evidence.input_table(distinct(pooled["spender"].drop_nulls()))
        others = inputs.filter(~np.isin(inputs["output"], self.tables.numbers)).drop_nulls("parent")
        return others.select(
            pl.lit(evidence.txids).gather("parent"), "vout", "address", "value"
        ).sort("value", descending=True, nulls_last=True, maintain_order=True)

    @lazy
    def services(self) -> pl.DataFrame:
        return totals_by_service(self.tables.text(self.end_rows("services")))

    @lazy
    def payouts(self) -> dict[str, dict[str, Any]]:
        with reading(self.name):
            return {
                txid: {"status": status, "paid_out": msgspec.json.decode(payouts)}
                for txid, status, _, payouts in self.evidence.outcomes.iter_rows()
            }

    def received_by(self, addresses: pl.Series) -> pl.DataFrame:
        owners = self.evidence.find_addresses(addresses.to_list())
        return self.tables.text(np.flatnonzero(np.isin(self.tables.places["address"], owners)))

    def meets(self, target: str) -> bool:
        """Also a wallet that deposits are swept into."""
        return super().meets(target) or target in self._sweep_receivers

    @lazy
    def _sweep_receivers(self) -> set[str]:
        sweeps = self.tables.stopped.filter(reason="sweep")["spender"].drop_nulls()
        made, _ = spans(self.evidence.graph.first_output, distinct(sweeps))
        return set(self.evidence.output_table(made)["address"])

    def rows(self, numbers: Integers) -> pl.DataFrame:
        with reading(self.name):
            return self.tables.outputs(numbers)

    def ends_in(self, fate: str | None, most: int | None = None) -> pl.DataFrame:
        rows = self.end_rows(fate)[:most]
        return self.rows(rows).with_columns(row=rows)

    def count_ends(self, fate: str) -> int:
        return len(self.end_rows(fate))

    def end_rows(self, fate: str | None) -> Integers:
        wanted = pl.col("fate") == fate if fate else pl.col("fate") != "moved"
        places = self.tables.places.lazy().with_row_index("row").filter(wanted, self._counts)
        ranked = places.sort("stolen", descending=True, maintain_order=True).select("row")
        return ranked.collect().to_series().to_numpy().astype(np.int64)

    def normalise(self, target: str) -> str:
        return normalise_target(target, network_named(self.source.network))

    def find(self, target: str, *, spent: bool = False) -> Integers:
        evidence, places = self.evidence, self.tables.places
        if not (named := transaction_in(target)):
            (number,) = evidence.find_addresses([target])
            return np.flatnonzero(places["address"].to_numpy() == number)
        (number,), vout = evidence.find_transactions(named[:1]), named[1]
        outputs = np.arange(*evidence.graph.first_output[[number, number + 1]].clip(0))
        rows = self.tables.rows_of(outputs if vout is None else outputs[vout : vout + 1])
        if spent and vout is None and not len(rows):
            return np.flatnonzero(evidence.graph.spender[self.tables.numbers] == number)
        return rows

    def has_claimed(self, target: str) -> bool:
        return bool(np.isin(self.find(target), self.tables.claims["row"]).any())

    def labels_met(self, labels: Labels) -> pl.DataFrame:
        return self.evidence.relevant_labels(labels)

    def subject(self, row: Mapping[str, Any]) -> str:
        evidence = self.evidence
        if "output" in row and row["output"] < evidence.outputs.height:
            row = evidence.output_table(np.array([row["output"]])).row(0, named=True)
        elif "transaction" in row and row["transaction"] < len(evidence.txids):
            row = {"txid": evidence.txids[row["transaction"]]}
        return super().subject(row)

    def folded(self) -> Subnetwork:
        tables = self.tables
        places = tables.places.with_columns(
            seeded=tables.entered(claim=False), claimed=tables.entered(claim=True)
        )
        made = fold(self.name, self.evidence, places, tables.stopped, tables.fees, tables.claims)
        tip = datetime.fromtimestamp(self.source.tip.time, UTC)
        return replace(
            made,
            declared_amount=self.stolen,
            observed_until=max(tip, made.observed_until or tip),
            simulated=self.source.simulated,
            members=self._private_members,
        )

    def totals(self) -> dict[str, Any]:
        # Format 1 had neither of these classes.
        policies = {
            policy: {
                k: v for k, v in asdict(balance).items() if v or k not in ("pooled", "swapped")
            }
            for policy, balance in self.policies.items()
        }
        cuts = {cut.value: stolen for cut, stolen in self.not_followed.items()}
        return {"stolen": self.stolen, "policies": policies, "not_followed": cuts}

    def deposit_list(self) -> pl.DataFrame:
        """What a reader without hacktrace most needs."""
        return self.tables.text(self.end_rows("services")).select(
            *("txid", "vout", "address", "value", "stolen", "lower", "upper"),
            *("height", "block_hash", "time", "service", "reason", "grade"),
        )

    def again(self, rerun: Rerun) -> ChainTrace:
        return trace_again(self, rerun)

    def require_covered_by(self, rerun: Rerun) -> None:
        require_covered(self, rerun)

    def require_no_worse(self, before: Trace) -> None:
        if isinstance(before, ChainTrace):
            require_no_worse(before, self)

    def recomputed(self) -> dict[str, pl.DataFrame | dict[str, Any]]:
        return recompute(self)

    def unsupported(self) -> Iterator[Notice]:
        return unsupported(self)

    def judged_otherwise(self) -> Iterator[Notice]:
        return judged_otherwise(self)

    @lazy
    def _held(self) -> dict[str, dict[str, int]]:
        ends = self.tables.places.lazy().filter(pl.col("fate") != "moved").group_by("fate")
        sums = ends.agg(pl.col(*PARTS, "value").cast(pl.Int128).sum()).collect()
        return {row["fate"]: row for row in sums.to_dicts()}

    @property
    def _counts(self) -> pl.Expr:
        return pl.col("value" if self.settings.policy == "poison" else "stolen") > 0

    def _private_members(self) -> pl.DataFrame:
        public = self.tables.stops.filter(fate="services")["label_address"].drop_nulls()
        return self.members.filter(~pl.col("address").is_in(public.implode()))
