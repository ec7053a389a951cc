"""From an address to its script and back, one at a time."""

import re

from embit import base58, bech32

from hacktrace.bitcoin.networks import NETWORKS, Network
from hacktrace.bitcoin.scripts import (
    ScriptKind,
    owner_script,
    p2pkh_script,
    p2sh_script,
    script_kind,
    witness_script,
    witness_version,
)
from hacktrace.errors import InputError

MAX_ADDRESS_CHARACTERS = 90
WITNESS_KINDS = frozenset(
    {
        ScriptKind.P2WPKH,
        ScriptKind.P2WSH,
        ScriptKind.P2TR,
        ScriptKind.P2A,
        ScriptKind.FUTURE_WITNESS,
    }
)
NO_ADDRESS = "script:"
"""An owner without an address is named by this and its script in hex."""

_BECH32_START = re.compile(r"(bc|tb|bcrt)1", re.IGNORECASE)
_PRIVATE_KEY = re.compile(r"[59KLc][1-9A-HJ-NP-Za-km-z]{50,51}|[xyztuv]prv\w{100,}")


def address_of(script: bytes, network: Network) -> str | None:
    """The owner's address, which for P2PK is the P2PKH address of the key; None if it has none."""
    script = owner_script(script)
    kind = script_kind(script)
    if kind is ScriptKind.P2PKH:
        return str(base58.encode_check(bytes([network.p2pkh_version]) + script[3:23]))
    if kind is ScriptKind.P2SH:
        return str(base58.encode_check(bytes([network.p2sh_version]) + script[2:22]))
    if kind in WITNESS_KINDS:
        return str(bech32.encode(network.bech32_prefix, witness_version(script), script[2:]))
    return None


def owner_name(script: bytes, network: Network) -> str:
    """The owner's address, or `script:` and the script in hex. `script_of` reads both."""
    return address_of(script, network) or NO_ADDRESS + script.hex()


def script_of(address: str, network: Network | None = None) -> bytes:
    """The script that an address stands for, on this network or, without one, on any.

    Raises `InputError` with what is wrong with it.
    """
    text = address.strip()
    if _PRIVATE_KEY.fullmatch(text):
        raise InputError("That looks like a private key, not an address. It is not shown here.")
    try:
        script, networks = _decode(text)
    except ValueError as error:
        shown = text if len(text) <= 2 * MAX_ADDRESS_CHARACTERS else f"{text[:20]}…"
        raise InputError(f"{shown!r} is not a Bitcoin address: {error}.") from None
    if network is not None and network not in networks:
        other = str(networks[0]) if len(networks) == 1 else "a test network"
        raise InputError(f"{text} is an address of {other}, but the data is from {network}.")
    return script


def is_address(text: str, network: Network | None = None) -> bool:
    try:
        script_of(text, network)
    except InputError:
        return False
    return True


def _decode(text: str) -> tuple[bytes, list[Network]]:
    if text.startswith(NO_ADDRESS):
        if not re.fullmatch(r"([0-9a-fA-F]{2})*", text.removeprefix(NO_ADDRESS)):
            raise ValueError("the script is not hexadecimal")
        return owner_script(bytes.fromhex(text.removeprefix(NO_ADDRESS))), list(NETWORKS)
    if not text:
        raise ValueError("it is empty")
    if "…" in text or ".." in text:
        raise ValueError("it is shortened, and the whole address is needed")
    if re.fullmatch(r"0[xX][0-9a-fA-F]{40}", text):
        raise ValueError("it has the form of an Ethereum address")
    if len(text) > MAX_ADDRESS_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_ADDRESS_CHARACTERS} characters")
    start = _BECH32_START.match(text)
    return _decode_bech32(text, start[1].lower()) if start else _decode_base58(text)


def _decode_bech32(text: str, prefix: str) -> tuple[bytes, list[Network]]:
    _require_alphabet(text, bech32.CHARSET + bech32.CHARSET.upper(), len(prefix) + 1)
    if text not in (text.lower(), text.upper()):
        raise ValueError("it mixes upper and lower case")
    version, program = bech32.decode(prefix, text)
    if version is None:
        if bech32.bech32_decode(text)[0] is None:
            raise ValueError("its checksum fails, so a character is wrong, missing or extra")
        raise ValueError("its length or kind of checksum does not suit its witness version")
    networks = [network for network in NETWORKS if network.bech32_prefix == prefix]
    return witness_script(version, bytes(program)), networks


def _decode_base58(text: str) -> tuple[bytes, list[Network]]:
    _require_alphabet(text, base58.B58_DIGITS, 0)
    try:
        payload = base58.decode_check(text)
    except ValueError:
        if text in (text.lower(), text.upper()) and len(text) > 25:
            raise ValueError("its checksum fails, and its letters have lost their case") from None
        raise ValueError("its checksum fails, so a character is wrong, missing or extra") from None
    if len(payload) == 21:
        if networks := [network for network in NETWORKS if network.p2pkh_version == payload[0]]:
            return p2pkh_script(payload[1:]), networks
        if networks := [network for network in NETWORKS if network.p2sh_version == payload[0]]:
            return p2sh_script(payload[1:]), networks
    raise ValueError("it is well formed, but belongs to another currency or is a key")


def _require_alphabet(text: str, alphabet: str, start: int) -> None:
    for at, character in enumerate(text[start:], start + 1):
        if character not in alphabet:
            raise ValueError(f"character {at}, {character!r}, cannot occur in one")
