from dataclasses import replace

import pytest

from hacktrace import BlockRef, MemoryLedger, build_index, explain_txids, open_index, trace_theft
from hacktrace.bitcoin.patterns import describe_pattern, message_in
from tests.bitcoin.transactions import legacy, samples, segwit, transaction
from tests.cases import codes

OWN = segwit()


def change_of(made):
    ledger = MemoryLedger([replace(made, block=BlockRef(1, "11" * 32, 0))])
    (explained,) = explain_txids([made.txid], ledger)
    return [(output.vout, codes(output.change)) for output in explained.outputs if output.change]


@pytest.mark.parametrize(
    ("inputs", "outputs", "vout", "reason"),
    [
        ([(10**6, OWN)], [123_456, (500_000, OWN), 7_777], 1, "change_same_address"),
        ([10**6], [(123_456, legacy()), 654_321], 1, "change_script_type"),
        ([10**6], [123_456, 500_000, (0, b"\x6a\x01x")], 0, "change_not_round"),
        ([400_000, 600_000], [876_543, 120_001], 1, "change_below_every_input"),
    ],
)
def test_each_sign_points_at_the_change(inputs, outputs, vout, reason):
    assert change_of(transaction(inputs, outputs)) == [(vout, [reason])]


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        pytest.param([10**6], [(123_456, legacy()), 500_000], id="signs disagree"),
        pytest.param([10**6], [123_456, 654_321], id="no sign"),
        pytest.param([10**6], [999_001], id="one output"),
        pytest.param([10**6], [100_000, 200_000, 123_456], id="a batch"),
        pytest.param([], [123_456, 500_000], id="a coinbase"),
        pytest.param([(None, None), 400_000], [876_543, (120_001, legacy())], id="unknown input"),
    ],
)
def test_no_change_is_named_in_doubt(inputs, outputs):
    assert change_of(transaction(inputs, outputs)) == []


def test_a_coinjoin_has_no_one_change():
    inputs = [(5_010_000, OWN), *[5_000_000] * 4]
    assert change_of(transaction(inputs, [(5_000_000, OWN), *[5_000_000] * 4])) == []


def test_a_trace_and_tx_name_the_same_change_on_real_blocks(data, tmp_path):
    build_index(data / "blocks/831328-831335", tmp_path / "index")
    index = open_index(tmp_path / "index")
    outputs = trace_theft(index.txids(range(1, 3_000, 10)), index).outputs
    explained = {
        (each.txid, output.vout): ", and ".join(output.change) or None
        for each in explain_txids(outputs["txid"].unique().to_list(), index)
        for output in each.outputs
        if not output.pays_seller  # a trace knows whether the seller is the thief
    }
    outputs = outputs.filter([place in explained for place in outputs["txid", "vout"].rows()])
    assert outputs["change"].count() > 100
    assert [explained[place] for place in outputs["txid", "vout"].rows()] == list(outputs["change"])


def test_a_tx0_is_called_one_and_other_samples_are_not(data):
    def called(name):
        found = ["Tx0" in describe_pattern(each, None) for each in samples(data, name)]
        return sum(found) / len(found)

    assert called("tx0") >= 0.95
    assert called("post-mix") == 0


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (b"\x6a\x05hello", "hello"),
        (b"\x6a\x4c\x50" + b"a" * 80, "a" * 80),
        (b"\x6a\x02\xff\xfe", None),
        (b"\x6a\x04\x1b[2J", None),
        (b"\x6a\x09short", None),
        (b"\x6a", None),
        (b"", None),
    ],
)
def test_only_readable_data_is_a_message(script, message):
    assert message_in(script) == message
