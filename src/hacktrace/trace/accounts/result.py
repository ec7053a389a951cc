"""A trace through the accounts of a ledger."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels import Labels
from hacktrace.money.columns import as_decimal
from hacktrace.notices import Notice
from hacktrace.subnetwork.files import fixed_facts, from_files, to_files
from hacktrace.subnetwork.model import Role, Subnetwork
from hacktrace.tables.names import look_alikes
from hacktrace.trace.accounts.account_rules import PARTS
from hacktrace.trace.accounts.books import OPENING, read_books, relevant_rows
from hacktrace.trace.accounts.follow import Books, Certainty, Followed, follow_accounts
from hacktrace.trace.accounts.roles import (
    GOES_ON,
    label_notices,
    relabelled,
    with_decisions,
    with_labels,
)
from hacktrace.trace.accounts.transfers import TransferTrace
from hacktrace.trace.files import LABELS, Content, json_bytes, read_json, read_parquet, reading
from hacktrace.trace.model import (
    Balance,
    Cut,
    LedgerFile,
    LedgerNeeded,
    Origin,
    Rerun,
    Terms,
    Trace,
    WorseResult,
    lazy,
)
from hacktrace.trace.settings import ACCOUNT_POLICIES, AccountSettings, Decision

SETTINGS = "accounts.json"
_MOVES_TIMES = ("seen_from_both_sides", "times_coarsened", "shared_rows")
_EVIDENCE = "ledger/"
_OPENING = f"{_EVIDENCE}opening.parquet"


@dataclass(frozen=True)
class _Extent:
    followed: tuple[str, ...] = ()
    """The services through which the evidence goes on."""


class AccountTrace(TransferTrace):
    terms = Terms("transfer", "account", "accounts", "wallets")
    verified = ("verified_arithmetic",)
    unverified = ("unverified_ledger",)
    given_up = Cut.OVERDRAFT
    origin = Origin("accounts", "a ledger of accounts")

    @lazy
    def settings(self) -> AccountSettings:
        with reading(self.name):
            return read_json(self.stored, SETTINGS, AccountSettings)

    @lazy
    def books(self) -> Books:
        with reading(self.name):
            ledger = from_files(self.name, self.stored, _EVIDENCE)
            exact = pl.Schema({**OPENING, "balance": pl.Decimal(38, ledger.unit.decimals)})
            opening = read_parquet(self.stored[_OPENING], exact)
            opening = opening.with_columns(pl.col("balance").to_physical())
            return Books(ledger, opening, read_json(self.stored, SETTINGS, Certainty))

    @lazy
    def notices(self) -> tuple[str, ...]:
        with reading(self.name):
            in_file_order = read_json(self.stored, SETTINGS, Certainty).same_time == "file_order"
        if in_file_order and self.books.ledger.transfers["time"].is_duplicated().any():
            return *self.subnetwork.notices, Notice("booked_in_file_order")
        return self.subnetwork.notices

    @lazy
    def followed(self) -> Followed:
        return _follow(self.books, self.settings, self.decisions)

    @lazy
    def subnetwork(self) -> Subnetwork:
        with reading(self.name):
            return from_files(self.name, self.stored)

    @lazy
    def seed_names(self) -> frozenset[str]:
        return frozenset(self.settings.seeds)

    @lazy
    def since(self) -> datetime | None:
        return self.settings.since

    @lazy
    def accounting(self) -> str:
        return self.settings.policy

    @lazy
    def transfers(self) -> pl.DataFrame:
        return self.followed.transfers

    @lazy
    def holdings(self) -> pl.DataFrame:
        return self.followed.holdings

    @lazy
    def stolen(self) -> int:
        return self.followed.subnetwork.declared_amount or 0

    @lazy
    def transactions(self) -> int:
        return self.followed.subnetwork.transfers.height

    @lazy
    def policies(self) -> Mapping[str, Balance]:
        return {rule: self._balance(rule) for rule in ACCOUNT_POLICIES}

    @lazy
    def bounds(self) -> dict[str, tuple[int, int]]:
        lower, upper = (asdict(self._balance(bound)) for bound in ("lower", "upper"))
        most = max(sum(astuple(balance)) for balance in self.policies.values())
        return {place: (lower[place], min(upper[place], most)) for place in lower}

    def again(self, rerun: Rerun) -> AccountTrace:
        if rerun.settings.keys() - {"policy"} or not isinstance(rerun.ledger, LedgerFile | None):
            raise InputError(
                f"{self.name} was traced through accounts, so it takes a `ledger` file and a "
                "`policy`, and no index, server or budget."
            )
        settings = replace(self.settings, **rerun.settings)
        labels = Labels.of(self.labels) if rerun.labels is None else rerun.labels
        if rerun.ledger:
            return trace_through(self.name, rerun.ledger, settings, labels, rerun.decisions)
        before = self.books.ledger
        ledger = before if rerun.labels is None else relabelled(before, self.labels, labels)
        through = read_json(self.stored, SETTINGS, _Extent).followed
        lacking = {*before.nodes.filter(~GOES_ON)["node"]} - {*through}
        if lacking & {*with_decisions(ledger, rerun.decisions).nodes.filter(GOES_ON)["node"]}:
            raise LedgerNeeded(
                "That takes the trace past the transfers in the case, so nothing was changed. "
                "Name the file of transfers with `ledger`."
            )
        books = self.books._replace(ledger=ledger)
        through = tuple(sorted({*through, *ledger.by_label} - lacking))
        return _saved(books, settings, through, labels, rerun.decisions)

    def require_no_worse(self, before: Trace) -> None:
        then, now = (each.subnetwork.observed_until for each in (before, self))
        if then and now and now < then:
            raise WorseResult(
                f"{self.name} is traced to {then:%Y-%m-%d %H:%M:%S} UTC, and this ledger ends "
                "before that."
            )
        if isinstance(before, AccountTrace) and before.settings == self.settings:
            had, has = (each.books.ledger.named_transfers() for each in (before, self))
            reached = self.transfers["receiver"].filter(self.transfers["upper"] > 0)
            accounts = self.subnetwork.nodes.filter(
                GOES_ON, pl.col("node").is_in(reached.implode())
            )
            still = pl.col("sender").is_in([*accounts["node"], *self.seed_outputs["address"]])
            # A further file can move a payment's time, to the day when it arrived for instance.
            moved = any(Notice.from_stored(n).code in _MOVES_TIMES for n in self.subnetwork.notices)
            gone = (
                had.filter(still)
                .fill_null("")
                .join_asof(
                    has.fill_null("").select("time", "sender", "receiver", found=True),
                    on="time",
                    by=["sender", "receiver"],
                    strategy="nearest",
                    tolerance=timedelta(days=7 * moved),
                    check_sortedness=False,
                )
            )
            gone = gone.filter(pl.col("found").is_null())
            if gone.height:
                time, sender = gone.row(0)[:2]
                raise WorseResult(
                    f"This ledger lacks {gone.height:,} of the transfers in {self.name}, such as "
                    f"one from {sender} on {time.date()}."
                )

    def labels_met(self, labels: Labels) -> pl.DataFrame:
        return labels.rows_on(self.books.ledger.nodes["node"])

    def recomputed(self) -> dict[str, pl.DataFrame | dict[str, Any]]:
        tables = _result_tables(self.followed)
        unworded = {name: table.drop("reason", strict=False) for name, table in tables.items()}
        return fixed_facts(self.followed.subnetwork) | unworded

    @lazy
    def _nodes(self) -> pl.DataFrame:
        nodes = pl.concat(
            [self.followed.subnetwork.nodes, self.holdings, self.books.ledger.nodes], how="diagonal"
        )
        return nodes.select("node", "role", "label", "reason").unique(
            "node", keep="first", maintain_order=True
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
            pooled=held.get(Role.POOLED, 0),
            swapped=held.get(Role.SWAPPED, 0),
        )


def trace_through(
    name: str,
    file: LedgerFile,
    settings: AccountSettings,
    labels: Labels,
    decisions: tuple[Decision, ...] = (),
) -> AccountTrace:
    """The evidence reaches as far as if no decision ended the trace, so that each can be undone."""
    books = read_books(name, file, settings)
    books = books._replace(ledger=with_labels(books.ledger, labels))
    follows = tuple(decision for decision in decisions if decision.action == "follow")
    through = tuple(decision.target for decision in follows)
    widest = _follow(books, settings, follows)
    kept = relevant_rows(books, widest, through)
    reached = pl.concat([widest.transfers["sender"], widest.transfers["receiver"]]).unique()
    notices = look_alikes(books.ledger.nodes["node"], reached) + label_notices(kept.ledger, labels)
    kept = kept._replace(ledger=replace(kept.ledger, notices=kept.ledger.notices + notices))
    if decisions or kept.certainty.ordered:  # then rows that are not kept can widen a bound
        return _saved(kept, settings, through, labels, decisions)
    subnetwork = replace(widest.subnetwork, notices=widest.subnetwork.notices + notices)
    return _saved(kept, settings, through, labels, (), widest._replace(subnetwork=subnetwork))


def _follow(books: Books, settings: AccountSettings, decisions: tuple[Decision, ...]) -> Followed:
    ledger = with_decisions(books.ledger, decisions, passes_on=True)
    return follow_accounts(books._replace(ledger=ledger), settings)


def _result_tables(followed: Followed) -> dict[str, pl.DataFrame]:
    unit = followed.subnetwork.unit
    parts, amount = as_decimal(pl.col("stolen", *PARTS), unit), as_decimal(pl.col("amount"), unit)
    holdings = followed.holdings.with_columns(parts, pl.col("role").cast(pl.String))
    transfers = followed.transfers.with_columns(parts, amount)
    return {"account-transfers.parquet": transfers, "account-holdings.parquet": holdings}


def _saved(
    books: Books,
    settings: AccountSettings,
    through: tuple[str, ...],
    labels: Labels,
    decisions: tuple[Decision, ...],
    followed: Followed | None = None,
) -> AccountTrace:
    ledger, followed = books.ledger, followed or _follow(books, settings, decisions)
    files: dict[str, Content] = {
        **to_files(ledger, _EVIDENCE),
        _OPENING: books.opening.with_columns(as_decimal(pl.col("balance"), ledger.unit)),
        LABELS: labels.rows_on(ledger.nodes["node"]),
        SETTINGS: json_bytes(asdict(settings) | asdict(books.certainty) | {"followed": through}),
        **_result_tables(followed),
    }
    trace, result = AccountTrace(ledger.name, files, decisions), followed.subnetwork
    trace.books, trace.followed, trace.subnetwork = books, followed, result
    trace.subnetwork = replace(
        result,
        notices=(*result.notices, *trace.idle_decisions()),
        by_label=tuple(sorted({*result.by_label} & {*result.nodes.filter(~GOES_ON)["node"]})),
    )
    files |= to_files(trace.subnetwork)
    return trace
