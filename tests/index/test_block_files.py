"""Files as a node leaves them, and files that are damaged."""

import os
import random

import pytest
from bitcoin.core import b2lx

from hacktrace import InputError, build_index
from hacktrace.bitcoin.networks import MAINNET, NETWORKS, REGTEST, SIGNET
from hacktrace.ledger.feeds import files
from tests.index.chains import Chain, block_of, framed, stored_state, write_files

KEY = bytes.fromhex("a1b2c3d4e5f60718")


@pytest.fixture
def build(tmp_path):
    def build(*contents, key=None, padding=0, first=0, **options):
        folder = write_files(tmp_path / "blocks", *contents, key=key, padding=padding, first=first)
        return build_index(folder, tmp_path / "index", **options)

    return build


@pytest.mark.parametrize("key", [None, bytes(8), KEY])
def test_files_as_a_node_leaves_them(chain, chain_state, build, tmp_path, key):
    stale = Chain(1).grow(40).fork("stale").blocks[:9]
    blocks = [*chain.blocks, block_of(stale[-1].GetHash(), 9, []), chain.blocks[5]]
    random.Random(0).shuffle(blocks)
    torn = framed(chain.fork(2).grow(1).blocks[-1:])[:150]
    middle = framed(blocks[10:20]) + b"junk" + bytes(99) + framed(blocks[20:30])
    built = build(blocks[:10], middle, b"", framed(blocks[30:]) + torn, key=key, padding=70_000)
    assert stored_state(tmp_path / "index") == chain_state
    places = [(notice.code, notice.fields["path"][-12:]) for notice in built.notices]
    assert places == [("stray_bytes", "blk00001.dat"), ("unfinished_block", "blk00003.dat")]
    assert {path.suffix for path in (tmp_path / "blocks").iterdir()} == {".dat"}


@pytest.mark.parametrize("padding", [0, 50_000])
@pytest.mark.parametrize("kept", [2, 6, 20, 100, -30, -2])
def test_a_torn_last_record_is_left_for_the_next_run(
    chain, chain_state, build, tmp_path, padding, kept
):
    torn = framed(chain.blocks[:39]) + framed(chain.blocks[39:])[:kept]
    built = build(torn, key=KEY, padding=padding)
    assert (built.summary.tip_height, len(built.notices)) == (38, 1)
    assert build(chain.blocks, key=KEY, padding=padding).added == 1
    assert stored_state(tmp_path / "index") == chain_state


def test_the_most_work_wins_not_the_most_blocks(chain, build):
    heavy = block_of(chain.blocks[30].GetHash(), 31, [], bits=0x1F00FFFF)
    assert build([*chain.blocks, heavy]).summary.tip_hash == b2lx(heavy.GetHash())


def test_on_equal_work_the_first_seen_wins(chain, build):
    rival = block_of(chain.blocks[38].GetHash(), 39, [])
    assert build([*chain.blocks, rival]).summary.tip_hash == b2lx(chain.blocks[39].GetHash())


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_every_network(chain, build, network):
    assert build(framed(chain.blocks[:3], network.magic)).summary.network == network.name


def test_a_custom_signet_must_be_named(chain, build):
    with pytest.raises(InputError, match="`network=signet`"):
        build(framed(chain.blocks[:3], b"mine"))
    assert build(framed(chain.blocks[:3], b"mine"), network=SIGNET).summary.blocks == 3


def test_networks_do_not_mix(chain, build):
    build(chain.blocks[:3])
    with pytest.raises(InputError, match="holds mainnet blocks, but the index is for regtest"):
        build(framed(chain.blocks, MAINNET.magic))


def test_a_missing_key_is_named(chain, tmp_path):
    folder = write_files(tmp_path / "blocks", chain.blocks, key=KEY)
    (folder / "xor.dat").unlink()
    with pytest.raises(InputError, match=r"xor\.dat"):
        build_index(folder, tmp_path / "index")
    assert not (tmp_path / "index").exists()


def test_a_gap_is_named_and_either_side_can_be_indexed(chain, tmp_path):
    folder = write_files(tmp_path / "blocks", chain.blocks[:20], chain.blocks[23:])
    for options in ({}, {"from_height": 19}, {"to_height": 21}):
        with pytest.raises(InputError, match="lacks the blocks 20 to 22"):
            build_index(folder, tmp_path / "index", **options)
    assert build_index(folder, tmp_path / "late", from_height=23).summary.blocks == 17
    assert build_index(folder, tmp_path / "early", to_height=19).summary.blocks == 20
    with pytest.raises(InputError, match="lacks the blocks 20 to 22"):
        build_index(folder, tmp_path / "early")
    with pytest.raises(InputError, match="can only grow at its end"):
        build_index(folder, tmp_path / "late", from_height=3)


