import gzip
import json
import random
import shutil
from decimal import Decimal

import polars as pl
import pytest

from hacktrace import InputError, build_index, open_index
from hacktrace.bitcoin.networks import REGTEST, SIGNET
from hacktrace.bitcoin.scripts import owner_script
from hacktrace.ledger.feeds.dumps import DumpFeed, files, is_dump
from hacktrace.runtime.workers import connect
from tests.dask_cluster import dask_cluster
from tests.esplora_server import raw_blocks
from tests.remote.indexes import all_transactions, assert_same_index, assert_same_summary, index_of
from tests.remote.sources import (
    FakeNode,
    block_rows,
    transaction_rows,
    verbose_blocks,
    write_dump,
    write_rows,
)

STYLES = ["aws", "etl", "bigquery"]


@pytest.fixture(scope="module")
def expected(simulated, tmp_path_factory):
    return index_of(simulated[0].blocks_folder, tmp_path_factory.mktemp("expected"))


def index_rows(rows, tmp_path, name="rows.json", **options):
    return index_of(
        DumpFeed(write_rows(tmp_path / "dump" / name, rows).parent), tmp_path, **options
    )


@pytest.mark.parametrize("style", STYLES)
def test_a_dump_gives_the_same_index_as_block_files(simulated, expected, tmp_path, style):
    built = build_index(write_dump(tmp_path / "dump", simulated[2], style), tmp_path / "index")
    assert_same_index(open_index(tmp_path / "index"), expected)
    assert [notice.code for notice in built.notices] == ["index_lacks_signatures"]
    assert not list((tmp_path / "index").rglob("*.arrow"))


@pytest.mark.parametrize("style", STYLES)
def test_a_real_block_gives_the_same_index_as_the_node(recorded, tmp_path, style):
    with FakeNode([recorded[0]], 739990, [recorded[1]]) as node:
        expected = index_of(node.url, tmp_path)
    found = index_of(write_dump(tmp_path / "dump", [recorded[1]], style), tmp_path)
    assert_same_index(found, expected)


@pytest.mark.parametrize("style", ["aws", "etl"])
def test_shuffled_repeated_shards_give_the_same_index(simulated, expected, tmp_path, style):
    rows, chance = list(transaction_rows(simulated[2], style)), random.Random(1)
    rows += chance.sample(rows, 300)
    chance.shuffle(rows)
    for row in rows:
        chance.shuffle(row["outputs"])
        chance.shuffle(row["inputs"] or [])
    for shard in range(3):
        name = f"date=2024-01-0{shard + 1}/part[{shard}]" + (".parquet" if style == "aws" else "")
        write_rows(tmp_path / "dump" / name, rows[shard::3])
    assert_same_index(index_of(DumpFeed(tmp_path / "dump"), tmp_path, memory=1 << 20), expected)


def test_a_dask_cluster_gives_the_same_index(simulated, expected, tmp_path):
    dump = write_dump(tmp_path / "dump", simulated[2], "aws")
    with dask_cluster(tmp_path, workers=1) as cluster, connect(cluster.address) as workers:
        assert_same_index(index_of(dump, tmp_path, workers=workers), expected)


def test_without_positions_parents_are_put_first(recorded, tmp_path):
    rows = list(transaction_rows([recorded[1]], "bigquery"))
    found = all_transactions(index_rows(rows[::-1], tmp_path))
    place = {each.txid: at for at, each in enumerate(found)}
    links = [(place.get(i.outpoint.txid), place[each.txid]) for each in found for i in each.inputs]
    assert found[0].txid == rows[0]["hash"]
    assert len(found) == 645
    assert sum(parent is not None for parent, _ in links) > 10
    assert all(parent < child for parent, child in links if parent is not None)


def test_a_window_and_its_extension_equal_the_nodes(simulated, tmp_path):
    _, raw, verbose = simulated
    dump, first = write_dump(tmp_path / "dump", verbose, "aws"), len(raw) // 2
    build_index(dump, tmp_path / "index", from_height=first, to_height=first + 5)
    assert build_index(dump, tmp_path / "index").added == len(raw) - first - 6
    assert build_index(dump, tmp_path / "index").added == 0
    with FakeNode(raw, 0, verbose, "regtest") as node:
        expected = index_of(node.url, tmp_path, from_height=first)
    found = open_index(tmp_path / "index")
    assert_same_summary(found, expected)
    for ours, theirs in zip(all_transactions(found), all_transactions(expected), strict=True):
        assert ours.outputs == theirs.outputs
        for spent, truth in zip(ours.inputs, theirs.inputs, strict=True):
            assert spent.value == truth.value
            assert owner_script(spent.script) == owner_script(truth.script)


