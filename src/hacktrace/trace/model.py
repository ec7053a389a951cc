"""What a trace found. Amounts are satoshis."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Literal, NamedTuple

import polars as pl

from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.money.columns import TIME
from hacktrace.trace.settings import CONSERVING, Decision, Policy, Seeds, TraceSettings


class Cut(StrEnum):
    """Why stolen coins were not followed."""

    DUST = "dust"
    DILUTED = "diluted"
    BUDGET = "budget"
    SOURCE_ERROR = "source error"
    UNKNOWN_INPUTS = "unknown inputs"
    DECISION = "decision"
    RHO = "rho"


OUTPUT_SCHEMA = pl.Schema(
    {
        "txid": pl.String(),
        "vout": pl.Int64(),
        "address": pl.String(),  # for a script without one, "script:" and its hex
        "node": pl.String(),  # in the subnetwork
        "cluster": pl.String(),  # the address that names its cluster in the index, if any
        "value": pl.Int64(),  # the whole amount, which is also what poison gives
        "stolen": pl.Int64(),  # under `TraceSettings.accounting`; may be 0
        "lower": pl.Int64(),
        "upper": pl.Int64(),
        **{str(policy): pl.Int64() for policy in CONSERVING},
        "estimated": pl.Boolean(),  # an input's value was unknown on the way here
        "height": pl.Int64(),
        "block_hash": pl.String(),
        "time": TIME,  # as the block is stamped
        "hops": pl.Int64(),  # the fewest spends since a seed
        "fate": pl.String(),  # "moved", or a field of `Balance` other than fees
        "reason": pl.String(),  # a `Cut`, a CoinJoin's kind, "seized", "returned", or for a
        # service "label", "cluster label", "sweep", "behaviour" or "decision"
        "detail": pl.String(),  # the reason in a sentence
        "spent_by": pl.String(),
        "service": pl.String(),  # the same for all deposits to one service, labelled or not
        "label": pl.String(),  # for a deposit the service's, otherwise any label on the address
        "category": pl.String(),
        "label_address": pl.String(),  # the address that bears the label
        "label_source": pl.String(),
        "label_date": pl.String(),
        "label_confidence": pl.String(),
        "conflicts": pl.String(),  # what other labels say
        "change": pl.String(),  # why it is likely change
        "peel_chain": pl.Int64(),  # the number of the peel chain that made it, from 1
    }
)
SPEND_SCHEMA = pl.Schema(
    {
        "txid": pl.String(),
        "height": pl.Int64(),
        "block_hash": pl.String(),
        "time": TIME,
        "stolen": pl.Int64(),  # what came in
        "fee": pl.Int64(),  # the stolen part of the fee
        "whole_fee": pl.Int64(),  # null if estimated
        "estimated": pl.Boolean(),  # the value of one of its inputs is unknown
        "peel_chain": pl.Int64(),
    }
)
SEED_SCHEMA = pl.Schema(
    {
        "seed": pl.String(),  # as given
        "txid": pl.String(),
        "vout": pl.Int64(),
        "address": pl.String(),
        "value": pl.Int64(),
        "stolen": pl.Int64(),  # what it adds to the theft; 0 if it was left out
        "note": pl.String(),  # why that is less than its value, or a doubt
    }
)
CLAIM_SCHEMA = pl.Schema(
    {
        "txid": pl.String(),  # the output after the mix
        "vout": pl.Int64(),
        "from_txid": pl.String(),  # an output that went into a mix
        "from_vout": pl.Int64(),
        "stolen": pl.Int64(),
    }
)


@dataclass(frozen=True)
class Balance:
    """Where the theft is now. The classes add up to it exactly."""

    unspent: int
    services: int
    mixed: int
    seized: int
    fees: int
    not_followed: int


@dataclass(frozen=True)
class Origin:
    """The ledger that was read."""

    kind: Literal["index", "server", "memory"]
    description: str
    network: str
    tip: BlockRef


class Part(NamedTuple):
    value: int
    stolen: int


@dataclass(frozen=True)
class WorkedExample:
    """A transaction of this trace in which stolen and clean coins met."""

    txid: str
    inputs: tuple[Part, ...]
    outputs: tuple[Part, ...]
    fee: Part


@dataclass(frozen=True, eq=False)
class Trace:
    seeds: Seeds
    settings: TraceSettings
    decisions: tuple[Decision, ...]
    origin: Origin
    stolen: int
    policies: dict[Policy, Balance]
    """The balance under each conserving policy. All of them follow the same transactions."""
    not_followed: dict[Cut, int]
    """The parts of `balance.not_followed` that are above zero."""
    seed_outputs: pl.DataFrame
    """SEED_SCHEMA: each output that a seed names, taken as stolen or not."""
    outputs: pl.DataFrame
    """OUTPUT_SCHEMA: each output that could hold stolen coins, in chain order."""
    spends: pl.DataFrame
    """SPEND_SCHEMA: each transaction that was followed, in chain order."""
    claims: pl.DataFrame
    """CLAIM_SCHEMA: what the analyst's `claim` decisions took back out of `mixed`."""
    labels: pl.DataFrame
    """The labels on the addresses and clusters that the trace met, with the labels' columns."""
    labelled: bool
    """Whether any labels were there to consult."""
    example: WorkedExample | None
    notices: tuple[str, ...]

    @property
    def balance(self) -> Balance:
        return self.policies[self.settings.accounting]

    @property
    def transactions(self) -> int:
        """How many spends carried stolen coins under the chosen policy."""
        if self.settings.policy == "poison":
            return self.spends.height
        return self.spends.filter(pl.col("stolen") > 0).height

    @property
    def bounds(self) -> dict[str, tuple[int, int]]:
        """For each class, the least and the most that any conserving rule could put there."""
        ends = self.outputs.filter(pl.col("fate") != "moved").group_by("fate")
        sums = ends.agg(pl.col("lower", "upper").cast(pl.Int128).sum())
        held = {fate: (lower, upper) for fate, lower, upper in sums.iter_rows()}
        held["fees"] = 0, int(self.spends["whole_fee"].fill_null(self.stolen).cast(pl.Int128).sum())
        if self.claims.height:
            held["mixed"] = 0, held["mixed"][1]
        if self.spends["estimated"].any():
            held["not_followed"] = held.get("not_followed", (0, 0))[0], self.stolen
        found = {field.name: held.get(field.name, (0, 0)) for field in fields(Balance)}
        least, most = (sum(side) for side in zip(*found.values(), strict=True))
        # What the other classes cannot hold is in this one, and what they must hold is not.
        return {
            name: (max(lower, self.stolen - most + upper), min(upper, self.stolen - least + lower))
            for name, (lower, upper) in found.items()
        }

    @property
    def touched(self) -> dict[str, int]:
        """Poison's answer: by class, the whole value of the outputs at which the trace ends."""
        ends = self.outputs.filter(pl.col("fate") != "moved").group_by("fate")
        return dict(sorted(ends.agg(pl.col("value").cast(pl.Int128).sum()).iter_rows()))

    @property
    def cut_short(self) -> bool:
        """A budget or a failing ledger left coins unfollowed."""
        return self.ends["reason"].is_in([Cut.BUDGET.value, Cut.SOURCE_ERROR.value]).any()

    def at(self, target: str) -> pl.DataFrame:
        """The outputs that a `txid:vout`, a txid or an address names."""
        txid, _, vout = target.partition(":")
        if len(txid) == 64 and vout.isdecimal():
            return self.outputs.filter(txid=txid, vout=int(vout))
        return self.outputs.filter((pl.col("txid") == target) | (pl.col("address") == target))

    def meets(self, target: str) -> bool:
        """Whether traced coins reach the target, or it spends some."""
        return self.at(target).height > 0 or bool((self.outputs["spent_by"] == target).any())

    @property
    def ends(self) -> pl.DataFrame:
        """The outputs at which stolen coins came to rest or were lost sight of, largest first."""
        held = "value" if self.settings.policy == "poison" else "stolen"
        ends = self.outputs.filter(pl.col("fate") != "moved", pl.col(held) > 0)
        return ends.sort("stolen", descending=True, maintain_order=True)

    @property
    def deposits(self) -> pl.DataFrame:
        return self.ends.filter(pl.col("fate") == "services")

    @property
    def unspent(self) -> pl.DataFrame:
        """The watch list, as of `origin.tip`."""
        return self.ends.filter(pl.col("fate") == "unspent")

    @property
    def members(self) -> pl.DataFrame:
        """Each `node` with each `address` at which stolen coins reached it."""
        return self.outputs.select("node", "address", "cluster").unique(maintain_order=True)
