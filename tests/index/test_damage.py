"""Damage anywhere in an index is an error that names the file, and never changes an answer."""

import json
import random
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from hacktrace import (
    StoreError,
    build_index,
    cluster_of,
    explain_txids,
    open_index,
    trace_theft,
    verify_index,
)
from hacktrace.ledger.index.manifest import read_manifest
from hacktrace.trace.utxo.engine import run as engine

SEED = "281800a711dd22f05f445b1a7e301690720b73ee99085d30eb855928ba28c2f5:1"


@pytest.fixture(scope="module")
def window(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    build_index(data / "blocks/831328-831335", folder)
    return folder


@contextmanager
def harmed(folder, draw):
    """A flipped bit or a zeroed sector, in a file drawn evenly. Yields its name."""
    names = [name for name, size in read_manifest(folder).sizes().items() if size]
    while True:
        path = folder / draw.choice([*names, *read_manifest(folder).checks, "index.json"])
        content = path.read_bytes()
        changed, at = bytearray(content), draw.randrange(len(content))
        if draw.random() < 0.5:
            changed[at] ^= 1 << draw.randrange(8)
        else:
            changed[at : at + 4096] = bytes(len(changed[at : at + 4096]))
        if changed != content:
            break
    path.write_bytes(changed)
    yield path.name
    path.write_bytes(content)


def answers(folder):
    index = open_index(folder)
    trace = trace_theft(SEED, index)
    txids = index.txids(np.arange(0, index.summary.transactions, 2500))
    members = [name for name in index.owner_names(np.arange(5, 60_000, 15_000)) if ":" not in name]
    return (
        trace.totals(),
        trace.evidence.addresses.rows(),
        trace.evidence.outputs.rows(),
        explain_txids(txids, index),
        [cluster_of(index, member) for member in members],
        index.summary,
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_damage_gives_a_wrong_answer(window, seed, monkeypatch):
    monkeypatch.setattr(engine, "interpreted_rows", lambda: 6000 * (seed % 2))
    expected, draw, refused = answers(window), random.Random(seed), 0
    for _ in range(50):
        with harmed(window, draw) as name:
            try:
                assert answers(window) == expected
            except StoreError as error:
                assert name in str(error) and "`hacktrace index` again" in str(error)
                refused += 1
                assert name in verify_index(window).differences[0]
            else:  # Only the marks have bits that mean nothing.
                assert not verify_index(window).verified or name in ("spender", "link")
    assert 10 < refused < 50


def test_the_verify_command(window, tmp_path, run):
    assert run("verify", window, "--json").json["verified"]
    folder = shutil.copytree(window, tmp_path / "index")
    (folder / "value").write_bytes((folder / "value").read_bytes()[::-1])
    (folder / "owner").unlink()
    outcome = run("verify", folder, "--json")
    found = json.loads(outcome.out)
    assert (outcome.status, found["verified"], len(found["differences"])) == (1, False, 2)
    (folder / "index.json").unlink()
    assert "index.json is missing" in run("verify", folder).err


def test_appending_never_gives_damage_a_valid_checksum(data, window, tmp_path):
    source, draw = data / "blocks/831328-831335", random.Random(0)
    build_index(source, tmp_path / "start", to_height=831_333)
    expected, outcomes = open_index(window).summary, set()
    for _ in range(25):
        with harmed(tmp_path / "start", draw) as name:
            folder = shutil.copytree(tmp_path / "start", tmp_path / "index")
        was_sound = verify_index(folder).verified
        try:
            outcomes.add(build_index(source, folder).summary == expected)
        except StoreError as error:
            outcomes.add(name in str(error) and "refused")
        assert verify_index(folder).verified <= was_sound
        shutil.rmtree(folder)
    assert outcomes == {True, "refused"}
