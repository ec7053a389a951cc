"""Where the stolen money rests: whom to contact, and what to watch."""

from dataclasses import dataclass
from fractions import Fraction

import polars as pl

from hacktrace.errors import InputError
from hacktrace.profile.columns import amounts_of
from hacktrace.profile.model import ALWAYS_TERMINAL, RHO, Profile
from hacktrace.subnetwork.model import Role

DEFAULT_RHO = RHO[-1]
"""The widest threshold, so that no wallet with much left in it is missed by default."""


@dataclass(frozen=True, eq=False)
class Leads:
    """Terminal nodes, largest stolen balance first.

    Each table has the columns of `Profile.nodes`, the node's `row` there, and `deposits`,
    `first_received` and `last_received` for the transfers that it received.
    """

    rho: float
    services: pl.DataFrame
    wallets: pl.DataFrame
    """Terminal by ρ alone: the thief's own, or a service that nobody has named."""
    other: pl.DataFrame
    """CoinJoins, swaps, possible services and seizures."""


def find_leads(profile: Profile, rho: float = DEFAULT_RHO) -> Leads:
    """The nodes that sent on at most this share of the stolen money that they received."""
    if not 0 <= rho < 1:
        raise InputError(f"ρ must be at least 0 and below 1, not {rho}.")
    share = Fraction(rho).limit_denominator(10_000)
    role = pl.col("role")
    within = pl.col("sent") * share.denominator <= pl.col("received") * share.numerator
    terminal = profile.nodes.with_row_index("row").filter(
        role.is_in(ALWAYS_TERMINAL) | ((role == Role.WALLET.value) & within), pl.col("balance") > 0
    )
    received = profile.transfers.filter(pl.col("receiver").is_in(terminal["row"].implode()))
    arrivals = received.group_by(row="receiver").agg(
        deposits=pl.len(), first_received=pl.min("time"), last_received=pl.max("time")
    )
    ranked = terminal.join(arrivals, on="row").sort("balance", "node", descending=[True, False])
    return Leads(
        rho,
        services=ranked.filter(role == Role.SERVICE.value),
        wallets=ranked.filter(role == Role.WALLET.value),
        other=ranked.filter(~role.is_in([Role.SERVICE.value, Role.WALLET.value])),
    )


def whereabouts(profile: Profile) -> dict[str, int]:
    """Where the theft is after the last transfer, at any ρ. The parts add up to it exactly."""
    balances, has_role = amounts_of(profile.nodes["balance"]), profile.has_role
    gone = {
        "services": int(balances[has_role(Role.SERVICE)].sum()),
        "mixed": int(balances[has_role(Role.MIXED)].sum()),
        "seized": int(balances[has_role(Role.SEIZED)].sum()),
        "fees": int(profile.fees["amount"].sum()),
        "not_followed": int(balances[has_role(Role.ABANDONED)].sum()) + profile.unseen,
        "pooled": int(balances[has_role(Role.POOLED)].sum()),
        "swapped": int(balances[has_role(Role.SWAPPED)].sum()),
    }
    return {"wallets": profile.stolen - sum(gone.values()), **gone}
