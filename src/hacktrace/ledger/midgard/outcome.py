"""From Midgard's actions for one inbound transaction to what became of its coins."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from hacktrace.bitcoin.swaps.model import MAYA, THORCHAIN
from hacktrace.ledger.midgard.actions import Action

_RUNE, _CACAO = "THOR.RUNE", "MAYA.CACAO"
_DECIMALS = {_CACAO: 10, "MAYA.MAYA": 4}
"""Midgard gives every other asset with eight."""
_LONGEST_NAME = 30
_HEX = re.compile(r"[0-9a-fA-F]+")


@dataclass(frozen=True)
class Payout:
    asset: str
    address: str
    amount: int
    """In units of 1e-8, whatever the asset."""
    txid: str | None
    """On the asset's chain, with hex in lower case. None for a transfer inside the network."""


@dataclass(frozen=True)
class SwapOutcome:
    status: Literal["pending", "done", "refunded"]
    """A swap that was partly refunded is done, and its payouts include the refund."""
    protocol: str | None
    """THORChain or Maya, if the answer shows which."""
    paid_out: tuple[Payout, ...]
    """Without affiliates' fees."""


def outcome_of(actions: Sequence[Action]) -> SwapOutcome:
    listed = Counter[Payout]()
    for action in actions:
        # A union, since the actions repeat each other's payouts.
        listed |= Counter(_payouts(action))
    paid_out = _without_fees([*listed.elements()], actions)
    return SwapOutcome(_status(actions, paid_out), _protocol(actions), tuple(paid_out))


def _payouts(action: Action) -> Iterator[Payout]:
    for transfer in action.outbound:
        txid = transfer.txid.lower() if _HEX.fullmatch(transfer.txid) else transfer.txid
        for coin in () if transfer.affiliate else transfer.coins:
            amount = int(coin.amount) * 10**8 // 10 ** _DECIMALS.get(coin.asset, 8)
            yield Payout(coin.asset, transfer.address, amount, txid if txid.strip("0") else None)


def _without_fees(payouts: list[Payout], actions: Sequence[Action]) -> list[Payout]:
    """An unmarked fee is the network's own coin, paid to neither the sender nor the destination."""
    memo = next((action.memo for action in actions if action.memo), "")
    _, asset, payees, _, affiliates, *_ = [*memo.partition("|")[0].split(":"), *[""] * 5]
    if not affiliates:
        return payouts
    senders = (transfer.address for action in actions for transfer in action.inbound)
    owners = {address.lower() for address in (*payees.split("/"), *senders)}
    strangers = [
        each
        for each in payouts
        if each.asset in (_RUNE, _CACAO) and not each.txid and each.address.lower() not in owners
    ]
    is_name = 0 < len(payees.partition("/")[0]) <= _LONGEST_NAME
    wants_own_coin = re.fullmatch(r"r|c|mc|(\w+\.)?(rune|cacao)", asset.lower())
    was_swapped = all(action.type != "refund" for action in actions)
    if strangers and is_name and wants_own_coin and was_swapped:
        # The answer does not say whose name it is, but fees are the smaller part.
        strangers.remove(max(strangers, key=lambda each: each.amount))
    return [each for each in payouts if each not in strangers]


def _status(
    actions: Sequence[Action], paid_out: Sequence[Payout]
) -> Literal["pending", "done", "refunded"]:
    kinds = {action.type for action in actions if action.status == "success"}
    if not kinds or any(action.status == "pending" for action in actions):
        return "pending"
    sent = {coin.asset for action in actions for each in action.inbound for coin in each.coins}
    if any(each.asset not in sent for each in paid_out):
        return "done"
    # A refund often has a swap beside it, which only converted the affiliate's fee.
    if "refund" in kinds:
        return "refunded"
    if any("swap" in kind.lower() for kind in kinds):
        return "refunded" if paid_out else "pending"
    return "done"


def _protocol(actions: Sequence[Action]) -> str | None:
    """Each network pays its own coin without a transaction, and only Maya has a pool of RUNE."""
    inside = {
        coin.asset
        for action in actions
        for transfer in action.outbound
        for coin in transfer.coins
        if not transfer.txid.strip("0")
    }
    if _CACAO in inside or any(_RUNE in action.pools for action in actions):
        return MAYA
    return THORCHAIN if _RUNE in inside else None
