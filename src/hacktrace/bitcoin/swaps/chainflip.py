"""Chainflip's vault swaps. The payload has no magic prefix, so every part of it must fit."""

import hashlib
from collections.abc import Callable, Collection, Sequence

from embit import base58

from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.scripts import ScriptKind, script_kind
from hacktrace.bitcoin.swaps.model import CHAINFLIP, Swap
from hacktrace.bitcoin.swaps.outputs import only_push
from hacktrace.bitcoin.transaction import Output

_ASSETS = {
    1: "ETH.ETH",
    2: "ETH.FLIP",
    3: "ETH.USDC",
    4: "DOT.DOT",
    6: "ARB.ETH",
    7: "ARB.USDC",
    8: "ETH.USDT",
    9: "SOL.SOL",
    10: "SOL.USDC",
    11: "ASSETHUB.DOT",
    12: "ASSETHUB.USDT",
    13: "ASSETHUB.USDC",
    14: "ETH.WBTC",
    15: "ARB.USDT",
    16: "SOL.USDT",
    17: "TRON.TRX",
    18: "TRON.USDT",
    19: "BSC.BNB",
    20: "BSC.USDT",
    21: "ETH.CBBTC",
}
_PARAMETER_BYTES = {0: 24, 1: 25}
"""By version: retries, minimum, slippage (from version 1), chunks, interval and two fees."""
_AFFILIATE_BYTES = {0: 0, 4: 2, 8: 4}
"""By the byte that counts them, which SCALE writes as four times the number."""


def chainflip_swap(
    outputs: Sequence[Output], senders: Collection[bytes], network: Network
) -> Swap | None:
    if len(outputs) < 3:
        return None
    deposit, data, change = outputs[:3]
    payload = only_push(data.script)
    if not payload or len(payload) < 2 or data.value or deposit.value <= 0:
        return None
    if script_kind(deposit.script) is not ScriptKind.P2TR or deposit.script in senders:
        return None
    version, asset = payload[0], _ASSETS.get(payload[1])
    if version not in _PARAMETER_BYTES or asset is None:
        return None
    size, spell = _ADDRESSES[asset.partition(".")[0]]
    affiliates = payload[2 + size + _PARAMETER_BYTES[version] :]
    if not affiliates or _AFFILIATE_BYTES.get(affiliates[0]) != len(affiliates) - 1:
        return None
    refund_address = address_of(change.script, network)
    if refund_address is None:
        return None
    return Swap(CHAINFLIP, asset, spell(payload[2 : 2 + size]), 0, payload.hex(), refund_address)


def _evm(account: bytes) -> str:
    return f"0x{account.hex()}"


def _tron(account: bytes) -> str:
    return str(base58.encode_check(b"\x41" + account))


def _solana(key: bytes) -> str:
    return str(base58.encode(key))


def _polkadot(key: bytes) -> str:
    """SS58, with Polkadot's prefix of zero."""
    body = b"\0" + key
    return str(base58.encode(body + hashlib.blake2b(b"SS58PRE" + body).digest()[:2]))


_ADDRESSES: dict[str, tuple[int, Callable[[bytes], str]]] = {
    "ETH": (20, _evm),
    "ARB": (20, _evm),
    "BSC": (20, _evm),
    "TRON": (20, _tron),
    "SOL": (32, _solana),
    "DOT": (32, _polkadot),
    "ASSETHUB": (32, _polkadot),
}
