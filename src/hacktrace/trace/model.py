"""What a trace found, whether on a chain, through accounts or in imported transfers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, cast

import polars as pl

from hacktrace.bitcoin.columns import Numbers
from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.errors import InputError, SourceError
from hacktrace.labels import LABEL_SCHEMA, Labels
from hacktrace.ledger.protocol import Ledger
from hacktrace.notices import Notice
from hacktrace.profile.build import profile_theft
from hacktrace.profile.model import Profile, ProfileSettings
from hacktrace.runtime.progress import Progress, silent
from hacktrace.subnetwork.model import Subnetwork
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions, one_or_more
from hacktrace.trace.columns import (
    BEYOND_SCHEMA,
    GRADES,
    SEED_SCHEMA,
)
from hacktrace.trace.files import LABELS, Files, read_parquet, reading
from hacktrace.trace.flagged import flagged_addresses
from hacktrace.trace.settings import Decision
lazy from hacktrace.ledger.midgard import Midgard

lazy = cast("_Lazy", cached_property)
"""`cached_property`, typed so that it can fill in an attribute that a base class declares."""


class _Lazy(Protocol):
    def __call__[T](self, method: Callable[[Any], T], /) -> T: ...


class Cut(StrEnum):
    """Why stolen money was not followed."""

    DUST = "dust"
    DILUTED = "diluted"
    BUDGET = "budget"
    SOURCE_ERROR = "source error"
    UNKNOWN_INPUTS = "unknown inputs"
    DECISION = "decision"
    RHO = "rho"
    OVERDRAFT = "overdraft"
    GIVEN_UP = "given up"
    UNSEEN = "unseen"


@dataclass(frozen=True)
class Balance:
    """Where the theft is now. The classes add up to it exactly."""

    unspent: int = 0
    services: int = 0
    mixed: int = 0
    seized: int = 0
    fees: int = 0
    not_followed: int = 0
    pooled: int = 0
    """At a possible deposit or swap, which one sign alone points to."""
    swapped: int = 0


@dataclass(frozen=True)
class Origin:
    """The ledger that was read. Only a chain has a network and a tip."""

    kind: Literal["index", "server", "memory", "accounts", "file", "export"]
    description: str
    network: str | None = None
    tip: BlockRef | None = None
    first_height: int = 0


class Terms(NamedTuple):
    """What a kind of ledger calls things."""

    step: str
    holder: str
    holders: str
    at_rest: Literal["unspent", "wallets"]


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


@dataclass(frozen=True)
class LedgerFile:
    """One or more files of transfers between accounts, or statements, and how to read them."""

    path: Path | Sequence[Path]
    opening_balances: Path | None = None
    reading: ReadingOptions = AS_WRITTEN

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(map(Path, one_or_more(self.path)))


@dataclass(frozen=True)
class Rerun:
    """What to trace again with. Without a ledger or labels, the evidence stands in for them."""

    decisions: tuple[Decision, ...]
    ledger: Ledger | LedgerFile | None = None
    labels: Labels | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Those that change, such as `policy`."""
    progress: Progress = silent
    midgard: Midgard | None = None


def totals_by_service(deposits: pl.DataFrame) -> pl.DataFrame:
    best = pl.col("grade").cast(pl.Enum(GRADES)).max().cast(pl.String)
    totals = deposits.group_by("service").agg(pl.sum("stolen", "lower"), best, deposits=pl.len())
    return totals.sort("stolen", "service", descending=[True, False])


class LedgerNeeded(InputError):
    """The trace would go past its evidence."""


class WorseResult(SourceError):
    """A ledger gave less than the case already shows, so the case stays as it was."""

    def __init__(self, message: str, partial: Trace | None = None) -> None:
        super().__init__(f"{message} The case was left as it was; `force` replaces it anyway.")
        self.partial = partial


