from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacktrace import Input
from hacktrace.bitcoin.coinjoin import CoinJoin, coinjoin_kind, coinjoin_kinds
from tests.bitcoin.transactions import legacy, samples, segwit, transaction

POOL = 1_000_000
SAMPLES = ("whirlpool", "wasabi1", "wasabi2", "tx0", "post-mix", "equal-outputs")


def without_inputs(known):
    return replace(known, inputs=(Input(None, None, None),) * len(known.inputs))


def makers_in(mix):
    """Inputs that come back whole, as the equal amount and a change, having earned a small fee."""
    values = [output.value for output in mix.outputs]
    amount = max(values, key=values.count)
    changes = [value for value in values if value != amount]
    return sum(
        any(
            -1_000 <= amount + change - spent.value <= 1_000 + amount // 5_000 for change in changes
        )
        for spent in mix.inputs
    )


@pytest.mark.parametrize("kind", ["whirlpool", "wasabi1", "wasabi2"])
def test_the_mixes_are_found_even_if_their_inputs_are_unknown(data, kind):
    mixes = samples(data, kind)
    assert set(coinjoin_kinds(mixes)) == {kind}
    assert set(coinjoin_kinds([without_inputs(mix) for mix in mixes])) == {kind}


def test_no_tx0_is_a_mix(data):
    assert set(coinjoin_kinds(samples(data, "tx0"))) == {None}


def test_the_only_mixes_after_a_mix_are_joinmarkets_with_visible_makers(data):
    """The scanner that sorted the samples files a JoinMarket round on mixed coins as post-mix."""
    spends = samples(data, "post-mix")
    mixes = [spend for spend in spends if coinjoin_kind(spend)]
    assert coinjoin_kinds(mixes) == [CoinJoin.JOINMARKET] * 9
    assert all(map(makers_in, mixes))


def test_a_batch_gives_what_each_transaction_gives_alone(data):
    mixed = [each for name in SAMPLES for each in samples(data, name)[::4]]
    mixed.sort(key=lambda each: each.txid)
    assert coinjoin_kinds(mixed) == [coinjoin_kind(each) for each in mixed]


@pytest.mark.parametrize(
    ("inputs", "outputs", "kind"),
    [
        ([POOL] * 3 + [POOL + 9_000] * 2, [POOL] * 5, "whirlpool"),
        ([25_000_000] * 7 + [25_050_000], [25_000_000] * 8, "whirlpool"),
        ([POOL + 9_000] * 5, [POOL] * 5, None),
        ([POOL] * 4 + [POOL + 110_001], [POOL] * 5, None),
        ([(POOL, segwit())] * 4 + [POOL + 9_000], [POOL] * 5, None),
        ([1_100_000] * 4 + [1_109_000], [1_100_000] * 5, None),
    ],
)
def test_whirlpool_needs_its_whole_shape(inputs, outputs, kind):
    assert coinjoin_kind(transaction(inputs, outputs)) == kind


def test_a_small_joinmarket_round_must_show_a_maker():
    outputs = [5_000_000] * 3 + [2_000_050, 1_300_000]
    assert coinjoin_kind(transaction([7_000_000, 6_299_900, 5_003_000], outputs)) == "joinmarket"
    assert coinjoin_kind(transaction([6_100_000, 6_100_000, 6_103_000], outputs)) is None


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        pytest.param([10**8] * 592, [592 * 10**8 - 10**6], id="a gathering"),
        pytest.param([10**9] * 20, [10**9 - 500] * 20, id="an even split"),
        pytest.param([10**10, *[10**4] * 12], [10**7] * 12 + [10**8, 10**9], id="a funded batch"),
        pytest.param([600] * 6, [546] * 3 + [700, 800], id="tokens"),
        pytest.param(
            [6_000_000] * 6,
            [*[(5_000_000, kind()) for kind in (segwit, legacy) * 3], *range(900_000, 900_006)],
            id="payouts to several script types",
        ),
    ],
)
def test_what_one_owner_does_is_no_mix(inputs, outputs):
    assert coinjoin_kind(transaction(inputs, outputs)) is None


values = st.sampled_from([0, 546, POOL, POOL + 500, 10**7, 2**20, 3**12, 21 * 10**14])


@given(
    st.lists(st.tuples(st.lists(values, max_size=12), st.lists(values, max_size=12)), max_size=8)
)
def test_neighbours_in_a_batch_never_affect_each_other(shapes):
    batch = [transaction(inputs, outputs) for inputs, outputs in shapes]
    batch.insert(len(batch) // 2, transaction([POOL] * 4 + [POOL + 500], [POOL] * 5))
    kinds = coinjoin_kinds(batch)
    assert kinds == [coinjoin_kind(each) for each in batch]
    assert CoinJoin.WHIRLPOOL in kinds
