"""The tables that every theft has: its leads and its transfers."""

import polars as pl

from hacktrace import wording
from hacktrace.profile.leads import find_leads
from hacktrace.profile.model import Profile
from hacktrace.report.page.table import Column, Table, amount_column
from hacktrace.subnetwork.model import Role

_LABEL = pl.when(pl.col("label") != pl.col("node")).then("label")
_NODE = Column("Node", "place", "node"), Column("Label", "text", _LABEL, below="")
_WHY = Column("Why it is listed", "text", "reason", below="")
_PAID = Column("Last paid, UTC", "time", "last_received")


def lead_tables(profile: Profile) -> dict[str, Table]:
    leads, unit = find_leads(profile), profile.subnetwork.unit
    share = pl.col("balance").cast(pl.Float64) / float(profile.stolen)
    of_theft = Column("Of the theft", "share", share, below="")
    received = amount_column("Received", "balance", unit), of_theft
    abandoned = profile.nodes.filter(pl.col("role") == Role.ABANDONED.value, pl.col("balance") > 0)
    return {
        "services": Table(
            "Services to contact",
            "Exchanges and other off-ramps. They are terminal at every ρ.",
            leads.services,
            (*_NODE, _WHY, *received, Column("Payments", "number", "deposits"), _PAID),
        ),
        "wallets": Table(
            "Wallets to watch",
            "Terminal at the chosen ρ: the thief’s own, or a service that nobody has named.",
            leads.wallets,
            (
                *_NODE,
                amount_column("Stolen balance", "balance", unit),
                of_theft,
                Column("ρ", "number", pl.col("rho").round(3).cast(pl.Decimal(38, 3))),
                _PAID,
                Column("step", "hidden", "terminal_from"),
            ),
        ),
        "other": Table(
            "Mixers and seizures",
            "Out of play, with nobody to send a freeze request to.",
            leads.other,
            (*_NODE, _WHY, *received, Column("Kind", "text", role_names()), _PAID),
        ),
        "abandoned": Table(
            "Not followed",
            "Tracing gave up here. The money may have moved on.",
            abandoned.sort("balance", "node", descending=[True, False]),
            (*_NODE, _WHY, *received),
        ),
    }


def sources_table(profile: Profile) -> Table:
    sources = profile.nodes.filter(pl.col("role") == Role.SOURCE.value)
    return Table(
        "Sources",
        "Where the stolen money enters.",
        sources.sort("sent", "node", descending=[True, False]),
        (*_NODE, _WHY, amount_column("Sent", "sent", profile.subnetwork.unit)),
    )


def transfers_table(profile: Profile) -> Table:
    names = pl.lit(profile.nodes["node"])
    return Table(
        "Transfers",
        "Each transfer that carried stolen money, with the stolen part as its amount.",
        profile.transfers.sort("amount", descending=True, maintain_order=True),
        (
            Column("Time, UTC", "time", "time"),
            Column("From", "code", names.gather("sender")),
            Column("To", "code", names.gather("receiver"), below="to"),
            Column("Transaction", "code", "txid", below="in"),
            amount_column("Stolen", "amount", profile.subnetwork.unit),
        ),
    )


def role_names() -> pl.Expr:
    return pl.col("role").cast(pl.String).replace(wording.ROLES)
