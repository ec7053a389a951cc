"""What each mark of the folded graph says about itself."""

from typing import Any

import polars as pl

from hacktrace import wording
from hacktrace.profile.model import NEVER, Profile
from hacktrace.report.graph.folding import EXITS, Fold, Folding
from hacktrace.report.graph.routes import Routes
from hacktrace.subnetwork.model import Role

CHAIN = "Folded chain"
BRANCHES = "Folded branches"
_PLURALS = {"source": "sources", "service": "services", "mixed": "CoinJoins", "seized": "seizures"}
_PLURALS |= {"pooled": "possible services", "swapped": "swaps"}

Mark = dict[str, Any]


def describe_marks(
    profile: Profile, routes: Routes, folding: Folding, links: pl.DataFrame
) -> list[Mark]:
    """`links` are those between marks."""
    totals = _totals(profile, routes, folding, links).iter_rows(named=True)
    return [_describe(total, folding.folds[total["mark"]], profile) for total in totals]


def _totals(
    profile: Profile, routes: Routes, folding: Folding, links: pl.DataFrame
) -> pl.DataFrame:
    """For each mark its head, what its members hold, and what its links carry."""
    members = (
        profile.nodes.select("balance", mark=pl.Series(folding.mark))
        .group_by("mark")
        .agg(members=pl.len(), holds=pl.col("balance").clip(0).sum())
    )
    incoming = links.group_by(mark="receiver").agg(
        inflow=pl.sum("amount"),
        payers=pl.len(),
        mean_paid=(pl.sum("weighted") / pl.sum("amount").cast(pl.Float64)).round().cast(pl.Int64),
        last_paid=pl.max("last"),
    )
    outgoing = links.group_by(mark="sender").agg(
        outflow=pl.sum("amount"), payees=pl.len(), first_sent=pl.min("first")
    )
    totals = profile.nodes[folding.head].with_columns(
        mark=pl.int_range(pl.len()), hop=pl.Series(routes.hops[folding.head])
    )
    for part in (members, incoming, outgoing):
        totals = totals.join(part, on="mark", how="left", maintain_order="left")
    role, alone = pl.col("role"), pl.col("members") == 1
    # An unnamed wallet that several pay and that pays nobody looks like a service.
    end = role.is_in(EXITS) | (alone & (pl.col("payers") > 1) & pl.col("payees").is_null())
    time = pl.when(end).then("last_paid").when(role != Role.SOURCE.value).then("mean_paid")
    return totals.with_columns(
        pl.col("payees").fill_null(0),
        end=end.fill_null(False),
        time=pl.coalesce(time, "first_sent", "mean_paid", links["first"].min() or 0),
        amount=pl.max_horizontal("inflow", "outflow", "holds"),
    )


def _describe(total: dict[str, Any], fold: Fold, profile: Profile) -> Mark:
    unit, amount = profile.subnetwork.unit, total["amount"]
    kind, name = _kind_and_name(total, fold)
    return {field: total[field] for field in ("mark", "members", "hop", "time", "end")} | {
        "kind": kind,
        "name": wording.clipped(name),
        "node": total["node"] if fold is Fold.NODE else "",
        "step": total["terminal_from"] if fold is Fold.NODE else NEVER,
        "share": round(min(1, amount / profile.stolen), 5),
        "passed": wording.exact(amount, unit),
        "holds": wording.exact(total["holds"], unit),
        "text": f"{wording.clipped(name, 22)} · {wording.rounded(amount, unit)}",
    }


def _kind_and_name(total: dict[str, Any], fold: Fold) -> tuple[str, str]:
    role, members = total["role"], total["members"]
    match fold:
        case Fold.NODE:
            return wording.ROLES[role], total["label"] or wording.ROLES[role]
        case Fold.CHAIN:
            return CHAIN, f"{'Peel chain' if total['payees'] > 1 else 'Chain'} of {members:,}"
        case Fold.BRANCHES:
            return BRANCHES, f"{members:,} nodes"
        case _:
            return wording.ROLES[role], f"{members:,} more {_PLURALS.get(role, 'nodes')}"
