"""What the signed parts of transactions show: who signed alone, the wallet's habits, and the key
or script behind each input.

These functions run both as they are and compiled, so they keep to integers, loops and indexing.
"""

from typing import Any, NamedTuple

# An input's byte: how it was unlocked, and whether it signed only for itself.
OTHER, P2PKH, P2SH, P2SH_P2WPKH, P2SH_P2WSH, P2WPKH, P2WSH, P2TR = range(8)
KIND = 7
ALONE = 8

# A transaction's fingerprint is 0 if its source left the signed parts out. Else it has the flag
# KNOWN, and a code at each of these shifts.
KNOWN, FORCE_CLOSE = 1, 2
VERSION, LOCK_TIME, SEQUENCE, INPUT_ORDER, OUTPUT_ORDER = 2, 4, 6, 9, 11
SINGLE, SORTED, UNSORTED = range(3)
OTHER_SEQUENCE, MIXED_SEQUENCES = 3, 4

_SINGLE_ANYONECANPAY = 0x83
_FIRST_LOCK_DATE = 500_000_000
_PUSHDATA1, _PUSHDATA4, _OP_16, _ENDIF, _DUP = 0x4C, 0x4E, 0x60, 0x68, 0x76
_CHECKSIG, _CHECKMULTISIGVERIFY, _CHECKSIGADD = 0xAC, 0xAF, 0xBA
_ANNEX, _TAPSCRIPT = 0x50, 0xC0


class Signed(NamedTuple):
    """Input scripts and witness items are spans of `data`."""

    versions: Any
    lock_times: Any
    sequences: Any
    data: Any
    script_starts: Any
    script_ends: Any
    first_item: Any
    """For each input, and one more."""
    item_starts: Any
    item_ends: Any


class Bodies(NamedTuple):
    """The rest of the same transactions."""

    input_counts: Any
    output_counts: Any
    spent_txids: Any
    """32 bytes an input, in stored order."""
    spent_vouts: Any
    values: Any
    script_bytes: Any
    script_starts: Any
    """For each output, and one more."""


class Findings(NamedTuple):
    fingerprints: Any
    signing: Any
    """A byte for each input."""
    shown_starts: Any
    """The span of `data` that the spent output holds a hash of. It is empty if there is none."""
    shown_ends: Any


def read_signed(signed: Signed, bodies: Bodies, found: Findings) -> None:
    first_input = first_output = 0
    for transaction in range(len(bodies.input_counts)):
        end_input = first_input + bodies.input_counts[transaction]
        end_output = first_output + bodies.output_counts[transaction]
        sequence = 0
        for at in range(first_input, end_input):
            found.signing[at], found.shown_starts[at], found.shown_ends[at] = read_input(signed, at)
            own = min(0xFFFFFFFF - signed.sequences[at], OTHER_SEQUENCE)
            sequence = own if at == first_input or own == sequence else MIXED_SEQUENCES
        version, lock_time = signed.versions[transaction], signed.lock_times[transaction]
        # BOLT 3 hides a commitment's number in the low bytes of these two.
        closes = end_input - first_input == 1 and version >= 2 and lock_time >> 24 == 0x20
        closes = closes and signed.sequences[first_input] >> 24 == 0x80
        found.fingerprints[transaction] = (
            KNOWN
            | (FORCE_CLOSE if closes else 0)
            | (version if version < 4 else 0) << VERSION
            | (0 if lock_time == 0 else 1 if lock_time < _FIRST_LOCK_DATE else 2) << LOCK_TIME
            | sequence << SEQUENCE
            | order_of_inputs(bodies, first_input, end_input) << INPUT_ORDER
            | order_of_outputs(bodies, first_output, end_output) << OUTPUT_ORDER
        )
        first_input, first_output = end_input, end_output


