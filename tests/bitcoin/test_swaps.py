import csv
from collections import Counter
from random import Random

import pytest
from bitcoin.core import CBlockHeader, CTransaction, b2lx
from bitcoin.core.serialize import VectorSerializer
from embit import base58

from hacktrace import Output, Swap
from hacktrace.bitcoin.addresses import address_of, script_of
from hacktrace.bitcoin.networks import MAINNET, REGTEST
from hacktrace.bitcoin.scripts import p2pkh_script, p2sh_script, witness_script
from hacktrace.bitcoin.swaps import VaultMemo, swap_in, vault_memo_in
from tests.bitcoin.transactions import op_return

VAULT = Output(900_000, witness_script(0, b"\x01" * 20))
CHANGE = Output(50_000, witness_script(0, b"\x02" * 20))
TAPROOT = Output(900_000, witness_script(1, b"\x03" * 32))
FEDERATION = Output(900_000, p2sh_script(b"\x04" * 20))
EVM = "0x" + "aB" * 20
THOR, MAYA = "thor1" + "q" * 38, "maya1" + "q" * 38
TXID = "4E" * 32
RSK_PAYLOAD = bytes.fromhex(
    "52534b54010e537aad84447a2c2a7590d5f2665ef5cf9b667a014f4c767a2d308eebb3f0f1247f9163c896e0b7d2"
)
"""The example in RSKIP-170."""


def paying(memo):
    return [VAULT, CHANGE, op_return(memo)]


def chainflip(asset=1, account=b"\xab" * 20, version=1, affiliates=b"\x00"):
    slippage = b"\x2d" * version
    parameters = b"\x05\x00" + b"\xff" * 16 + slippage + b"\x01\x00\x02\x00\x05\x0a"
    return bytes([version, asset]) + account + parameters + affiliates


@pytest.fixture(scope="module")
def window(data):
    """The outputs of every transaction, as another library reads them."""
    outputs = {}
    for path in sorted((data / "blocks/831328-831335").iterdir()):
        with path.open("rb") as file:
            CBlockHeader.stream_deserialize(file)
            for each in VectorSerializer.stream_deserialize(CTransaction, file):
                paid = [Output(out.nValue, bytes(out.scriptPubKey)) for out in each.vout]
                outputs[b2lx(each.GetTxid())] = paid
    return outputs


@pytest.fixture(scope="module")
def memos(data):
    with (data / "truth-831328/memos.csv").open() as file:
        return list(csv.DictReader(file))


def test_every_real_memo_is_read(window, memos):
    vaults = {row["first_input_address"] for row in memos if row["memo"].startswith("OUT")}
    codes, seen = {"r": "THOR.RUNE", "s": "BSC.BNB", "e": "ETH.ETH"}, Counter()
    for row in memos:
        outputs, (word, *fields) = window[row["txid"]], row["memo"].split(":")
        swap, written = swap_in(outputs), vault_memo_in(outputs)
        seen[word] += 1
        if word in ("=", "$+"):
            assert swap == swap_in(outputs, {script_of(row["first_input_address"])})
            assert (swap.protocol, swap.memo, written) == ("THORChain", row["memo"], None)
            assert (swap.asset, swap.destination) == (codes.get(fields[0], fields[0]), fields[1])
            assert address_of(outputs[swap.vout].script, MAINNET) in vaults
        elif word in ("OUT", "REFUND"):
            assert (swap, written) == (None, VaultMemo(word.lower(), fields[0].lower()))
        else:
            assert (swap, written) == (None, None if word == "-" else VaultMemo("internal", None))
    assert seen == {"=": 37, "$+": 3, "-": 2, "OUT": 39, "REFUND": 1, "consolidate": 3}


def test_no_other_real_transaction_is_taken_for_a_swap_or_a_vaults(window, memos):
    listed = {row["txid"] for row in memos}
    others = {txid: outputs for txid, outputs in window.items() if txid not in listed}
    assert len(others) == 22_819
    assert [txid for txid, outputs in others.items() if swap_in(outputs)] == []
    assert [txid for txid, outputs in others.items() if vault_memo_in(outputs)] == []