def test_the_recorded_bitcoin_etl_export(run, data, tmp_path):
    outcome = run("index", data / "dumps", "--index", tmp_path / "index", "--json")
    counts = [outcome.json[name] for name in ("blocks", "transactions", "inputs", "outputs")]
    assert counts == [2, 4, 3, 4]
    assert outcome.json["tip_hash"].endswith("f1fde793dcdc964266")
    notice = build_index(data / "dumps", tmp_path / "index").notices[0]
    assert notice.code == "not_dump_files"
    assert notice.fields["files"].endswith("bigquery-transactions-schema.json")
    assert notice in outcome.err
    alone = build_index(data / "dumps/bitcoin-etl-transactions.json", tmp_path / "alone")
    assert alone.summary.transactions == 4


def test_our_bigquery_rows_follow_its_recorded_schema(data, recorded):
    schema = json.loads((data / "dumps/bigquery-transactions-schema.json").read_bytes())
    fields = {field["name"]: {f["name"] for f in field.get("fields", [])} for field in schema}
    row = list(transaction_rows([recorded[1]], "bigquery"))[1]
    assert row.keys() <= fields.keys()
    assert all(row[side][0].keys() <= fields[side] for side in ("inputs", "outputs"))


@pytest.mark.parametrize("form", ["gzip", "bom and crlf", "array", "with blocks", "decimals"])
def test_other_ways_of_saving_give_the_same_index(simulated, expected, tmp_path, form):
    rows = list(transaction_rows(simulated[2], "etl"))
    path = write_rows(
        tmp_path / "rows.json", rows + block_rows(simulated[2]) * (form == "with blocks")
    )
    if form == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    elif form == "bom and crlf":
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    elif form == "array":
        path.write_text(json.dumps(rows, indent=1))
    elif form == "decimals":  # BigQuery's NUMERIC, exported as Parquet
        exact = pl.element().struct.with_fields(pl.field("value").cast(pl.Decimal(38, 9)))
        table = pl.read_ndjson(path, infer_schema_length=None)
        table.with_columns(pl.col("inputs", "outputs").list.eval(exact)).write_parquet(path)
    assert_same_index(index_of(DumpFeed(path), tmp_path), expected)


def test_btc_as_doubles_become_exact_satoshis(simulated, tmp_path):
    chance = random.Random(2)
    amounts = [29_000_000, 1, 21 * 10**14 - 1, *(chance.randrange(21 * 10**14) for _ in range(40))]
    rows = [row for row in transaction_rows(simulated[2], "aws") if row["is_coinbase"]]
    rows = rows[: len(amounts)]
    for row, amount in zip(rows, amounts, strict=True):
        row["outputs"] = [row["outputs"][0] | {"value": float(Decimal(amount) / 10**8)}]
        row["output_count"] = 1
    rows[0]["outputs"][0]["value"] = 0.29
    assert index_rows(rows, tmp_path, "rows.parquet").graph.value[:].tolist() == amounts


def test_a_gap_is_named(simulated, tmp_path):
    rows = [r for r in transaction_rows(simulated[2], "etl") if r["block_number"] not in (7, 8)]
    with pytest.raises(InputError, match="lacks the transactions of blocks 7 to 8"):
        index_rows(rows, tmp_path)
    assert index_rows(rows, tmp_path, to_height=6).tip().height == 6
    with pytest.raises(InputError, match="none of the heights"):
        index_rows(rows, tmp_path, from_height=10**6)


@pytest.mark.parametrize(
    ("style", "lost", "with_blocks", "message"),
    [
        ("etl", 5, False, "it has 644 of 645 transactions"),
        ("etl", 644, True, "it has 644 of 645 transactions"),
        ("bigquery", 5, True, "it has 644 of 645 transactions"),
        ("bigquery", 0, False, "not one coinbase"),
        ("bigquery", 5, False, "claims more fees than its transactions pay"),
        ("etl", 644, False, "claims more fees than its transactions pay"),
    ],
)
def test_a_missing_transaction_is_noticed(recorded, tmp_path, style, lost, with_blocks, message):
    rows = list(transaction_rows([recorded[1]], style))
    del rows[lost]
    with pytest.raises(InputError, match=f"rows.json, block 739990: .*{message}"):
        index_rows(rows + block_rows([recorded[1]]) * with_blocks, tmp_path)