def read_input(signed: Signed, at: int) -> tuple[int, int, int]:
    """Its byte, and the span that it shows."""
    data, place, script_end = signed.data, signed.script_starts[at], signed.script_ends[at]
    # In a script and in a witness alike, signatures come first, and the key or script last.
    pushes = alone = start = end = 0
    after_signature = False
    while place < script_end:
        after_signature = is_signature(data, start, end)
        start, end = operand(data, place, script_end)
        if data[place] > _OP_16 or end > script_end:
            return OTHER | alone, 0, 0
        alone |= signs_alone(data, start, end)
        place, pushes = end, pushes + 1
    first, count = signed.first_item[at], signed.first_item[at + 1] - signed.first_item[at]
    if count == 0:
        if pushes == 2 and after_signature and is_key(data, start, end):
            return P2PKH | alone, start, end
        if not is_signature(data, start, end) and asks_for_signature(data, start, end):
            return P2SH | alone, start, end
        return OTHER | alone, 0, 0
    taproot = read_taproot(signed, first, count)
    if taproot and not pushes:
        return taproot, 0, 0
    for item in range(first, first + count - 1):
        alone |= signs_alone(data, signed.item_starts[item], signed.item_ends[item])
    if pushes:
        size = end - start
        if pushes == 1 and size in (22, 34) and data[start] == 0 and data[start + 1] == size - 2:
            return (P2SH_P2WPKH if size == 22 else P2SH_P2WSH) | alone, start, end
        return OTHER | alone, 0, 0
    start, end = signed.item_starts[first + count - 1], signed.item_ends[first + count - 1]
    after_signature = is_signature(data, signed.item_starts[first], signed.item_ends[first])
    if count == 2 and after_signature and is_key(data, start, end):
        return P2WPKH | alone, start, end
    if asks_for_signature(data, start, end):
        # In a Lightning HTLC the peer signs alone, but the spender then signs for everything.
        is_htlc = count == 5 and data[start] == _DUP and data[end - 1] == _ENDIF
        return P2WSH | (0 if is_htlc else alone), start, end
    return OTHER | alone, 0, 0


def read_taproot(signed: Signed, first: int, count: int) -> int:
    """The input's byte, or 0 unless this witness has the shape of BIP 341."""
    data, starts, ends, last = signed.data, signed.item_starts, signed.item_ends, first + count - 1
    if count > 1 and ends[last] > starts[last] and data[starts[last]] == _ANNEX:
        last -= 1
    size, alone = ends[last] - starts[last], 0
    by_key = last == first and size in (64, 65)
    by_script = last > first and size > 32 and size % 32 == 1
    if not (by_key or (by_script and data[starts[last]] & 0xFE == _TAPSCRIPT)):
        return 0
    for item in range(first, first + 1 if by_key else last - 1):
        if ends[item] - starts[item] == 65 and data[ends[item] - 1] == _SINGLE_ANYONECANPAY:
            alone = ALONE
    return P2TR | alone


def operand(data: Any, place: int, end: int) -> tuple[int, int]:
    """The span that the opcode at this place pushes. It passes `end` if the script is cut short."""
    opcode, start = data[place] + 0, place + 1
    if opcode < _PUSHDATA1:
        return start, start + opcode
    if opcode > _PUSHDATA4:
        return start, start
    width, size = 1 << opcode - _PUSHDATA1, 0
    for digit in range(min(width, end - start)):
        size += data[start + digit] << 8 * digit
    return start + width, start + width + size


def is_signature(data: Any, start: int, end: int) -> bool:
    """ECDSA in DER, and then the byte that says what it signs."""
    size = end - start
    return bool(9 <= size <= 75 and data[start] == 0x30 and data[start + 1] == size - 3)


def signs_alone(data: Any, start: int, end: int) -> int:
    return ALONE if is_signature(data, start, end) and data[end - 1] == _SINGLE_ANYONECANPAY else 0


def is_key(data: Any, start: int, end: int) -> bool:
    size = end - start
    return (size == 33 and data[start] in (2, 3)) or (size == 65 and data[start] in (4, 6, 7))


def asks_for_signature(data: Any, start: int, end: int) -> bool:
    """Whether these bytes are a whole script that checks one. Other data must not pass for it."""
    place, checks = start, False
    while place < end and data[place] < _CHECKSIGADD:
        checks = checks or _CHECKSIG <= data[place] <= _CHECKMULTISIGVERIFY
        _, place = operand(data, place, end)
    return checks and place == end and end - start > 22


def order_of_inputs(bodies: Bodies, first: int, end: int) -> int:
    """BIP 69 sorts them by the txid as explorers show it, and then by vout."""
    txids, vouts = bodies.spent_txids, bodies.spent_vouts
    for at in range(first + 1, end):
        place = 32 * at + 31
        while place > 32 * at and txids[place] == txids[place - 32]:
            place -= 1
        if (txids[place], vouts[at]) < (txids[place - 32], vouts[at - 1]):
            return UNSORTED
    return SORTED if end - first > 1 else SINGLE


def order_of_outputs(bodies: Bodies, first: int, end: int) -> int:
    """BIP 69 sorts them by value, and then by script."""
    data, starts, values = bodies.script_bytes, bodies.script_starts, bodies.values
    for at in range(first + 1, end):
        if values[at] < values[at - 1]:
            return UNSORTED
        if values[at] == values[at - 1]:
            left, right = starts[at - 1], starts[at]
            while left < starts[at] and right < starts[at + 1] and data[left] == data[right]:
                left, right = left + 1, right + 1
            if left < starts[at] and (right == starts[at + 1] or data[right] < data[left]):
                return UNSORTED
    return SORTED if end - first > 1 else SINGLE
