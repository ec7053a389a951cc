"""What the analyst chooses: seeds, policy, floors, budgets and decisions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from hacktrace.errors import InputError

Policy = Literal["haircut", "fifo", "lifo", "tiho", "libr", "poison"]
POLICIES: tuple[Policy, ...] = get_args(Policy)
CONSERVING = POLICIES[:-1]
"""Their stolen parts add up to the theft. Poison only says what was touched."""
ACCOUNT_POLICIES: tuple[Policy, ...] = ("haircut", "fifo", "lifo", "libr")

Action = Literal["stop", "follow", "claim", "service", "seized", "returned"]
ACTIONS: tuple[Action, ...] = get_args(Action)


@dataclass(frozen=True)
class Seeds:
    """Where the theft is, as the analyst gave it."""

    given: tuple[str, ...]
    """Each is `txid:vout`, a txid or an address."""
    excluded: tuple[str, ...] = ()
    """Outputs or addresses that are not stolen, such as the victim's change."""
    since: datetime | None = None
    """What an address received before this time is not stolen."""
    all_payments: bool = False
    """Every payment out of a wallet's history is the theft, from `since` on."""

    @property
    def names(self) -> frozenset[str]:
        """The addresses and txids."""
        return frozenset(given.partition(":")[0] for given in self.given)


@dataclass(frozen=True)
class TraceSettings:
    policy: Policy = "haircut"
    dust: int | None = None
    """Leave a spend that carries fewer stolen satoshis under every conserving policy."""
    dilution: float | None = None
    """Leave a spend whose inputs are less than this share stolen under every conserving policy.

    A floor that is None has its default, which never cuts a ten-thousandth of the theft or more.
    """
    max_transactions: int | None = None
    """None is 1,000,000 on an index and 5,000 on a server."""
    max_hops: int | None = None
    stop_rho: float | None = None
    """Do not follow what a node sends if it sent at most this share of what it received."""
    detect_services: bool = True
    """Stop at unlabelled wallets that behave like a service."""

    def __post_init__(self) -> None:
        if self.policy not in POLICIES:
            raise InputError(f"{self.policy!r} is no policy. Choose from {', '.join(POLICIES)}.")
        for name in ("dust", "max_transactions", "max_hops"):
            if not 0 <= (getattr(self, name) or 0) < 2**62:
                raise InputError(f"{name} cannot be {getattr(self, name)}.")
        for name in ("dilution", "stop_rho"):
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise InputError(f"{name} is a share from 0 to below 1, not {getattr(self, name)}.")

    @property
    def accounting(self) -> Policy:
        """The policy behind every stolen amount: poison cannot add up, so haircut stands in."""
        return "haircut" if self.policy == "poison" else self.policy


@dataclass(frozen=True)
class AccountSettings:
    seeds: tuple[str, ...]
    """Each is a flagged account, all of whose money is stolen; the id of a stolen transfer;
    `SENDER:RECEIVER` for the payments from one account to another; or a file of these."""
    since: datetime | None = None
    """Nothing is stolen before this time."""
    policy: Policy = "haircut"

    def __post_init__(self) -> None:
        if self.policy not in ACCOUNT_POLICIES:
            raise InputError(
                f"The policy {self.policy} has no meaning for an account. "
                "Choose haircut (pro rata), fifo, lifo or libr."
            )


@dataclass(frozen=True)
class Decision:
    """The analyst overrules the trace.

    `stop` leaves the target unfollowed, and `follow` goes on through it whatever it looks like.
    `claim` says that an output after a CoinJoin is the thief's. `service`, `seized` and `returned`
    end the trace at the target, in that class.
    """

    action: Action
    target: str
    """`txid:vout`, an address or a txid; off the chain, an account or a transfer's id."""
    reason: str
    label: str | None = None
    """Who holds the coins."""
    author: str | None = None
    time: datetime | None = None
    """The case fills in these two when it records the decision."""

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise InputError(f"{self.action!r} is no decision. Choose from {', '.join(ACTIONS)}.")
        if not self.reason.strip():
            raise InputError("A decision needs a reason, so that others can weigh it.")


@dataclass(frozen=True)
class TracePlan:
    """All that the analyst chose, with each target in its one spelling."""

    seeds: Seeds
    settings: TraceSettings
    decisions: tuple[Decision, ...] = ()

    @property
    def standing(self) -> dict[str, Decision]:
        """By target. Of two decisions about one target, the later one stands."""
        return {decision.target: decision for decision in self.decisions}

    @property
    def claims(self) -> tuple[str, ...]:
        return tuple(target for target, each in self.standing.items() if each.action == "claim")