@pytest.mark.parametrize(
    ("memo", "protocol", "asset", "destination", "other"),
    [
        (f"=:e:{EVM}", "THORChain", "ETH.ETH", EVM, "ETH.ETH"),
        (f"SWAP:eth.usdt-ec7:{EVM}:161e6/1/0", "THORChain", "ETH.USDT-EC7", EVM, "ETH.USDT-EC7"),
        (f"s:a:{EVM}", "THORChain", "AVAX.AVAX", EVM, "ARB.ETH"),
        (f"=:f:{EVM}|a:b", "THORChain", "BASE.ETH", EVM, None),
        (f"=:ARB.ETH:{EVM}", "Maya", "ARB.ETH", EVM, None),
        (f"=:ad:{EVM}", "Maya", "ARB.DAI", EVM, None),
        (f"=:c:{MAYA}", "Maya", "MAYA.CACAO", MAYA, None),
        (f"=:c:{'q' * 42}", "THORChain", "BCH.BCH", "q" * 42, None),
        (f"=:d:{'D' * 34}", "THORChain", "DOGE.DOGE", "D" * 34, None),
        (f"=:d:{'X' * 34}", "Maya", "DASH.DASH", "X" * 34, None),
        (f"=:tr:{'T' * 34}", "THORChain", "TRON.TRX", "T" * 34, None),
        (f"=:tr:{THOR}", "Maya", "THOR.RUNE", THOR, None),
        (f"=:RUNE:{THOR}", "THORChain", "THOR.RUNE", THOR, None),
        (f"=:THOR.TCY:{THOR}", "THORChain", "THOR.TCY", THOR, None),
        (f"=:ETH/ETH:{MAYA}", "Maya", "ETH/ETH", MAYA, None),
        (f"=:ETH-ETH:{THOR}", "THORChain", "ETH-ETH", THOR, None),
        (f"=:NEW.COIN:{EVM}", "THORChain", "NEW.COIN", EVM, "NEW.COIN"),
        ("=:d:alice", "THORChain", "DOGE.DOGE", "alice", "DASH.DASH"),
        ("=:ETH.ETH:::wr:100", "THORChain", "ETH.ETH", None, "ETH.ETH"),
        (f"=<:e:{EVM}:5", "THORChain", "ETH.ETH", EVM, None),
        (f"LOAN+:ETH.USDC:{EVM}", "THORChain", "ETH.USDC", EVM, None),
        (f"$-:b:{'1' * 34}", "THORChain", "BTC.BTC", "1" * 34, None),
        (f"trade+:{THOR}", "THORChain", "BTC~BTC", THOR, None),
        (f"trade+:{MAYA}", "Maya", "BTC~BTC", MAYA, None),
        (f"secure+:{THOR}", "THORChain", "BTC-BTC", THOR, None),
        (f"ADD:BTC.BTC:{MAYA}", "Maya", "BTC.BTC", MAYA, None),
        ("+:BTC/BTC::t:0", "THORChain", "BTC/BTC", None, "BTC/BTC"),
        ("R:20002", "THORChain", "unknown", "unknown", None),
    ],
)
def test_what_a_memo_means(memo, protocol, asset, destination, other):
    other_reading = other and ("Maya", other)
    assert swap_in(paying(memo)) == Swap(protocol, asset, destination, 0, memo, None, other_reading)


@pytest.mark.parametrize(
    "memo",
    [
        *("=", "=:", "s:hello", "s:example.com", "swap:me:now", "r:hello", "trade+", "+:ETH.ETH"),
        *("-:BTC/BTC:10000", "withdraw:BTC.BTC:10000", "donate:BTC.BTC", "noop", f"~:me:BTC:{EVM}"),
        *(f"OUT:{TXID}", f"REFUND:{TXID}", "consolidate", "migrate:5", f"trade-:{THOR}", "=|lifi"),
        *(f"=:e:{THOR}", f"=:e:{EVM[:-1]}", f"=:ETH/ETH:{EVM}", f"=:e:{EVM}:\x1b[2J"),
        *(f"=:e:{EVM}:\u202e", f"=:e:{EVM}|{'x' * 210}", f" =:e:{EVM}"),
    ],
)
def test_what_is_no_swap(memo):
    assert swap_in(paying(memo)) is None


