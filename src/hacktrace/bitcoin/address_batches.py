"""Addresses by the million: the results of `addresses`, computed a column at a time."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
from embit import base58, bech32
from numpy.typing import NDArray

from hacktrace.bitcoin.addresses import owner_name, script_of
from hacktrace.bitcoin.columns import Numbers, Scripts, offsets
from hacktrace.bitcoin.networks import MAINNET, Network
from hacktrace.bitcoin.scripts import p2pkh_script, p2sh_script
from hacktrace.errors import InputError

Rows = NDArray[np.uint8]

_BATCH = 32_768
_LONGEST = 64
_P2PKH = np.frombuffer(p2pkh_script(bytes(20)), np.uint8)
_P2SH = np.frombuffer(p2sh_script(bytes(20)) + bytes(2), np.uint8)
_BASE58 = np.frombuffer(base58.B58_DIGITS.encode(), np.uint8)
_BECH32 = np.frombuffer(bech32.CHARSET.encode(), np.uint8)
# The checksum is linear, so this is what each five bits shifted out at the top feed back.
_FEEDBACK = np.array(
    [bech32.bech32_polymod([top, *[0] * 6]) ^ bech32.bech32_polymod([0] * 7) for top in range(32)],
    np.uint32,
)


def owner_names(scripts: Sequence[bytes], network: Network) -> list[str]:
    """`addresses.owner_name` of every script."""
    names: list[str] = []
    for start in range(0, len(scripts), _BATCH):
        batch = Scripts.of(scripts[start : start + _BATCH])
        names += [name.decode() for name in owner_letters(batch, network).tolist()]
    return names


def scripts_of(addresses: Sequence[str], network: Network | None = None) -> list[bytes | None]:
    """`addresses.script_of` of every address, with None where that raises."""
    # Unchecked decoding is quick, and a guess that encodes to the same text is right.
    likely = network or MAINNET
    text = "".join(addresses).encode("ascii", "replace")
    found = guess_scripts(text, np.fromiter(map(len, addresses), np.int64, len(addresses)), likely)
    guesses = replace(found, lengths=np.maximum(found.lengths, 0)).pick(np.arange(len(found)))
    return [
        guess if address == name else _script_or_none(address, network)
        for address, guess, name in zip(
            addresses, guesses, owner_names(guesses, likely), strict=True
        )
    ]


def guess_scripts(text: bytes, sizes: Numbers, network: Network) -> Scripts:
    """The scripts of addresses that lie end to end in `text`, without a look at their checksums.

    They are unknown for all but P2PKH, P2SH and witness programs of 20 or 32 bytes.
    """
    head = np.frombuffer(f"{network.bech32_prefix}1".encode(), np.uint8)
    letters, starts = np.frombuffer(text + bytes(_LONGEST), np.uint8), offsets(sizes)[:-1]
    windows = np.lib.stride_tricks.sliding_window_view(letters, _LONGEST)
    scripts, lengths = np.zeros((len(sizes), 34), np.uint8), np.full(len(sizes), -1, np.int64)
    for size in [*range(25, 36), len(head) + 39, len(head) + 59]:
        group = np.flatnonzero(sizes == size)
        for start in range(0, len(group), _BATCH):
            at = group[start : start + _BATCH]
            rows = windows[starts[at], :size]
            witness = (rows[:, : len(head)] == head).all(1)
            if size > 35:
                found = _read_bech32(rows[:, len(head) :])
                lengths[at[witness]] = found.shape[1]
            else:
                found = _read_base58(rows, network)
                lengths[at[~witness]] = np.where(found[~witness, 0] == _P2SH[0], 23, 25)
            scripts[at, : found.shape[1]] = found
    return Scripts(scripts.ravel(), 34 * np.arange(len(sizes)), lengths)


def _script_or_none(address: str, network: Network | None) -> bytes | None:
    try:
        return script_of(address, network)
    except InputError:
        return None


def owner_letters(scripts: Scripts, network: Network) -> NDArray[Any]:
    """The names of the scripts' owners, as an array of bytes."""
    flat, starts, sizes = scripts.data, scripts.starts, scripts.lengths
    names = np.zeros(len(scripts), f"S{_LONGEST}")

    def matching(head: str, size: int, tail: str) -> tuple[NDArray[np.intp], Rows]:
        before, after = list(bytes.fromhex(head)), list(bytes.fromhex(tail))
        width, end = len(before) + size + len(after), len(before) + size
        at = np.flatnonzero(sizes == width)
        rows = flat[starts[at, None] + np.arange(width)]
        fits = (rows[:, : len(before)] == before).all(1) & (rows[:, end:] == after).all(1)
        return at[fits], rows[fits, len(before) : end]

    for head, tail, version in (
        ("76a914", "88ac", network.p2pkh_version),
        ("a914", "87", network.p2sh_version),
    ):
        at, hashes = matching(head, 20, tail)
        if len(at):
            names[at] = _base58_check(version, hashes)
    for head, size, version in (("0014", 20, 0), ("0020", 32, 0), ("5120", 32, 1)):
        at, programs = matching(head, size, "")
        if len(at):
            names[at] = _bech32(network.bech32_prefix, version, programs)
    odd = np.flatnonzero(names == b"")
    others = [owner_name(script, network).encode() for script in scripts.pick(odd)]
    names = names.astype(object) if any(len(name) > _LONGEST for name in others) else names
    names[odd] = others
    return names