class Trace(ABC):
    """The result of one leg of a case: a pure function of its files and the analyst's decisions.

    Amounts are integers of `subnetwork.unit`, which on Bitcoin are satoshis. Each table is worked
    out when it is first used.
    """

    terms: ClassVar[Terms]
    verified: ClassVar[tuple[str, ...]]
    unverified: ClassVar[tuple[str, ...]]
    """The codes of what `verify` checks, and of what it has to take on trust."""
    has_ledger: ClassVar[bool] = True
    saving_notices: tuple[str, ...] = ()
    """What the call that made it has to say besides `notices`, and the case does not keep."""

    def __init__(self, name: str, files: Files, decisions: tuple[Decision, ...] = ()) -> None:
        self.name, self.stored, self.decisions = name, files, decisions
        self.profile_settings = ProfileSettings()

    subnetwork: Subnetwork
    origin: Origin
    settings: Any
    """`TraceSettings`, `AccountSettings` or, for imported transfers, `ProfileSettings`."""
    accounting: str
    """The policy behind every `stolen` amount."""
    stolen: int
    transactions: int
    """How many spends or transfers carried stolen money."""
    policies: Mapping[str, Balance]
    """The balance under each policy that adds up. All of them follow the same transactions."""
    bounds: dict[str, tuple[int, int]]
    """For each class, the least and the most that any rule could put there, if that is known."""
    not_followed: dict[Cut, int]
    """The parts of `balance.not_followed` that are above zero."""
    touched: dict[str, int]
    """Poison's answer: by class, the whole value of the outputs at which the trace ends."""
    cut_short: bool
    """A budget or a failing ledger left money unfollowed."""
    labelled: bool
    """Whether any labels were there to consult."""
    notices: tuple[str, ...]
    since: datetime | None = None
    """Nothing was stolen before this time, as the analyst said."""
    seed_names: frozenset[str]
    """Two traces that share one of these are of the same theft."""
    seed_outputs: pl.DataFrame
    """SEED_SCHEMA: each output that a seed names, taken as stolen or not; or else the sources."""
    outputs: pl.DataFrame
    """OUTPUT_SCHEMA: each output or transfer that could carry stolen money, oldest first."""
    parents: Numbers
    """For each row of `outputs`, the row that funded it. A row that starts a path is its own."""
    holdings: pl.DataFrame
    """`ends` by node: `node`, `role`, `label`, `reason` and the stolen parts, largest first."""
    example: WorkedExample | None
    estimated: bool
    """The value of an input was unknown somewhere on the way."""

    @property
    def files(self) -> Files:
        """What a case stores of it."""
        return self.stored

    @property
    def policy(self) -> str:
        return str(getattr(self.settings, "policy", self.accounting))

    @property
    def method(self) -> Notice:
        """Where its facts come from, for a reader."""
        origin = self.origin
        if origin.tip:
            return Notice("method_chain", network=origin.network, height=origin.tip.height)
        return Notice(f"method_{origin.kind}")

    @property
    def as_of(self) -> datetime:
        """How far the data reaches."""
        if tip := self.origin.tip:
            return datetime.fromtimestamp(tip.time, UTC)
        subnetwork = self.subnetwork
        return subnetwork.observed_until or subnetwork.transfers["time"].sort()[-1]

    @property
    def balance(self) -> Balance:
        return self.policies[self.accounting]

    @cached_property
    def profile(self) -> Profile:
        """The paper's method, on `subnetwork` with `profile_settings`."""
        return profile_theft(self.subnetwork, self.profile_settings)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """The labels on the addresses and clusters that the trace met."""
        with reading(self.name):
            return read_parquet(self.stored.get(LABELS, LABEL_SCHEMA.to_frame()), LABEL_SCHEMA)

    @cached_property
    def ends(self) -> pl.DataFrame:
        """Where stolen money came to rest or was lost sight of, largest first."""
        return self.ends_in(None)

    @cached_property
    def deposits(self) -> pl.DataFrame:
        return self.ends_in("services")

    @cached_property
    def unspent(self) -> pl.DataFrame:
        """The watch list: unspent outputs, or the stolen balances of accounts."""
        return self.ends_in("unspent")

    @cached_property
    def services(self) -> pl.DataFrame:
        """By `service`: its `deposits`, their `stolen` and `lower` sums, and its best `grade`."""
        return totals_by_service(self.deposits)

    @cached_property
    def suggested_seeds(self) -> pl.DataFrame:
        """The other coins in a pool that spends a seed, which may be loot that the seeds missed."""
        return SEED_SCHEMA.to_frame().select("txid", "vout", "address", "value")

    @cached_property
    def payouts(self) -> dict[str, dict[str, Any]]:
        """By a swap's txid, what Midgard said: its `status` and what was `paid_out`."""
        return {}

    @cached_property
    def possible_deposits(self) -> pl.DataFrame:
        return self.ends_in("pooled")

    @cached_property
    def beyond(self) -> pl.DataFrame:
        """BEYOND_SCHEMA: where pooled coins went if no service has them, pro rata."""
        return BEYOND_SCHEMA.to_frame()

    @cached_property
    def swaps(self) -> pl.DataFrame:
        """Those that are `swapped`, and the possible ones among the `pooled`."""
        ends = pl.concat([self.ends_in("swapped"), self.possible_deposits.drop_nulls("protocol")])
        return ends.sort("stolen", descending=True, maintain_order=True)

    @cached_property
    def flagged(self) -> pl.DataFrame:
        """The sanctioned and abusive addresses that stolen money reached, sanctioned ones first."""
        return flagged_addresses(self.labels, self.received_by)

    def received_by(self, addresses: pl.Series) -> pl.DataFrame:
        """The rows of `outputs` that pay these."""
        return self.outputs.filter(pl.col("address").is_in(addresses.implode()))

    def at(self, target: str) -> pl.DataFrame:
        """The rows of `outputs` that a target names."""
        return self.rows(self.find(target))

    def meets(self, target: str) -> bool:
        """Whether traced money reaches the target, or it spends some."""
        return len(self.find(target, spent=True)) > 0

    def knows(self, name: str) -> bool:
        try:
            return bool(self.name_of(name))
        except InputError:
            return False

    def name_of(self, name: str) -> str:
        """A service or a target that the trace reaches, in its one spelling."""
        services = self.deposits["service"]
        if len(named := services.filter(services.str.to_lowercase() == name.strip().lower())):
            return str(named[0])
        try:
            target = self.normalise(name)
        except InputError as error:
            raise InputError(f"No service in this trace has that name, and {error}") from None
        if not self.meets(target):
            raise InputError(f"The trace does not reach {target:.200}.")
        return target

    def checked(self, decision: Decision) -> Decision:
        """With its target in the one spelling. Raises `InputError` if it cannot apply."""
        if self.origin.kind == "export":
            raise InputError(Notice("exported_takes_no_decisions", case=self.name))
        try:
            target = self.normalise(decision.target)
        except InputError:
            if not self.knows(decision.target):
                raise
            raise InputError(
                f"{decision.target} is a service. Decide about one of its deposits or addresses."
            ) from None
        decided = any(old.target == target for old in self.decisions)
        if decision.action != "claim" and not (decided or self.meets(target)):
            raise InputError(f"The trace does not reach {target}, so there is nothing to decide.")
        if decision.action == "service" and not decision.label:
            names = self.at(target).filter(fate="services")["label"].unique()
            return replace(decision, target=target, label=names[0] if len(names) == 1 else None)
        return replace(decision, target=target)

    def has_claimed(self, target: str) -> bool:
        return False

    @abstractmethod
    def labels_met(self, labels: Labels) -> pl.DataFrame:
        """What `labels` would be if it had been traced with these."""

    def possible_ends(self) -> pl.DataFrame:
        """`ends`, and those where only another policy puts stolen money."""
        return self.outputs.filter(pl.col("fate") != "moved")

    def count_ends(self, fate: str) -> int:
        return self.ends_in(fate).height

    def idle_decisions(self) -> Iterator[Notice]:
        for decision in self.decisions:
            if not self.meets(decision.target):
                yield Notice("decision_idle", action=decision.action, target=decision.target)

    @abstractmethod
    def rows(self, numbers: Numbers) -> pl.DataFrame:
        """These rows of `outputs`, without working out the others."""

    @abstractmethod
    def ends_in(self, fate: str | None, most: int | None = None) -> pl.DataFrame:
        """The largest `ends` of one class. `row` is the row of `outputs` that leads there."""

    @abstractmethod
    def normalise(self, target: str) -> str:
        """A target in its one spelling. Raises `InputError` if it cannot be one."""

    @abstractmethod
    def find(self, target: str, *, spent: bool = False) -> Numbers:
        """The rows of `outputs` that a target names; with `spent`, failing that, that it spends."""

    @abstractmethod
    def again(self, rerun: Rerun) -> Trace:
        """The trace under today's rules. Raises `LedgerNeeded` if it has to have a ledger."""

    def require_covered_by(self, rerun: Rerun) -> None:  # noqa: B027
        """Raise, before any work, if that ledger could give only a part of this trace."""

    def require_no_worse(self, before: Trace) -> None:  # noqa: B027
        """Raise if this has lost what an earlier trace of the same theft showed."""

    @abstractmethod
    def recomputed(self) -> dict[str, pl.DataFrame | dict[str, Any]]:
        """By file, what the arithmetic gives from the evidence and the stored stops."""

    def unsupported(self) -> Iterator[Notice]:
        """Stored judgements that cite what the evidence does not hold."""
        yield from ()

    def judged_otherwise(self) -> Iterator[Notice]:
        """Where today's rules would not stop as the stored trace did."""
        yield from ()

    def subject(self, row: Mapping[str, Any]) -> str:
        """What a row of one of its files is about, for a message."""
        if row.get("vout") is not None:
            return f"output {row['txid']}:{row['vout']}"
        return f"transaction {row['txid']}" if row.get("txid") else str(next(iter(row.values())))