def test_a_known_vault_settles_the_network():
    def read(memo, protocol):
        swap = swap_in(paying(memo), protocol=protocol)
        return swap and (swap.protocol, swap.asset, swap.other_reading)

    assert read(f"=:a:{EVM}", "Maya") == ("Maya", "ARB.ETH", None)
    assert read(f"=:a:{EVM}", "THORChain") == ("THORChain", "AVAX.AVAX", None)
    assert read(f"=:BSC.BNB:{EVM}", "Maya") == ("Maya", "BSC.BNB", None)
    assert read(f"=:s:{EVM}", "Maya") is None


def test_the_vault_is_not_change_nor_the_refund_address():
    memo, refund = f"=:e:{EVM}", address_of(CHANGE.script, REGTEST)
    assert swap_in([CHANGE, op_return(memo), VAULT], {CHANGE.script}).vout == 2
    assert swap_in([TAPROOT, VAULT, op_return(memo)]).vout == 1
    assert swap_in([CHANGE, op_return(memo)], {CHANGE.script}) is None
    swap = swap_in([CHANGE, VAULT, op_return(f"{memo}/{refund}")], network=REGTEST)
    assert (swap.vout, swap.destination, swap.refund_address) == (1, EVM, refund)
    assert swap_in(paying(f"{memo}/{refund}")).refund_address is None


def test_the_nodes_ignore_a_transaction_with_many_outputs():
    memo = op_return(f"=:e:{EVM}")
    assert swap_in([VAULT, *[CHANGE] * 9, memo]).vout == 0
    assert swap_in([VAULT, *[CHANGE] * 10, memo]) is None


def test_a_memo_in_several_pieces():
    assert swap_in([op_return("=:e:"), VAULT, op_return(EVM)]).destination == EVM
    assert swap_in(paying(f"=:e:{EVM}|".encode() + b"\x1b\xff")).memo == f"=:e:{EVM}|1bff"


@pytest.mark.parametrize("script", [lambda key: witness_script(0, key), p2pkh_script])
def test_a_memo_that_goes_on_in_dust_outputs(script):
    # The end of the example in THORChain's documentation.
    keys = "6d736c633639686336766336346d6b737977367a", "7a786867".ljust(40, "0")
    start = f"=:e:{EVM}:0/1/0:".ljust(72, "t") + "05qxl38"
    dust = [Output(294, script(bytes.fromhex(key))) for key in keys]
    swap = swap_in([op_return(start + "^"), *dust, VAULT, CHANGE])
    assert (swap.memo, swap.vout) == (start + "mslc69hc6vc64mksyw6zzxhg", 3)
    assert swap_in([VAULT, op_return(start[:70] + "^"), *dust]).memo == start[:70] + "^"


@pytest.mark.parametrize(
    ("memo", "expected"),
    [
        (f"out:{TXID}", VaultMemo("out", TXID.lower())),
        (f"REFUND:{TXID}|note", VaultMemo("refund", TXID.lower())),
        (f"OUT:{'0' * 64}", VaultMemo("out", None)),
        ("RAGNAROK:7", VaultMemo("out", None)),
        ("MIGRATE:14000000", VaultMemo("internal", None)),
        *((memo, None) for memo in ("OUT:of office", "refund", "migrate:south", f"=:e:{EVM}")),
    ],
)
def test_what_a_vault_writes(memo, expected):
    assert vault_memo_in(paying(memo)) == expected


ALICE = bytes.fromhex("d43593c715fdd31c61141abd04a99fd6822c8558854ccde39a5684e7a56da27d")
TETHER = bytes.fromhex("a614f803b6fd780986a42c78ec9c7f77e6ded13c")


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize(
    ("number", "account", "asset", "destination"),
    [
        (3, b"\xab" * 20, "ETH.USDC", EVM.lower()),
        (4, ALICE, "DOT.DOT", "15oF4uVJwmo4TdGW7VfQxNLavjCXviqxT9S1MgbjMNHr6Sp5"),
        (9, bytes(32), "SOL.SOL", "1" * 32),
        (10, ALICE, "SOL.USDC", base58.encode(ALICE)),
        (18, TETHER, "TRON.USDT", "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"),
    ],
)
def test_a_chainflip_vault_swap(version, number, account, asset, destination):
    payload = chainflip(number, account, version, b"\x08\x06\x07\x08\x09")
    refund = address_of(CHANGE.script, MAINNET)
    expected = Swap("Chainflip", asset, destination, 0, payload.hex(), refund)
    assert swap_in([TAPROOT, op_return(payload), CHANGE], {CHANGE.script}) == expected


