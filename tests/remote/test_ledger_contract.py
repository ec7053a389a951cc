"""What every ledger must answer, judged by python-bitcoinlib's reading of the same blocks."""

from collections import defaultdict

import pytest

from hacktrace import EsploraLedger, HacktraceError, InputError, MemoryLedger, NodeLedger
from hacktrace.bitcoin.networks import MAINNET, REGTEST
from hacktrace.bitcoin.scripts import is_unspendable, owner_script
from tests.core_node import CoreNode
from tests.esplora_server import DIALECTS, EsploraServer, parse_blocks, read_blocks
from tests.remote.coins import script
from tests.remote.indexes import index_of

ABSENT = "ab" * 32


@pytest.fixture(scope="module", params=["first blocks", "simulated"])
def chain(request):
    """A folder of blocks, their network, and their transactions."""
    if request.param == "simulated":
        truth, raw, _ = request.getfixturevalue("simulated")
        return truth.blocks_folder, REGTEST, parse_blocks(raw, 0)
    folder = request.getfixturevalue("data") / "blocks/0-4312"
    return folder, MAINNET, read_blocks(folder)


@pytest.fixture(scope="module", params=["index", "memory", *DIALECTS, "node"])
def ledger(request, chain, tmp_path_factory):
    folder, network, transactions = chain
    if request.param == "index":
        yield index_of(folder, tmp_path_factory.mktemp("contract"))
    elif request.param == "memory":
        yield MemoryLedger(transactions, network)
    elif request.param == "node":
        with CoreNode(transactions, network=network.name) as node, NodeLedger(node.url) as own:
            yield own
    else:
        server = EsploraServer(transactions, network=network.name, dialect=request.param)
        with server, EsploraLedger(server.url) as remote:
            yield remote


@pytest.fixture(scope="module")
def sample(chain):
    spends = [each for each in chain[2] if each.inputs]
    return [*spends[:: len(spends) // 15], chain[2][9], chain[2][-1]]


def test_it_knows_its_chain(ledger, chain):
    _, network, transactions = chain
    tip = transactions[-1].block
    assert (ledger.network, ledger.tip()) == (network, tip)
    for block in transactions[0].block, transactions[200].block, tip:
        assert ledger.block_at(block.height) == block
    assert ledger.block_at(tip.height + 1) is ledger.block_at(-1) is None
    assert ledger.describe()


def test_it_gives_each_transaction_with_what_it_spends(ledger, sample):
    assert [ledger.transaction(each.txid) for each in sample] == sample
    assert ledger.transaction(ABSENT) is None


def test_it_names_each_outputs_spender(ledger, chain, sample):
    spender = {spent.outpoint: each.txid for each in chain[2] for spent in each.inputs}
    for each in sample:
        expected = tuple(spender.get((each.txid, vout)) for vout in range(len(each.outputs)))
        assert ledger.spenders(each.txid) == expected


def test_it_never_calls_an_unknown_transaction_unspent(ledger):
    with pytest.raises(HacktraceError, match=ABSENT):
        ledger.spenders(ABSENT)


def test_it_lists_what_an_owner_received_oldest_first(ledger, chain, sample):
    if isinstance(ledger, NodeLedger):
        with pytest.raises(InputError, match="txid:vout"):
            ledger.outputs_to(script("nobody"))
        return
    paid = defaultdict(list)
    for each in chain[2]:
        for vout, output in enumerate(each.outputs):
            paid[owner_script(output.script)].append((each.txid, vout))
    for output in (each.outputs[-1] for each in sample):
        if not is_unspendable(output.script):
            assert ledger.outputs_to(output.script) == paid[owner_script(output.script)]
    assert ledger.outputs_to(script("nobody")) == []