def test_a_pruned_node_starts_after_its_stragglers(chain, build):
    built = build([chain.blocks[10], *chain.blocks[13:30]], first=7)
    assert (built.summary.first_height, built.summary.tip_height) == (13, 29)
    assert [(n.code, n.fields) for n in built.notices] == [("node_pruned", {"height": 13})]


def test_a_node_that_pruned_since_the_last_run(chain, chain_state, tmp_path):
    build_index(write_files(tmp_path / "then", chain.blocks[:25]), tmp_path / "index")
    build_index(write_files(tmp_path / "now", chain.blocks[25:], first=3), tmp_path / "index")
    assert stored_state(tmp_path / "index") == chain_state


def test_a_lone_stale_block_undoes_nothing(chain, tmp_path):
    build_index(write_files(tmp_path / "all", chain.blocks), tmp_path / "index")
    stale = write_files(tmp_path / "stale", [block_of(chain.blocks[30].GetHash(), 31, [])])
    built = build_index(stale, tmp_path / "index")
    assert (built.undone, built.summary.tip_height, len(built.notices)) == (0, 39, 1)
    assert (built.notices[0].code, built.notices[0].fields) == ("branch_left_out", {"height": 31})


@pytest.mark.parametrize("height", [0, 25, 39])
@pytest.mark.parametrize(
    "place",
    [0, 4, 5, 7, 20, 50, 88, 140],
    ids=["magic", "size", "size", "size", "parent", "root", "count", "coinbase"],
)
def test_damage_is_never_a_silent_early_end(chain, build, height, place):
    content, offset = bytearray(framed(chain.blocks)), len(framed(chain.blocks[:height]))
    content[offset + place] ^= 0x55
    try:
        said = " ".join(build(bytes(content)).notices)
        assert height in (0, 39)
    except InputError as error:
        said = str(error)
    assert f"blk00000.dat at offset {offset + 8}" in said or f"at offset {offset}" in said


@pytest.mark.parametrize("as_hex", [False, True])
def test_raw_blocks_give_the_same_index(chain, chain_state, tmp_path, as_hex):
    (tmp_path / "README.txt").write_text("Some blocks.")
    for block in chain.blocks:
        raw = block.serialize()
        (tmp_path / b2lx(block.GetHash())).write_bytes(
            raw.hex().encode() + b"\r\n" if as_hex else raw
        )
    built = build_index(tmp_path, tmp_path / "index", network=REGTEST)
    assert stored_state(tmp_path / "index") == chain_state
    assert built.notices[0].code == "not_block_files"
    assert built.notices[0].fields == {"count": 1, "files": "README.txt"}


def test_an_old_block_needs_to_be_told_its_height(chain, build):
    version_one = b"\1\0\0\0" + chain.blocks[20].serialize()[4:]
    with pytest.raises(InputError, match="`from_height`"):
        build([version_one])
    assert build([version_one], from_height=20).summary.tip_height == 20


def test_unchanged_files_are_not_listed_again(chain, chain_state, tmp_path, monkeypatch):
    folder = write_files(tmp_path / "blocks", chain.blocks[:20], chain.blocks[20:30])
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    build_index(folder, tmp_path / "index")
    write_files(folder, chain.blocks[20:], first=1)
    scanned, scan = [], files.scan_file
    monkeypatch.setattr(
        files, "scan_file", lambda f, magic: scanned.append(f.path.name) or scan(f, magic)
    )
    build_index(folder, tmp_path / "index")
    assert scanned == ["blk00001.dat"]
    assert stored_state(tmp_path / "index") == chain_state


def test_the_command_spells_a_setting_as_its_option(run, chain, tmp_path):
    folder = write_files(tmp_path / "blocks", chain.blocks)
    outcome = run("index", folder, "--index", tmp_path / "index", "--to-height", 99)
    assert "before --to-height." in outcome.err
    (notice,) = build_index(folder, tmp_path / "index", to_height=99).notices
    assert (notice.code, notice.fields) == ("source_ends_early", {"height": 39})
    assert "`to_height`" in notice
