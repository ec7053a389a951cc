"""Trying each protocol's decoder on a transaction."""

from collections.abc import Collection, Sequence

from hacktrace.bitcoin.networks import MAINNET, Network
from hacktrace.bitcoin.swaps.chainflip import chainflip_swap
from hacktrace.bitcoin.swaps.model import Swap
from hacktrace.bitcoin.swaps.outputs import first_push
from hacktrace.bitcoin.swaps.rsk import rsk_swap
from hacktrace.bitcoin.swaps.thorchain import thorchain_swap
from hacktrace.bitcoin.transaction import Output


def swap_in(
    outputs: Sequence[Output],
    senders: Collection[bytes] = (),
    *,
    protocol: str | None = None,
    network: Network = MAINNET,
) -> Swap | None:
    """The swap that these outputs ask for, if any. It is a claim until the vault is confirmed.

    `senders` are the known scripts of the inputs: an output that pays one is change.
    `protocol` is "THORChain" or "Maya" if the vault is known to be theirs. The memo is then read
    only as that network reads it, and the answer is None if it means nothing there.
    """
    if not any(first_push(output.script) for output in outputs):
        return None
    return (
        chainflip_swap(outputs, senders, network)
        or rsk_swap(outputs, senders, network)
        or thorchain_swap(outputs, senders, protocol, network)
    )
