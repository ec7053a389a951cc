"""What a trace through accounts and a file of imported transfers have in common."""

import numpy as np
import polars as pl

from hacktrace.bitcoin.columns import Numbers
from hacktrace.labels import Labels
from hacktrace.notices import Notice
from hacktrace.subnetwork.model import Role
from hacktrace.tables.names import node_names
from hacktrace.trace.accounts.roles import GOES_ON
from hacktrace.trace.columns import CONFIRMED, OUTPUT_SCHEMA, PARTS, POSSIBLE, SEED_SCHEMA
from hacktrace.trace.forest import depths, without_rings
from hacktrace.trace.grounds import as_codes, in_words
from hacktrace.trace.model import Cut, Trace, lazy

_AMOUNTS = dict.fromkeys(("value", "stolen", *PARTS), pl.Int128())
_SCHEMA = pl.Schema({**OUTPUT_SCHEMA, **_AMOUNTS})
_FATES = {"service": "services", "mixed": "mixed", "seized": "seized", "abandoned": "not_followed"}
_FATES |= {"pooled": "pooled", "swapped": "swapped"}
_GRADES = {"services": CONFIRMED, "pooled": POSSIBLE}
_STOP = ("node", "fate", "reason", "detail_codes", "service", "label", "address")


class TransferTrace(Trace):
    """Each row of `outputs` is a transfer. What an account still holds is an end without a txid."""

    given_up: Cut
    """Why money at an abandoned node was not followed, unless the analyst decided so."""
    transfers: pl.DataFrame
    """`time`, `sender`, `receiver`, the whole `amount`, `txid` and the stolen parts."""
    touched = {}  # noqa: RUF012
    cut_short = estimated = False
    example = None

    @lazy
    def labelled(self) -> bool:
        return self.labels.height > 0

    @lazy
    def notices(self) -> tuple[str, ...]:
        return self.subnetwork.notices

    @lazy
    def not_followed(self) -> dict[Cut, int]:
        held = self.holdings.filter(role=Role.ABANDONED.value)["node", "stolen"]
        cuts = held.join(self._stops, "node").group_by("reason").agg(pl.sum("stolen")).rows()
        cuts.append((Cut.UNSEEN, self.balance.not_followed - int(held["stolen"].sum())))
        return {Cut(cut): stolen for cut, stolen in sorted(cuts) if stolen}

    @lazy
    def seed_outputs(self) -> pl.DataFrame:
        sources = self._nodes.filter(role=Role.SOURCE.value)
        flows = [
            self.transfers.select(node=side, stolen=pl.col("stolen") * sign)
            for side, sign in (("sender", 1), ("receiver", -1))
        ]
        net = pl.concat(flows).group_by("node").agg(pl.sum("stolen").clip(lower_bound=0))
        seeds = sources.join(net, "node").select(
            "stolen", seed="node", address="node", note="reason"
        )
        schema = pl.Schema({**SEED_SCHEMA, "value": pl.Int128(), "stolen": pl.Int128()})
        return _shaped(seeds, schema).sort("stolen", "address", descending=[True, False])

    @lazy
    def parents(self) -> Numbers:
        """The receipt that paid for the middle of a transfer, first in, first out.

        So a path runs forward in time. A transfer of newly stolen or outside funds starts one.
        """
        amount, transfers = pl.col("stolen"), self._payments.with_row_index("row")
        if "upper" in transfers.columns:  # so that what only another rule taints has a path too
            amount = pl.max_horizontal(amount, 1)
        receipts = transfers.select(
            "time", funding="row", node="receiver", total=amount.cum_sum().over("receiver")
        )
        sources = self._nodes.filter(role=Role.SOURCE.value)["node"].implode()
        payments = transfers.filter(~pl.col("sender").is_in(sources)).select(
            "row", "time", node="sender", total=amount.cum_sum().over("sender") - amount // 2
        )
        funded = payments.join_asof(
            receipts, on="total", by="node", strategy="forward", check_sortedness=False
        ).filter(pl.col("time_right") <= pl.col("time"))
        parents = np.arange(transfers.height)
        parents[funded["row"].to_numpy()] = funded["funding"].to_numpy()
        return without_rings(parents)

    @lazy
    def outputs(self) -> pl.DataFrame:
        payments = self._payments.with_columns(
            node="receiver", value="amount", hops=depths(self.parents) + 1
        )
        return self._described(payments, "moved").hstack(self._payments["receiver", "amount"])

    def rows(self, numbers: Numbers) -> pl.DataFrame:
        return self.outputs[numbers]

    def ends_in(self, fate: str | None, most: int | None = None) -> pl.DataFrame:
        ends = self._ends.filter(pl.col("stolen") > 0)
        return (ends.filter(fate=fate) if fate else ends)[:most]

    def possible_ends(self) -> pl.DataFrame:
        return self._ends

    def normalise(self, target: str) -> str:
        name = node_names(pl.Series([target])).fill_null("").item()
        ids = self._payments["txid"].filter(
            self._payments["txid"].str.to_lowercase() == name.lower()
        )
        return str(name if ids.is_empty() or name in self._nodes["node"] else ids[0])

    def find(self, target: str, *, spent: bool = False) -> Numbers:
        named = (
            (pl.col("node") == target) | (pl.col("address") == target) | (pl.col("txid") == target)
        )
        for wanted in (named, *[pl.col("sender") == target] * spent):
            rows = self.outputs.select(pl.arg_where(wanted)).to_series()
            if len(rows):
                break
        return rows.to_numpy().astype(np.int64)

    @lazy
    def _nodes(self) -> pl.DataFrame:
        return self.subnetwork.nodes

    @lazy
    def _payments(self) -> pl.DataFrame:
        return self.transfers.drop_nulls("receiver")

    @lazy
    def _ends(self) -> pl.DataFrame:
        outputs = self.outputs.with_row_index("row").cast({"row": pl.Int64})
        moves = [outputs.select("time", node=side) for side in ("node", "sender")]
        latest = pl.concat(moves).group_by("node").agg(pl.max("time"))
        # The path to a balance is that of the account's largest receipt.
        ranked = outputs.sort("stolen", descending=True, maintain_order=True)
        receipts = ranked.group_by("node").agg(pl.first("row"), pl.min("hops"))
        first = outputs.group_by(node="sender").agg(pl.min("row"), hops=0)
        reached = pl.concat([receipts, first], how="vertical_relaxed").unique("node", keep="first")
        held = self.holdings.filter(GOES_ON).drop("role", "label", "reason")
        held = held.join(latest, "node", maintain_order="left").join(
            reached, "node", maintain_order="left"
        )
        balances = self._described(held, "unspent").with_columns(held["row"])
        ends = pl.concat([outputs.filter(pl.col("fate") != "moved"), balances], how="diagonal")
        return ends.sort("stolen", descending=True, maintain_order=True)

    def _described(self, rows: pl.DataFrame, otherwise: str) -> pl.DataFrame:
        labels = self._nodes.select("node", "label")
        rows = rows.join(self._stops.drop("label"), "node", "left", maintain_order="left")
        rows = rows.join(labels, "node", "left", maintain_order="left")
        return _shaped(
            rows.with_columns(
                pl.col("fate").fill_null(otherwise),
                address=pl.coalesce("address", "node"),
                detail=in_words(rows["detail_codes"]),
                grade=pl.col("fate").replace_strict(_GRADES, default=None, return_dtype=pl.String),
            ),
            _SCHEMA,
        )

    @lazy
    def _stops(self) -> pl.DataFrame:
        """Each node at which the trail ends, and why."""
        ending = self._nodes.filter(~GOES_ON)
        by_label, decisions = {*self.subnetwork.by_label}, {d.target: d for d in self.decisions}
        verdicts = Labels.of(self.labels).verdicts(ending["node"])
        rows = []
        for node, role, label, words in ending.iter_rows():
            address, _, txid = node.removesuffix(")").rpartition(" (")
            if node in decisions or txid not in decisions:
                address, txid = node, node
            reason = {"service": "listed", "abandoned": self.given_up}.get(role, role)
            grounds = (
                [Notice("listed_service")] if role == Role.SERVICE else [words] if words else []
            )
            if decision := decisions.get(txid):
                reason = decision.action if role == Role.SEIZED else "decision"
                grounds = [Notice("decided", reason=decision.reason)]
            elif node in by_label:
                reason = "label" if role == Role.SERVICE else role
                described = node in verdicts and verdicts[node].label.describe()
                grounds = [
                    Notice("labelled", address=node, label=described) if described else words
                ]
            service = (label if node in by_label else address) if role == Role.SERVICE else None
            rows.append((node, _FATES[role], reason, as_codes(grounds), service, label, address))
        return pl.DataFrame(rows, dict.fromkeys(_STOP, pl.String), orient="row")


def _shaped(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    filled = pl.concat([schema.to_frame(), table], how="diagonal_relaxed")
    return filled.select(schema.names()).cast(schema)
