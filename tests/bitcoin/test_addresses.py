import json

import pytest
from bitcoin.core import CBlock
from bitcoin.wallet import CBitcoinAddress, CBitcoinAddressError
from hypothesis import given
from hypothesis import strategies as st

from hacktrace import InputError, network_named
from hacktrace.bitcoin.address_batches import owner_names, scripts_of
from hacktrace.bitcoin.addresses import address_of, is_address, owner_name, script_of
from hacktrace.bitcoin.networks import MAINNET, NETWORKS, REGTEST
from hacktrace.bitcoin.scripts import (
    P2A_SCRIPT,
    ScriptKind,
    owner_script,
    p2pkh_script,
    p2sh_script,
    script_kind,
    witness_script,
)

GENESIS_KEY = bytes.fromhex(
    "04678afdb0fe5548271967f1a67130b7105cd6a828e03909a67962e0ea1f61deb649f6bc3f4cef38c4f35504e5"
    "1ec112de5c384df7ba0b8d578a4c702b6bf11d5f"
)
GENESIS_ADDRESS = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"


def sized(size):
    """Hashes, often with the leading zeros that Base58 treats specially."""
    return st.tuples(
        st.sampled_from([0, 0, 1, 3, size]), st.binary(min_size=size, max_size=size)
    ).map(lambda drawn: (bytes(drawn[0]) + drawn[1])[:size])


scripts = st.one_of(
    sized(20).map(p2pkh_script),
    sized(20).map(p2sh_script),
    st.builds(witness_script, st.integers(0, 16), sized(20) | sized(32) | sized(2) | sized(40)),
    sized(32).map(lambda x: b"\x21\x02" + x + b"\xac"),
    st.binary(max_size=70),
)


def test_cores_valid_addresses_decode_and_encode(data):
    vectors = json.loads((data / "vectors/key_io_valid.json").read_text())
    addresses = [vector for vector in vectors if not vector[2]["isPrivkey"]]
    assert len(addresses) > 50
    for address, script, about in addresses:
        network, script = network_named(about["chain"]), bytes.fromhex(script)
        assert script_of(address, network) == script
        assert address_of(script, network) == address
        assert scripts_of([address], network) == [script]
        assert owner_names([script], network) == [address]
        assert is_address(address.swapcase(), network) == about.get("tryCaseFlip", False)


def test_cores_invalid_addresses_are_refused(data):
    invalid = [row[0] for row in json.loads((data / "vectors/key_io_invalid.json").read_text())]
    assert len(invalid) > 50
    assert not any(map(is_address, invalid))
    assert set(scripts_of(invalid)) == {None}


def test_a_private_key_is_refused_and_never_repeated(data):
    vectors = json.loads((data / "vectors/key_io_valid.json").read_text())
    for key in (text for text, _, about in vectors if about["isPrivkey"]):
        with pytest.raises(InputError, match="private key") as refused:
            script_of(key)
        assert key[:10] not in str(refused.value)


@pytest.mark.parametrize("height", [361582, 739990])
def test_kinds_and_addresses_equal_a_nodes(data, height):
    names = {
        "pubkeyhash": "p2pkh",
        "scripthash": "p2sh",
        "witness_v0_keyhash": "p2wpkh",
        "witness_v0_scripthash": "p2wsh",
        "witness_v1_taproot": "p2tr",
        "nulldata": "op_return",
        "pubkey": "p2pk",
    }
    block = json.loads((data / f"rpc/{height}.json").read_text())
    for described in (out["scriptPubKey"] for tx in block["tx"] for out in tx["vout"]):
        script = bytes.fromhex(described["hex"])
        assert script_kind(script) == names.get(described["type"], described["type"])
        if described["type"] != "pubkey":
            assert address_of(script, MAINNET) == described.get("address")


def test_a_real_blocks_addresses_equal_python_bitcoinlibs(data):
    block = CBlock.deserialize((data / "blocks/single/481824.bin").read_bytes())
    paid = [output.scriptPubKey for transaction in block.vtx for output in transaction.vout]
    compared = 0
    for script, name in zip(paid, owner_names([bytes(s) for s in paid], MAINNET), strict=True):
        try:
            expected = str(CBitcoinAddress.from_scriptPubKey(script))
        except CBitcoinAddressError:
            continue
        compared += 1
        assert name == expected or script_kind(bytes(script)) is ScriptKind.P2PK
    assert compared > 4000


def test_p2pk_and_p2pkh_of_one_key_are_one_owner():
    p2pk = b"\x41" + GENESIS_KEY + b"\xac"
    assert script_kind(p2pk) is ScriptKind.P2PK
    assert address_of(p2pk, MAINNET) == GENESIS_ADDRESS
    assert owner_script(p2pk) == script_of(GENESIS_ADDRESS)


def test_rare_kinds():
    key = b"\x41" + GENESIS_KEY
    assert script_kind(b"\x51" + key + key + b"\x52\xae") is ScriptKind.MULTISIG
    assert script_kind(b"\x53" + key + key + b"\x52\xae") is ScriptKind.NONSTANDARD
    assert script_kind(P2A_SCRIPT) is ScriptKind.P2A
    assert address_of(P2A_SCRIPT, MAINNET) == "bc1pfeessrawgf"
    assert script_kind(b"") is ScriptKind.NONSTANDARD


@given(st.lists(scripts, max_size=30), st.sampled_from(NETWORKS))
def test_batches_equal_one_at_a_time_and_round_trip(batch, network):
    names = [owner_name(script, network) for script in batch]
    owners = [owner_script(script) for script in batch]
    assert owner_names(batch, network) == names
    assert [script_of(name, network) for name in names] == owners
    assert scripts_of(names, network) == owners


@given(scripts, st.integers(0, 100), st.sampled_from("01bilqpzBIOZ2x é…"))
def test_one_wrong_character_never_names_another_script(script, at, character):
    address = address_of(script, MAINNET) or GENESIS_ADDRESS
    at %= len(address)
    typed = address[:at] + character + address[at + 1 :]
    assert scripts_of([typed], MAINNET) == [script_of(address) if typed == address else None]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (GENESIS_ADDRESS[:-1] + "b", "checksum fails"),
        (GENESIS_ADDRESS.replace("1A", "10"), "character 2, '0'"),
        ("1A1zP…ivfNa", "shortened"),
        ("0x" + "ab" * 20, "Ethereum"),
        ("bc1Pfeessrawgf", "mixes upper and lower case"),
        ("LVg2kJoFNg45Nbpy53h7Fe1wKyeXVRhMH9", "another currency"),
        ("", "empty"),
    ],
)
def test_a_mistyped_address_says_what_is_wrong(typed, cause):
    with pytest.raises(InputError, match=cause):
        script_of(typed)


def test_an_address_of_another_network_says_so():
    with pytest.raises(InputError, match="address of mainnet, but the data is from regtest"):
        script_of(GENESIS_ADDRESS, REGTEST)
