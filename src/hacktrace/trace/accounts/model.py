"""What a trace through accounts rests on, and what it found. Amounts count the ledger's unit."""

from dataclasses import asdict, astuple, dataclass
from datetime import datetime

import polars as pl

from hacktrace.errors import InputError
from hacktrace.subnetwork.model import Role, Subnetwork
from hacktrace.trace.accounts.account_rules import RULES
from hacktrace.trace.model import Balance
from hacktrace.trace.settings import Policy


@dataclass(frozen=True)
class AccountSettings:
    seeds: tuple[str, ...]
    """Each is a flagged account, all of whose money is stolen; the id of a stolen transfer; or
    `SENDER:RECEIVER` for the payments from one account to another."""
    since: datetime | None = None
    """Nothing is stolen before this time."""
    policy: Policy = "haircut"

    def __post_init__(self) -> None:
        if self.policy not in RULES:
            raise InputError(
                f"The policy {self.policy} has no meaning for an account. "
                "Choose haircut (pro rata), fifo, lifo or libr."
            )


@dataclass(frozen=True, eq=False)
class Books:
    ledger: Subnetwork
    """Whole transfers, stolen or not, in the order in which they were booked."""
    opening: pl.Series
    """Each node's balance before the first transfer; null if it is not known."""


@dataclass(frozen=True, eq=False)
class AccountTrace:
    """Each table has a column for each of `purses.PARTS`, and the chosen one as `stolen`."""

    settings: AccountSettings
    subnetwork: Subnetwork
    transfers: pl.DataFrame
    """Each transfer that could carry stolen money: `time`, `sender`, `receiver`, `amount`, `txid`.
    Money that repaid an overdraft goes on to a node of its own."""
    holdings: pl.DataFrame
    """Each node at which stolen money could rest, largest first, with the node table's columns."""

    @property
    def policies(self) -> dict[Policy, Balance]:
        return {rule: self._balance(rule) for rule in RULES}

    @property
    def balance(self) -> Balance:
        return self._balance(self.settings.policy)

    @property
    def bounds(self) -> dict[str, tuple[int, int]]:
        """For each class, limits on what any rule could put there."""
        lower, upper = (asdict(self._balance(bound)) for bound in ("lower", "upper"))
        most = max(sum(astuple(balance)) for balance in self.policies.values())
        return {place: (lower[place], min(upper[place], most)) for place in lower}

    @property
    def stolen(self) -> int:
        return self.subnetwork.declared_amount or 0

    @property
    def deposits(self) -> pl.DataFrame:
        """The transfers that took stolen money to a service, with its `label`, largest first."""
        services = self.holdings.filter(pl.col("role") == Role.SERVICE.value)
        return (
            self.transfers.filter(pl.col("stolen") > 0)
            .join(services.select("label", receiver="node"), on="receiver", maintain_order="left")
            .sort("stolen", descending=True, maintain_order=True)
        )

    def _balance(self, part: str) -> Balance:
        held = dict(self.holdings.group_by("role").agg(pl.sum(part)).iter_rows())
        return Balance(
            unspent=held.get(Role.WALLET, 0) + held.get(Role.SOURCE, 0),
            services=held.get(Role.SERVICE, 0),
            mixed=held.get(Role.MIXED, 0),
            seized=held.get(Role.SEIZED, 0),
            fees=int(self.transfers.filter(pl.col("receiver").is_null())[part].sum()),
            not_followed=held.get(Role.ABANDONED, 0),
        )
