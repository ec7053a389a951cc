"""Peg-ins to RSK (Rootstock) that name their destination, as RSKIP-170 defines them."""

from collections.abc import Collection, Sequence

from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.scripts import ScriptKind, p2pkh_script, p2sh_script
from hacktrace.bitcoin.swaps.model import RSK, Swap
from hacktrace.bitcoin.swaps.outputs import first_push, vault_output
from hacktrace.bitcoin.transaction import Output

_PREFIX, _VERSION = b"RSKT", b"\x01"
_REFUND_SCRIPTS = {1: p2pkh_script, 2: p2sh_script}


def rsk_swap(
    outputs: Sequence[Output], senders: Collection[bytes], network: Network
) -> Swap | None:
    pushes = (first_push(output.script) for output in outputs)
    payloads = [data for data in pushes if data and data.startswith(_PREFIX)]
    # The bridge refuses a transaction with two.
    if len(payloads) != 1:
        return None
    payload = payloads[0]
    version, account, refund = payload[4:5], payload[5:25], payload[25:]
    if version != _VERSION or len(account) != 20:
        return None
    refund_address = None
    if refund:
        if len(refund) != 21 or refund[0] not in _REFUND_SCRIPTS:
            return None
        script = _REFUND_SCRIPTS[refund[0]](refund[1:])
        refund_address, senders = address_of(script, network), {*senders, script}
    vout = vault_output(outputs, senders, ScriptKind.P2SH)
    if vout is None:
        return None
    return Swap(RSK, "RSK.RBTC", f"0x{account.hex()}", vout, payload.hex(), refund_address)