def test_every_part_of_a_chainflip_swap_must_fit():
    good = op_return(chainflip())
    assert swap_in([TAPROOT, good, CHANGE]).asset == "ETH.ETH"
    payloads = [chainflip(5), chainflip(22), chainflip(9), chainflip(version=2), chainflip()[:-1]]
    payloads += [chainflip(affiliates=end) for end in (b"\0\0", b"\x04", b"\x0c" + bytes(6))]
    for outputs in (
        *([TAPROOT, op_return(payload), CHANGE] for payload in payloads),
        [VAULT, good, CHANGE],
        [TAPROOT, good],
        [TAPROOT, CHANGE, good],
        [TAPROOT, good, good],
        [TAPROOT, Output(1, good.script), CHANGE],
        [TAPROOT, Output(0, good.script + b"\x51"), CHANGE],
    ):
        assert swap_in(outputs) is None
    assert swap_in([TAPROOT, good, CHANGE], {TAPROOT.script}) is None


def test_an_rsk_peg_in():
    account = "0x0e537aad84447a2c2a7590d5f2665ef5cf9b667a"
    refund = address_of(p2pkh_script(RSK_PAYLOAD[-20:]), MAINNET)
    expected = Swap("RSK", "RSK.RBTC", account, 2, RSK_PAYLOAD.hex(), refund)
    assert swap_in([op_return(RSK_PAYLOAD), CHANGE, FEDERATION]) == expected
    assert swap_in([FEDERATION, op_return(RSK_PAYLOAD[:25])]).refund_address is None
    for wrong in (RSK_PAYLOAD[:24], RSK_PAYLOAD[:-1], b"RSKT\x02" + bytes(20), b"RSKBLOCK:" * 4):
        assert swap_in([FEDERATION, op_return(wrong)]) is None
    assert swap_in([FEDERATION, *[op_return(RSK_PAYLOAD)] * 2]) is None


def test_no_input_crashes_a_decoder_or_gets_past_as_control_characters():
    random, found = Random(0), Counter()
    texts = [f"=:e:{EVM}/{'1' * 34}:0/1/0|x", f"trade+:{THOR}", f"OUT:{TXID}", "+:BTC/BTC", "r:1"]
    texts += [f"=:NEW.X:{EVM}", f"=:e:{EVM}:".ljust(79, "1") + "^"]
    payloads = [*(text.encode() for text in texts), chainflip(), RSK_PAYLOAD]

    def damaged(data):
        for _ in range(random.randrange(3)):
            at = random.randrange(len(data) + 1)
            piece = random.choice([b"", random.randbytes(1), *(c.encode() for c in ":/|^.~-\n")])
            data = data[:at] + piece + data[at + random.choice((0, 1, 1, 99)) :]
        return data

    for _ in range(20_000):
        script = op_return(damaged(random.choice(payloads))).script
        others = random.choices([VAULT, CHANGE, FEDERATION, op_return(":"), Output(1, b"")], k=2)
        outputs = [TAPROOT, Output(0, random.choice([script, damaged(script)])), *others]
        outputs = outputs[random.randrange(2) : random.randint(1, 4)]
        protocol = random.choice([None, "THORChain", "Maya"])
        found["vault"] += vault_memo_in(outputs) is not None
        if swap := swap_in(outputs, {CHANGE.script}, protocol=protocol):
            found[swap.protocol] += 1
            text = f"{swap.memo}{swap.asset}{swap.destination}{swap.refund_address}"
            assert text.isascii() and text.isprintable()
            assert outputs[swap.vout].value and outputs[swap.vout] != CHANGE
    assert min(found[kind] for kind in ("THORChain", "Maya", "Chainflip", "RSK", "vault")) > 100
