"""An alert, and the sentence that says it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from hacktrace.money.unit import BITCOIN
from hacktrace.wording import clipped, exact, moment

AlertKind = Literal[
    "stolen",
    "moved",
    "deposit",
    "mixed",
    "seized",
    "not_followed",
    "pace",
    "retracted",
    "pooled",
    "beyond",
    "swapped",
]
_ADDRESSES_SHOWN = 3


@dataclass(frozen=True)
class Alert:
    id: str
    """The same if this alert is ever delivered twice, and never that of another."""
    case: str
    kind: AlertKind
    confirmed: bool
    message: str
    stolen: int
    """Satoshis, under the case's policy."""
    txid: str | None
    vout: int | None
    address: str | None
    label: str | None
    reason: str | None
    to: list[str]
    """For a move, the addresses that got stolen coins, or while unconfirmed all that it pays."""
    height: int | None
    block_hash: str | None
    time: str | None
    retracts: str | None = None
    """The id of the alert that no longer holds. The other fields repeat that alert's."""
    protocol: str | None = None
    asset: str | None = None
    destination: str | None = None
    """These three are a swap's."""


def describe(fact: Mapping[str, Any]) -> str:
    amount = exact(fact["stolen"], BITCOIN)
    if fact["kind"] == "pace":
        return (
            f"Cash-out got {fact['reason']}: {amount} reached services in the day to "
            f"{moment(fact['time'])} UTC, against {exact(fact['usual'], BITCOIN)} a day before."
        )
    output = f"{fact['address']} ({fact['txid']}:{fact['vout']})"
    holder = clipped(fact["label"] or "an unlabelled service")
    terms = f"for {fact['reason']} through {holder}{_destinations(fact['to'])}"
    asked = f", and its memo asks to swap it {terms}" if fact["label"] else ""
    what = {
        "pooled": f"{amount} reached {output}, which is possibly a service's{asked}",
        "beyond": f"Unless a service has it, {amount} that was pooled is now at {output}",
        "swapped": f"{amount} was swapped {terms}, at {output}",
        "stolen": f"{amount} was stolen to {output}",
        "moved": f"{amount} moved in {fact['txid']}{_destinations(fact['to'])}",
        "deposit": f"{amount} reached {holder} at {output}",
        "mixed": f"{amount} at {output} entered the CoinJoin {fact['spent_by']}",
        "seized": f"{amount} was {fact['reason']} at {output}",
        "not_followed": f"{amount} at {output} is no longer followed ({fact['reason']})",
    }[fact["kind"]]
    if not fact["confirmed"]:
        return f"Unconfirmed: {what}."
    # Such a fact has the block of the output, and not of the spend that it is about.
    return f"{what}." if fact["spent_by"] else f"{what}, in block {fact['height']}."


def _destinations(addresses: list[str] | None) -> str:
    if not addresses:
        return ""
    more = len(addresses) - _ADDRESSES_SHOWN
    return f" to {', '.join(addresses[:_ADDRESSES_SHOWN])}" + f" and {more:,} more" * (more > 0)
