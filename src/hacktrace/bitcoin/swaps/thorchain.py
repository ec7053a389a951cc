"""What a memo asks of THORChain or Maya, and what their vaults write."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hacktrace.bitcoin.addresses import is_address, script_of
from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.scripts import ScriptKind
from hacktrace.bitcoin.swaps.assets import EXCHANGES, Exchange, is_payee
from hacktrace.bitcoin.swaps.memo import Memo, memo_in
from hacktrace.bitcoin.swaps.model import MAYA, THORCHAIN, UNKNOWN, Swap, VaultMemo
from hacktrace.bitcoin.swaps.outputs import vault_output
from hacktrace.bitcoin.transaction import Output

_ACTIONS = {
    **dict.fromkeys(("=", "s", "swap"), "swap"),
    "=<": "limit swap",
    **dict.fromkeys(("$+", "loan+"), "loan"),
    **dict.fromkeys(("$-", "loan-"), "loan repayment"),
    **dict.fromkeys(("+", "add"), "liquidity deposit"),
    "trade+": "trade deposit",
    "secure+": "secured deposit",
    "r": "reference",
}
"""The first words of the memos that hand the coins over for something else."""
_ON_MAYA = {"swap", "liquidity deposit", "trade deposit"}
_ACCOUNT_ASSETS = {"trade deposit": "BTC~BTC", "secured deposit": "BTC-BTC"}
# The nodes ignore a transaction with more.
_MAX_OUTPUTS, _MAX_PAYMENTS = 12, 10

_TXID = re.compile(r"(?:0[xX])?([0-9a-fA-F]{64})(?:-\d+)?|\w{86,88}")


class _Reading(NamedTuple):
    protocol: str
    asset: str
    destination: str
    refund_address: str = ""


def thorchain_swap(
    outputs: Sequence[Output], senders: Collection[bytes], protocol: str | None, network: Network
) -> Swap | None:
    if len(outputs) > _MAX_OUTPUTS or sum(each.value > 0 for each in outputs) > _MAX_PAYMENTS:
        return None
    memo = memo_in(outputs)
    readings = _readings(memo, protocol) if memo else []
    if not memo or not readings:
        return None
    first, *others = readings
    refund = first.refund_address if _is_bitcoin_address(first.refund_address, network) else None
    own = {*senders, script_of(refund)} if refund else senders
    vout = vault_output(outputs, own, ScriptKind.P2WPKH, memo.data_outputs)
    if vout is None:
        return None
    other = (others[0].protocol, others[0].asset) if others else None
    return Swap(
        first.protocol, first.asset, first.destination or None, vout, memo.text, refund, other
    )


def vault_memo_in(outputs: Sequence[Output]) -> VaultMemo | None:
    """The memo with which a THORChain or Maya vault pays out, refunds or moves its own coins."""
    memo = memo_in(outputs)
    if memo is None:
        return None
    match [memo.fields[0].lower(), *memo.fields[1:]]:
        case ["out" | "refund" as word, written] if found := _TXID.fullmatch(written):
            # A payment that answers no transaction names a txid of zeros.
            inbound = found[1].lower() if found[1] and found[1].strip("0") else None
            return VaultMemo("out" if word == "out" else "refund", inbound)
        case ["ragnarok", height] if height.isdigit():
            return VaultMemo("out", None)
        case ["migrate" | "yggdrasil+" | "yggdrasil-", height] if height.isdigit():
            return VaultMemo("internal", None)
        case ["consolidate"]:
            return VaultMemo("internal", None)
    return None


def action_of(memo: str) -> str | None:
    """What kind of request a memo is, such as "swap", "loan" or "liquidity deposit"."""
    return _ACTIONS.get(memo.partition(":")[0].lower())


def _readings(memo: Memo, protocol: str | None) -> list[_Reading]:
    _, first, second, *_ = [*memo.fields, "", ""]
    action = action_of(memo.text)
    if action is None:
        return []
    settled = protocol in (THORCHAIN, MAYA)
    readings = []
    for exchange in EXCHANGES:
        if (settled and exchange.name != protocol) or (
            exchange.name == MAYA and action not in _ON_MAYA
        ):
            continue
        reading = _read(exchange, action, first, second)
        # Knowing the vault outweighs our list of each network's chains, which will age.
        if reading and (settled or reading.asset == UNKNOWN or not exchange.lacks(reading.asset)):
            readings.append(reading)
    return readings


def _read(exchange: Exchange, action: str, first: str, second: str) -> _Reading | None:
    if action == "reference":
        return _Reading(exchange.name, UNKNOWN, UNKNOWN) if first.isdigit() else None
    if action in _ACCOUNT_ASSETS:
        if not is_payee(first, exchange.own_chain):
            return None
        return _Reading(exchange.name, _ACCOUNT_ASSETS[action], first)
    asset = exchange.asset(first)
    if asset is None:
        return None
    if action == "liquidity deposit":
        # Bitcoin can join only its own pool. The address is the account that shares the position.
        if asset not in ("BTC.BTC", "BTC/BTC") or (
            second and not is_payee(second, exchange.own_chain)
        ):
            return None
        return _Reading(exchange.name, asset, second)
    destination, _, refund_address = second.partition("/")
    if not exchange.can_pay(asset, destination):
        return None
    return _Reading(exchange.name, asset, destination, refund_address)


def _is_bitcoin_address(text: str, network: Network) -> bool:
    return text.isalnum() and is_address(text, network)
