import pytest

from hacktrace.bitcoin.change import likely_change
from hacktrace.bitcoin.coinjoin import CoinJoin
from hacktrace.bitcoin.patterns import describe_pattern, message_in
from tests.bitcoin.transactions import legacy, samples, segwit, transaction

OWN = segwit()


@pytest.mark.parametrize(
    ("inputs", "outputs", "vout", "reason"),
    [
        ([(10**6, OWN)], [123_456, (500_000, OWN), 7_777], 1, "also funds"),
        ([10**6], [(123_456, legacy()), 654_321], 1, "script type"),
        ([10**6], [123_456, 500_000, (0, b"\x6a\x01x")], 0, "round"),
        ([400_000, 600_000], [876_543, 120_001], 1, "one input"),
    ],
)
def test_each_sign_points_at_the_change(inputs, outputs, vout, reason):
    change = likely_change(transaction(inputs, outputs), None)
    assert change.vout == vout
    assert [reason in each for each in change.reasons] == [True]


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
    assert likely_change(transaction(inputs, outputs), None) is None


def test_a_coinjoin_has_no_one_change():
    assert likely_change(transaction([(10**6, OWN)], [1, (2, OWN)]), CoinJoin.WASABI1) is None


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
