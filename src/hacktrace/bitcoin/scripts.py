"""What kind an output script is, and who owns it."""

from enum import StrEnum

from embit import hashes

OP_RETURN = 0x6A
MAX_SCRIPT_BYTES = 10_000
P2A_SCRIPT = bytes.fromhex("51024e73")
"""Pay-to-anchor: anyone can spend it and all its users share it, so it has no owner."""

_OP_0, _OP_1, _OP_16 = 0x00, 0x51, 0x60
_OP_CHECKSIG, _OP_CHECKMULTISIG = 0xAC, 0xAE
_KEY_BYTES = {2: 33, 3: 33, 4: 65, 6: 65, 7: 65}


class ScriptKind(StrEnum):
    P2PK = "p2pk"
    P2PKH = "p2pkh"
    P2SH = "p2sh"
    P2WPKH = "p2wpkh"
    P2WSH = "p2wsh"
    P2TR = "p2tr"
    P2A = "p2a"
    FUTURE_WITNESS = "future_witness"
    MULTISIG = "multisig"
    OP_RETURN = "op_return"
    NONSTANDARD = "nonstandard"


def script_kind(script: bytes) -> ScriptKind:
    """Bitcoin Core's kinds, except that every script that starts with OP_RETURN is one."""
    size = len(script)
    if size == 25 and script[:3] == b"\x76\xa9\x14" and script[23:] == b"\x88\xac":
        return ScriptKind.P2PKH
    if size == 23 and script[:2] == b"\xa9\x14" and script[22] == 0x87:
        return ScriptKind.P2SH
    if 4 <= size <= 42 and script[1] == size - 2:
        if script[0] == _OP_0 and size in (22, 34):
            return ScriptKind.P2WPKH if size == 22 else ScriptKind.P2WSH
        if script[0] == _OP_1 and size == 34:
            return ScriptKind.P2TR
        if _OP_1 <= script[0] <= _OP_16:
            return ScriptKind.P2A if script == P2A_SCRIPT else ScriptKind.FUTURE_WITNESS
    if size and script[0] == OP_RETURN:
        return ScriptKind.OP_RETURN
    if _is_p2pk(script):
        return ScriptKind.P2PK
    return ScriptKind.MULTISIG if _is_multisig(script) else ScriptKind.NONSTANDARD


def owner_script(script: bytes) -> bytes:
    """The script that stands for its owner: P2PK becomes the P2PKH of the same key."""
    return p2pkh_script(hash160(script[1:-1])) if _is_p2pk(script) else script


def is_unspendable(script: bytes) -> bool:
    """Such an output can still carry value, which is then burnt."""
    return script[:1] == b"\x6a" or len(script) > MAX_SCRIPT_BYTES


def p2pkh_script(key_hash: bytes) -> bytes:
    return b"\x76\xa9\x14" + key_hash + b"\x88\xac"


def p2sh_script(script_hash: bytes) -> bytes:
    return b"\xa9\x14" + script_hash + b"\x87"


def witness_script(version: int, program: bytes) -> bytes:
    return bytes([_OP_1 - 1 + version if version else _OP_0, len(program)]) + program


def witness_version(script: bytes) -> int:
    return script[0] and script[0] - _OP_1 + 1


def hash160(data: bytes) -> bytes:
    return bytes(hashes.hash160(data))


def _is_p2pk(script: bytes) -> bool:
    return (
        len(script) in (35, 67)
        and script[0] == len(script) - 2 == _KEY_BYTES.get(script[1])
        and script[-1] == _OP_CHECKSIG
    )


def _is_multisig(script: bytes) -> bool:
    if len(script) < 37 or script[-1] != _OP_CHECKMULTISIG:
        return False
    needed, at = _count_at(script, 0)
    keys = 0
    while at + 1 < len(script) and script[at] == _KEY_BYTES.get(script[at + 1]):
        at += 1 + script[at]
        keys += 1
    stated, at = _count_at(script, at)
    return 1 <= needed <= keys == stated <= 20 and at == len(script) - 1


def _count_at(script: bytes, at: int) -> tuple[int, int]:
    """A number from 1 to 20 and the position after it; 0 if there is none."""
    if at + 1 >= len(script):
        return 0, at
    if _OP_1 <= script[at] <= _OP_16:
        return script[at] - _OP_1 + 1, at + 1
    return (script[at + 1], at + 2) if script[at] == 1 and script[at + 1] > 16 else (0, at)