def _base58_check(version: int, hashes: Rows) -> NDArray[np.bytes_]:
    rows = np.zeros((len(hashes), 28), np.uint8)
    rows[:, 3], rows[:, 4:24] = version, hashes
    payloads = rows[:, 3:24].tobytes()
    checks = b"".join(
        [
            sha256(sha256(payloads[at : at + 21]).digest()).digest()
            for at in range(0, len(payloads), 21)
        ]
    )
    rows[:, 24:] = np.frombuffer(checks, np.uint8).reshape(-1, 32)[:, :4]
    limbs = np.ascontiguousarray(rows.view(">u4").T, np.uint64)
    digits = np.empty((35, len(rows)), np.uint8)
    for end in range(35, 0, -5):  # long division by 58^5 gives five digits a round
        rest = np.zeros(len(rows), np.uint64)
        for limb in limbs:
            rest = (rest << np.uint64(32)) | limb
            limb[:] = rest // np.uint64(58**5)
            rest -= limb * np.uint64(58**5)
        for place in range(end - 1, end - 6, -1):
            digits[place], rest = rest % np.uint64(58), rest // np.uint64(58)
    # One leading "1" stays for each leading zero byte.
    padding = (digits != 0).argmax(0) - (rows[:, 3:] != 0).argmax(1)
    return np.strings.slice(_as_bytes(_BASE58[digits.T]), padding, 35)


def _bech32(prefix: str, version: int, programs: Rows) -> NDArray[np.bytes_]:
    count = -(-8 * programs.shape[1] // 5)
    padded = np.zeros((programs.shape[1] + 1, len(programs)), np.uint16)
    padded[:-1] = programs.T
    values = np.zeros((1 + count + 6, len(programs)), np.uint8)
    values[0] = version
    for place in range(count):
        byte, bit = divmod(5 * place, 8)
        values[1 + place] = ((padded[byte] << 8 | padded[byte + 1]) >> (11 - bit)) & 31
    check = np.full(len(programs), bech32.bech32_polymod(bech32.bech32_hrp_expand(prefix)), "u4")
    for value in values:
        check = ((check & 0x1FFFFFF) << 5) ^ value ^ _FEEDBACK[check >> 25]
    check ^= bech32.BECH32M_CONST if version else bech32.BECH32_CONST
    for place in range(6):
        values[-1 - place] = (check >> 5 * place) & 31
    return np.strings.add(f"{prefix}1".encode(), _as_bytes(_BECH32[values.T]))


def _as_bytes(letters: Rows) -> NDArray[np.bytes_]:
    return np.ascontiguousarray(letters).view(f"S{letters.shape[1]}")[:, 0]


def _read_bech32(text: Rows) -> Rows:
    values = _digits(text, _BECH32)
    size = 5 * (values.shape[1] - 7) // 8
    first, shift = np.divmod(8 * np.arange(size), 5)  # a byte lies within three values
    wide = values.astype(np.uint16)
    program = (wide[:, first + 1] << 10 | wide[:, first + 2] << 5 | wide[:, first + 3]) >> (
        7 - shift
    ).astype(np.uint16)
    scripts = np.full((len(text), size + 2), size, np.uint8)
    scripts[:, 0] = np.where(values[:, 0], 0x50 + values[:, 0], 0)
    scripts[:, 2:] = program
    return scripts


def _read_base58(text: Rows, network: Network) -> Rows:
    digits = np.zeros((35, len(text)), np.uint64)
    digits[35 - text.shape[1] :] = _digits(text, _BASE58).T
    limbs = np.zeros((7, len(text)), np.uint64)
    for five in digits.reshape(7, 5, -1):
        carry = 58 ** np.arange(4, -1, -1, dtype=np.uint64) @ five
        for limb in limbs[::-1]:
            carry += limb * np.uint64(58**5)
            limb[:] = carry & np.uint64(0xFFFFFFFF)
            carry >>= np.uint64(32)
    payloads = np.ascontiguousarray(limbs.T, ">u4").view(np.uint8)
    by_script = payloads[:, 3] == network.p2sh_version
    scripts = np.where(by_script[:, None], _P2SH, _P2PKH)
    scripts[by_script, 2:22] = payloads[by_script, 4:24]
    scripts[~by_script, 3:23] = payloads[~by_script, 4:24]
    return scripts


def _digits(text: Rows, alphabet: Rows) -> Rows:
    table = np.zeros(256, np.uint8)
    table[alphabet] = np.arange(len(alphabet))
    return table.take(text)
