"""An index written in format 1, which every later version must open and extend.

The archive holds the made-up blocks, and their index from height 5 to 24. Never regenerate it.
"""

import zipfile
from pathlib import Path

import pytest

from hacktrace import StoreError, build_index, open_index, verify_index
from tests.index.chains import assert_matches, framed_blocks, plain_transactions


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("format-1.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path / "index", tmp_path / "blk00000.dat"


def test_it_opens(stored):
    index, blocks = stored
    assert open_index(index).summary.coinjoins > 0
    assert_matches(index, plain_transactions(framed_blocks(blocks)[5:25], 5))


def test_it_traces_and_says_once_what_it_lacks(stored, run, tmp_path):
    index, _ = stored
    before = {path.name: path.read_bytes() for path in index.iterdir() if path.is_file()}
    seed = open_index(index).txids([0])[0]
    outcome = run("trace", seed, "--index", index, "--out", tmp_path / "case")
    assert (outcome.status, (outcome.out + outcome.err).count("format 1")) == (0, 1)
    with pytest.raises(StoreError, match="cannot be verified"):
        verify_index(index)
    assert before == {name: (index / name).read_bytes() for name in before}


def test_it_grows_into_the_present_format(stored):
    index, blocks = stored
    transactions = open_index(index).summary.transactions
    built = build_index(blocks, index)
    assert (built.added, built.summary.format) == (5, 2)
    assert built.summary.unsigned_transactions == transactions
    assert [notice.code for notice in built.notices] == ["index_lacks_signatures"]
    assert verify_index(index).verified
    assert_matches(index, plain_transactions(framed_blocks(blocks)[5:], 5))
