"""What the protocols have in common: data in an OP_RETURN, and an output that pays a vault."""

from collections.abc import Collection, Sequence

from hacktrace.bitcoin.scripts import OP_RETURN, ScriptKind, is_unspendable, script_kind
from hacktrace.bitcoin.transaction import Output

_OP_PUSHDATA1 = 0x4C
_LENGTH_BYTES = {_OP_PUSHDATA1: 1, 0x4D: 2, 0x4E: 4}


def first_push(script: bytes) -> bytes | None:
    """The data that directly follows OP_RETURN; None if there is none or it is cut short."""
    if len(script) < 2 or script[0] != OP_RETURN:
        return None
    start, size = 2, script[1]
    if size >= _OP_PUSHDATA1:
        if size not in _LENGTH_BYTES:
            return None
        start += _LENGTH_BYTES[size]
        size = int.from_bytes(script[2:start], "little")
    return script[start : start + size] if start + size <= len(script) else None


def only_push(script: bytes) -> bytes | None:
    """The data of an OP_RETURN that holds one short push and nothing more."""
    data = first_push(script)
    if not data:
        return None
    return data if len(script) - len(data) == (3 if script[1] == _OP_PUSHDATA1 else 2) else None


def vault_output(
    outputs: Sequence[Output],
    senders: Collection[bytes],
    usual: ScriptKind,
    excluded: Collection[int] = (),
) -> int | None:
    """The first payment to someone else, preferring the vaults' kind of script, and then a round
    amount, which change seldom is."""
    payments = [
        vout
        for vout, output in enumerate(outputs)
        if output.value > 0
        and vout not in excluded
        and output.script not in senders
        and not is_unspendable(output.script)
    ]

    def oddity(vout: int) -> tuple[bool, bool]:
        return script_kind(outputs[vout].script) is not usual, outputs[vout].value % 100_000 > 0

    return min(payments, key=oddity, default=None)
