"""A trace through accounts as the document that `--json` prints."""

from dataclasses import asdict
from decimal import Decimal
from typing import Any

import polars as pl

from hacktrace.trace.accounts.model import AccountTrace


def account_document(trace: AccountTrace) -> dict[str, Any]:
    """Amounts are integers that count 10^-`decimals` of `unit`."""
    unit = trace.subnetwork.unit
    deposits = trace.deposits.rename({"receiver": "address"}).with_columns(vout=pl.lit(None))
    # As decimals, because wei exceed the 64 bits that the JSON writer allows an integer.
    policies = {
        policy: {place: Decimal(held) for place, held in asdict(balance).items()}
        for policy, balance in trace.policies.items()
    }
    return {
        "unit": unit.name or None,
        "decimals": unit.decimals,
        "policy": trace.settings.policy,
        "stolen": Decimal(trace.stolen),
        "transactions": trace.subnetwork.transfers.height,
        "balance": policies[trace.settings.policy],
        "policies": policies,
        "deposits": deposits,
        "holdings": trace.holdings.rename({"node": "account"}),
        "notices": trace.subnetwork.notices,
    }
