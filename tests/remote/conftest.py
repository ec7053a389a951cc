import json

import pytest

from hacktrace import simulate_chain
from hacktrace.bitcoin.networks import REGTEST
from tests.esplora_server import raw_blocks
from tests.remote.sources import verbose_blocks


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A small simulated chain with a theft: its truth, raw blocks and verbose blocks."""
    folder = tmp_path_factory.mktemp("simulated") / "chain"
    truth = simulate_chain(folder, transactions=1500, thefts=["steady_leak"], exits=12, labelled=1)
    raw = list(raw_blocks(truth.blocks_folder))
    return truth, raw, list(verbose_blocks(raw, 0, REGTEST))


@pytest.fixture
def recorded(data):
    """A real segwit block, raw and as Bitcoin Core described it."""
    verbose = json.loads((data / "rpc/739990.json").read_bytes())
    return (data / "blocks/single/739990.bin").read_bytes(), verbose
