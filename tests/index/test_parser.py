import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from bitcoin.core import CBlock
from hypothesis import given
from hypothesis import strategies as st

from hacktrace.bitcoin import hashing
from hacktrace.bitcoin.blocks import BadBlock, parse_blocks
from hacktrace.bitcoin.columns import Scripts
from hacktrace.ledger.index.tables import script_keys


@pytest.mark.parametrize("fast", [True, False])
@given(messages=st.lists(st.binary(max_size=300), max_size=40))
def test_hashes_equal_hashlibs(fast, messages):
    spans = Scripts.of(messages)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashing, "HAS_OPENSSL", fast and hashing.HAS_OPENSSL)
        hashes = hashing.sha256d(spans.data, spans.starts, spans.starts + spans.lengths)
    assert hashes.tobytes() == b"".join(sha256(sha256(m).digest()).digest() for m in messages)


@given(st.lists(st.lists(st.binary(min_size=32, max_size=32), min_size=1, max_size=13), min_size=1))
def test_merkle_roots_equal_bitcoinlibs(blocks):
    txids = np.frombuffer(bytearray(b"".join(map(b"".join, blocks))), np.uint8).reshape(-1, 32)
    roots = hashing.merkle_roots(txids, np.array([len(block) for block in blocks]))
    assert roots.tobytes() == b"".join(CBlock.build_merkle_tree_from_txids(b)[-1] for b in blocks)


@given(st.lists(st.binary(max_size=80)))
def test_script_keys_are_the_same_compiled_and_interpreted(scripts):
    scripts = Scripts.of(scripts)
    assert (script_keys(scripts) == script_keys(scripts, compiled=True)).all()


def test_every_truncation_is_an_error_that_names_the_block(chain):
    first, second = (block.serialize() for block in chain.blocks[10:12])
    for size in range(len(second)):
        with pytest.raises(BadBlock) as caught:
            parse_blocks([first, second[:size], first], 10)
        assert caught.value.position == 1


def test_fuzzing_with_bounds_checks_on(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.index.fuzz", "4000"]
    root = Path(__file__).parents[2]
    done = subprocess.run(
        command, env=os.environ | checked, cwd=root, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
