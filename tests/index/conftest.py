import pytest

from hacktrace import build_index
from tests.index.chains import Chain, stored_state, write_files


@pytest.fixture(scope="session")
def chain():
    return Chain(1).grow(40)


@pytest.fixture(scope="session")
def chain_files(chain, tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("blocks"), chain.blocks[:20], chain.blocks[20:])


@pytest.fixture(scope="session")
def chain_index(chain_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    build_index(chain_files, folder)
    return folder


@pytest.fixture(scope="session")
def chain_state(chain_index):
    return stored_state(chain_index)
