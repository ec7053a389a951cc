"""Transfers that someone else traced. A transfer is stolen up to what its sender held."""

from collections.abc import Mapping
from typing import Any, Self

import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels import Labels
from hacktrace.profile.leads import whereabouts
from hacktrace.profile.model import ProfileSettings
from hacktrace.subnetwork.files import from_files, to_files
from hacktrace.subnetwork.model import NODE_SCHEMA, Subnetwork
from hacktrace.trace.accounts.roles import relabelled, with_decisions
from hacktrace.trace.accounts.transfers import TransferTrace
from hacktrace.trace.files import LABELS, Files, reading
from hacktrace.trace.model import Balance, Cut, Origin, Rerun, Terms, Trace, WorseResult, lazy

_PAYMENT = ("time", "sender", "receiver", "txid")


class ImportedTrace(TransferTrace):
    """Its files are the transfers as they were imported, so every result is worked out anew."""

    terms = Terms("transfer", "wallet", "wallets", "wallets")
    has_ledger = False
    verified = ("verified_replay",)
    unverified = ("unverified_transfers",)
    given_up = Cut.GIVEN_UP
    bounds = {}  # noqa: RUF012

    @classmethod
    def of(cls, imported: Subnetwork, labels: pl.DataFrame | None = None) -> Self:
        trace = cls(imported.name, {} if labels is None or labels.is_empty() else {LABELS: labels})
        trace.imported = imported
        return trace

    @lazy
    def files(self) -> Files:
        return to_files(self.imported) | {**self.stored}

    @lazy
    def imported(self) -> Subnetwork:
        with reading(self.name):
            return from_files(self.name, self.stored)

    @lazy
    def subnetwork(self) -> Subnetwork:
        return with_decisions(self.imported, self.decisions)

    @lazy
    def origin(self) -> Origin:
        if self.imported.traced:
            return Origin("export", "a table exported from a trace")
        return Origin("file", "a file of transfers")

    @lazy
    def seed_names(self) -> frozenset[str]:
        return frozenset(self.imported.nodes.filter(role="source")["node"])

    @lazy
    def settings(self) -> ProfileSettings:
        return self.profile_settings

    @lazy
    def accounting(self) -> str:
        return self.settings.outside_funds

    @lazy
    def notices(self) -> tuple[str, ...]:
        return *self.profile.notices, *self.idle_decisions()

    @lazy
    def stolen(self) -> int:
        return self.profile.stolen

    @lazy
    def transactions(self) -> int:
        return self.profile.transfers.height

    @lazy
    def policies(self) -> Mapping[str, Balance]:
        held = whereabouts(self.profile)
        return {self.accounting: Balance(held.pop("wallets"), **held)}

    @lazy
    def transfers(self) -> pl.DataFrame:
        """Rows that differ only in their amount are one payment."""
        profile, names = self.profile, pl.lit(self.profile.nodes["node"])
        named = pl.concat([profile.transfers, profile.fees]).with_columns(
            sender=names.gather("sender"), receiver=names.gather("receiver")
        )
        stolen = named.group_by(_PAYMENT, maintain_order=True).agg(stolen=pl.sum("amount"))
        if self.imported.traced:
            return stolen.with_columns(amount=pl.lit(None, pl.Int128))
        whole = self.subnetwork.named_transfers().group_by(_PAYMENT).agg(pl.sum("amount"))
        return stolen.join(whole, _PAYMENT, "left", nulls_equal=True, maintain_order="left")

    @lazy
    def holdings(self) -> pl.DataFrame:
        held = self.profile.nodes.select(*NODE_SCHEMA, stolen="balance").filter(
            pl.col("stolen") > 0
        )
        return held.sort("stolen", "node", descending=[True, False])

    def again(self, rerun: Rerun) -> ImportedTrace:
        if rerun.ledger is not None or rerun.settings:
            raise InputError(
                f"{self.name} was imported, so it has no ledger, policy or budget to change. "
                "For newer transfers, import them with `overwrite`; your work is kept."
            )
        trace = ImportedTrace(self.name, self.files)
        trace.imported = self.imported
        if rerun.labels is not None and not self.imported.traced:
            imported = relabelled(self.imported, self.labels, rerun.labels)
            trace = ImportedTrace.of(imported, self.labels_met(rerun.labels))
        trace.decisions = rerun.decisions
        _ = trace.profile  # so that a decision that cannot be carried out fails now
        return trace

    def require_no_worse(self, before: Trace) -> None:
        if not isinstance(before, ImportedTrace):
            raise WorseResult(f"{self.name} was traced, and an import would drop its evidence.")
        # Times and amounts are left out, so that a file can be read again with other options.
        had, has = (
            each.imported.named_transfers().group_by("sender", "receiver").len()
            for each in (before, self)
        )
        both = had.join(has, ["sender", "receiver"], "left", nulls_equal=True)
        lacking = pl.col("len").cast(pl.Int64) - pl.col("len_right").fill_null(0)
        if gone := both.select(lacking.clip(lower_bound=0).sum()).item():
            raise WorseResult(f"This import lacks {gone:,} of the transfers in {self.name}.")

    def labels_met(self, labels: Labels) -> pl.DataFrame:
        return self.labels if self.imported.traced else labels.rows_on(self.imported.nodes["node"])

    def recomputed(self) -> dict[str, pl.DataFrame | dict[str, Any]]:
        _ = self.profile, self.labels
        return {}

    @lazy
    def _nodes(self) -> pl.DataFrame:
        return self.profile.nodes.select(NODE_SCHEMA.names())
