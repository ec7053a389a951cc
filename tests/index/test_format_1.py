"""An index written in format 1, which every later version must open and extend.

The archive holds the made-up blocks, and their index from height 5 to 24. Never regenerate it.
"""

import zipfile
from pathlib import Path

import pytest

from hacktrace import build_index, open_index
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


def test_it_grows(stored):
    index, blocks = stored
    assert build_index(blocks, index).added == 5
    assert_matches(index, plain_transactions(framed_blocks(blocks)[5:], 5))
