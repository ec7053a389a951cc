"""The tables that every theft has: its leads and its transfers."""

import polars as pl

from hacktrace import wording
from hacktrace.profile.leads import find_leads
from hacktrace.profile.model import Profile
from hacktrace.report.page.table import PageColumn, PageTable, amount_column

_LABEL = pl.when(pl.col("label") != pl.col("node")).then("label")
_NODE = PageColumn("Node", "place", "node"), PageColumn("Label", "text", _LABEL, below="")
_WHY = PageColumn("Why it is listed", "text", "reason", below="")
_PAID = PageColumn("Last paid, UTC", "time", "last_received")


def lead_tables(profile: Profile) -> dict[str, PageTable]:
    leads, unit = find_leads(profile), profile.subnetwork.unit
    share = pl.col("balance").cast(pl.Float64) / float(profile.stolen)
    of_theft = PageColumn("Of the theft", "share", share, below="")
    received = amount_column("Received", "balance", unit), of_theft
    return {
        "services": PageTable(
            "Services to contact",
            "Exchanges and other off-ramps. They are terminal at every ρ.",
            leads.services,
            (*_NODE, _WHY, *received, PageColumn("Payments", "number", "deposits"), _PAID),
        ),
        "wallets": PageTable(
            "Wallets to watch",
            "Terminal at the chosen ρ: the thief’s own, or a service that nobody has named.",
            leads.wallets,
            (
                *_NODE,
                amount_column("Stolen balance", "balance", unit),
                of_theft,
                PageColumn("ρ", "number", pl.col("rho").round(3).cast(pl.Decimal(38, 3))),
                _PAID,
                PageColumn("step", "hidden", "terminal_from"),
            ),
        ),
        "other": PageTable(
            "Mixers, swaps, possible services and seizures",
            "Out of play, with nobody to send a freeze request to.",
            leads.other,
            (*_NODE, _WHY, *received, PageColumn("Kind", "text", role_names()), _PAID),
        ),
    }


def transfers_table(profile: Profile) -> PageTable:
    names = pl.lit(profile.nodes["node"])
    return PageTable(
        "Transfers",
        "Each transfer that carried stolen money, with the stolen part as its amount.",
        profile.transfers.sort("amount", descending=True, maintain_order=True),
        (
            PageColumn("Time, UTC", "time", "time"),
            PageColumn("From", "code", names.gather("sender")),
            PageColumn("To", "code", names.gather("receiver"), below="to"),
            PageColumn("Transaction", "code", "txid", below="in"),
            amount_column("Stolen", "amount", profile.subnetwork.unit),
        ),
    )


def role_names() -> pl.Expr:
    return pl.col("role").cast(pl.String).replace(wording.ROLES)
