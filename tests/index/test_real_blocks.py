import pytest
from bitcoin.core import CBlock

from hacktrace import build_index, open_index
from tests.index.chains import assert_matches, framed_blocks, plain_transactions, stored_state


def counts(summary):
    return summary["transactions"], summary["inputs"], summary["outputs"]


def test_the_first_blocks_of_mainnet(data, run, tmp_path):
    source = data / "blocks/0-4312"
    summary = run("index", source, "--index", tmp_path, "--json").json
    assert (summary["blocks"], *counts(summary)) == (4313, 4371, 247, 4397)
    assert_matches(tmp_path, plain_transactions(framed_blocks(source / "blk00000.dat")))


def test_a_window_of_full_blocks(data, run, tmp_path):
    source = data / "blocks/831328-831335"
    summary = run("index", source, "--index", tmp_path, "--json").json
    assert counts(summary) == (22_904, 46_253, 83_835)
    assert summary["inputs"] - summary["outside_inputs"] == 15_849
    assert open_index(tmp_path).graph.value[:].sum() == 7_785_806_639_563
    blocks = [CBlock.deserialize(path.read_bytes()) for path in sorted(source.iterdir())]
    assert_matches(tmp_path, plain_transactions(blocks, 831_328, real=True))


@pytest.mark.parametrize(
    ("height", "expected"),
    [
        (200_000, (388, 1231, 822)),
        (361_582, (277, 918, 591)),
        (481_824, (1866, 5192, 4124)),
        (739_990, (645, 2169, 1882)),
    ],
)
def test_single_blocks(data, run, tmp_path, height, expected):
    path = data / f"blocks/single/{height}.bin"
    assert counts(run("index", path, "--index", tmp_path, "--json").json) == expected
    block = CBlock.deserialize(path.read_bytes())
    assert_matches(tmp_path, plain_transactions([block], height, real=True))


def test_files_with_a_stray_byte_and_blocks_out_of_order(data, tmp_path):
    build_index(data / "blocks/0-599-torn", tmp_path / "torn")
    build_index(data / "blocks/0-4312", tmp_path / "clean", to_height=599)
    assert stored_state(tmp_path / "torn") == stored_state(tmp_path / "clean")


def test_a_fork_on_the_real_genesis(data, tmp_path):
    fork = data / "blocks/fork"
    build_index(fork / "blk_0_to_4.dat", tmp_path)
    built = build_index(fork, tmp_path)
    assert (built.undone, built.added) == (2, 3)
    blocks = framed_blocks(fork / "blk_0_to_4.dat")[:3]
    blocks += [framed_blocks(fork / f"blk_{name}.dat")[0] for name in ("3A", "4A", "5A")]
    assert_matches(tmp_path, plain_transactions(blocks))


def test_a_damaged_last_header_fails_its_proof_of_work(data, run, tmp_path):
    source = data / "blocks/0-4312/blk00000.dat"
    content = bytearray(source.read_bytes())
    offset = len(content) - len(framed_blocks(source)[-1].serialize())
    content[offset + 69] ^= 1
    (tmp_path / "blk00000.dat").write_bytes(content)
    outcome = run("index", tmp_path, "--index", tmp_path / "index")
    assert outcome.status == 1
    assert f"blk00000.dat at offset {offset} is damaged" in outcome.err