def test_wtxids_in_place_of_txids_are_noticed(data, tmp_path):
    raw = (data / "blocks/831328-831335/0831328.bin").read_bytes()
    (block,) = verbose_blocks([raw], 831328)
    rows = list(transaction_rows([block], "etl"))
    wrong = [row | {"hash": each["hash"]} for row, each in zip(rows, block["tx"], strict=True)]
    for dump in wrong, wrong + block_rows([block]):
        with pytest.raises(InputError, match="wtxids"):
            index_rows(dump, tmp_path)
    both = [row | {"txid": true["hash"]} for row, true in zip(wrong, rows, strict=True)]
    assert index_rows(both, tmp_path).transaction(rows[5]["hash"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row["outputs"][0].update(value=0.5), "not a whole number of satoshis"),
        (lambda row: row["outputs"][0].update(value=None), "not a whole number of satoshis"),
        (lambda row: row["outputs"][0].update(value="much"), "not laid out like a dump"),
        (lambda row: row["outputs"][0].update(script_hex="zz"), "script_hex that is not hex"),
        (lambda row: row["outputs"][0].update(script_hex=None), "lacks a whole script_hex"),
        (lambda row: row["outputs"][0].update(index=99), "lacks some of its outputs"),
        (lambda row: row["inputs"].pop(), "as many inputs as its input_count"),
        (lambda row: row["inputs"][0].update(value=-3), "input whose value"),
        (lambda row: row["inputs"][0].update(spent_output_index=None), "spent_output_index"),
        (lambda row: row["inputs"][0].update(spent_transaction_hash="ab"), "64 hex digits"),
        (lambda row: row.update(hash="x" * 64), "hash that is not hex"),
        (lambda row: row.update(block_number=None), "not a whole transaction"),
        (lambda row: row.update(block_number=-4), "-4, which is no height"),
        (lambda row: row.update(block_hash="00" * 32), "two blocks at height 739990"),
    ],
)
def test_a_bad_row_is_named(recorded, tmp_path, change, message):
    rows = list(transaction_rows([recorded[1]], "etl"))
    change(rows[7])
    with pytest.raises(InputError, match=message) as failure:
        index_rows(rows, tmp_path)
    assert str(tmp_path / "dump") in str(failure.value)
    assert "transaction '" not in str(failure.value) or rows[7]["hash"] in str(failure.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.json", r"t.json, line \d+: "), ("t.parquet", "t.parquet is damaged"), ("t.gz", "damaged")],
)
def test_a_file_that_was_cut_short_is_named(recorded, tmp_path, name, message):
    path = write_rows(tmp_path / name, transaction_rows([recorded[1]], "aws"))
    content = gzip.compress(path.read_bytes(), 1) if name == "t.gz" else path.read_bytes()
    path.write_bytes(content[:-100])
    with pytest.raises(InputError, match=message):
        index_of(DumpFeed(path), tmp_path)


def test_an_endless_line_and_a_bomb_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 1 << 20)
    start = b'{"hash": "", "block_number": 1'
    (tmp_path / "line.json").write_bytes(start + b" " * 10**7)
    (tmp_path / "bomb.json.gz").write_bytes(gzip.compress(start + b"}" + b"\n" * 10**7))
    for name, message in ("line.json", "a line of over"), ("bomb.json.gz", "200 times its size"):
        with pytest.raises(InputError, match=message):
            list(files.find_tables(tmp_path / name)[0][0].chunks(1000))


def test_a_stale_block_is_left_out_and_a_reorg_undone(data, tmp_path):
    raw = list(raw_blocks(data / "blocks/fork"))
    old, new = list(verbose_blocks(raw[:5], 0)), list(verbose_blocks(raw[:3] + raw[5:], 0))
    build_index(write_dump(tmp_path / "dump/old", old, "aws"), tmp_path / "index")
    write_dump(tmp_path / "dump/new", new, "aws")
    assert build_index(tmp_path / "dump", tmp_path / "index").undone == 2
    assert_same_index(open_index(tmp_path / "index"), index_of(data / "blocks/fork", tmp_path))
    shutil.rmtree(tmp_path / "dump/new/blocks")
    with pytest.raises(InputError, match="two blocks at height 3"):
        index_of(tmp_path / "dump", tmp_path)


def test_the_network_comes_from_the_addresses(simulated, recorded, tmp_path):
    rows = list(transaction_rows(simulated[2][-3:], "etl"))
    assert index_rows(rows, tmp_path).network is REGTEST
    with pytest.raises(InputError, match="not those of signet"):
        index_rows(transaction_rows([recorded[1]], "etl"), tmp_path, network=SIGNET)


def test_a_blocks_table_alone_says_what_is_missing(recorded, tmp_path):
    with pytest.raises(InputError, match="Give the transactions table"):
        index_rows(block_rows([recorded[1]]), tmp_path)


def test_only_tables_are_taken_for_a_dump(data):
    assert is_dump(data / "dumps")
    assert not any(is_dump(data / other) for other in ("blocks", "esplora", "rpc"))
