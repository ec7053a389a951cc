import json
import zipfile
from pathlib import Path

import polars as pl
import pytest

from hacktrace import add_label_set, label_sets, load_labels
from hacktrace.labels import STOPPING
from tests.loopback import LoopbackServer, Reply

ADDRESS = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
TABLE = f"address,label,category\n{ADDRESS},Shop,exchange\nb,Someone,user\n"

LABELLED = "bc1qcmqun2wg2sl3unxesqryeutztm4kr2g8ga6qem"


@pytest.fixture
def table(home, tmp_path):
    path = tmp_path / "My Labels.csv"
    path.write_text(TABLE)
    return path


def test_a_set_is_added_once_and_outlives_its_file(run, table):
    added = run("labels", "add", table, "--json").json
    assert (added["name"], added["labels"], added["stopping"]) == ("my-labels", 2, 1)
    from_file = load_labels([table], stored=False).table()
    table.unlink()
    assert load_labels().table().equals(from_file)
    assert load_labels().table(STOPPING, defining=True)["script"][0][:3] == b"\x76\xa9\x14"
    assert run("labels", "list", "--json").json == [added]
    assert "Shop, which ends a trace as service" in run("labels", "show", ADDRESS).out
    assert run("labels", "remove", "my-labels").status == 0
    assert not load_labels()
    assert "No label sets" in run("labels", "list").out


def test_a_set_is_replaced_only_when_asked_and_only_by_a_good_one(run, table):
    run("labels", "add", table)
    assert "--overwrite" in run("labels", "add", table).err
    table.write_text("nonsense\n")
    assert run("labels", "add", table, "--overwrite").status == 1
    assert len(load_labels()) == 2
    table.write_text(TABLE + "c,Third,atm\n")
    assert run("labels", "add", table, "--overwrite", "--json").json["labels"] == 3


def test_a_label_in_a_file_and_in_a_set_counts_once(table):
    add_label_set(table)
    assert len(load_labels([table]).on([ADDRESS])[ADDRESS]) == 1


def test_a_name_is_never_a_path(run, table):
    assert "cannot name a label set" in run("labels", "add", table, "--name", "../x").err
    assert "cannot name a label set" in run("labels", "remove", "../x").err
    assert "Stored sets: none" in run("labels", "remove", "absent").err


def test_columns_can_be_named(run, table):
    table.write_text(f"Konto;Wer;Art\n{ADDRESS};Shop;exchange\n")
    columns = ["--column=address=Konto", "--column=label=Wer", "--column=category=Art"]
    assert run("labels", "add", table, *columns, "--json").json["stopping"] == 1


def test_a_mistyped_address_is_not_called_unlabelled(run, home):
    assert "checksum fails" in run("labels", "show", ADDRESS[:-1] + "b").err
    assert run("labels", "show", ADDRESS, "--json").json[0]["verdict"] is None


def test_a_download_keeps_no_credentials(run, home):
    replies = {"/l.csv": Reply(body=TABLE.encode()), "/page": Reply(body=b"<!DOCTYPE html>")}
    replies["/bad.yaml"] = Reply(body=b"tags: [{label: X}]")
    with LoopbackServer(lambda path, *_: replies.get(path.partition("?")[0], Reply(404))) as server:
        url = server.origin.replace("//", "//user:secret@") + "/l.csv?key=secret"
        assert run("labels", "add", url, "--json").json["source"] == server.origin
        assert "web page" in run("labels", "add", f"{server.origin}/page").err
        assert "404" in run("labels", "add", f"{server.origin}/absent.csv").err
        bad = f"{server.origin}/bad.yaml"
        message = run("labels", "add", bad, "--name", "mine").err
        assert server.origin in message and "mine.yaml, line 1" in message
    (stored,) = label_sets()
    assert b"secret" not in stored.path.read_bytes()
    assert load_labels().verdicts([ADDRESS])[ADDRESS].stops


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-20], lambda b: b"", lambda b: bytes(900) + b[900:]]
)
def test_a_damaged_set_says_how_to_mend_it(run, table, damage):
    path = add_label_set(table, "mine").path
    path.write_bytes(damage(path.read_bytes()))
    assert "hacktrace labels remove mine" in run("labels", "show", ADDRESS).err
    assert run("labels", "remove", "mine").status == 0


def test_a_newer_set_is_refused(run, table):
    path = add_label_set(table).path
    rows = pl.read_parquet(path.read_bytes())
    rows.write_parquet(path, metadata={"hacktrace labels": json.dumps({"version": 3})})
    assert "Upgrade hacktrace" in run("labels", "list").err


def test_a_home_with_pattern_characters(table, tmp_path, monkeypatch):
    monkeypatch.setenv("HACKTRACE_HOME", str(tmp_path / "[a] home*"))
    add_label_set(table)
    assert ADDRESS in load_labels().on([ADDRESS])


def test_a_sets_notices_keep_their_codes(table):
    table.write_text("address,label\na,Shop\n")
    add_label_set(table)
    (notice,) = label_sets()[0].notices
    assert (notice.code, notice.fields) == ("labels_without_category", {"origin": table.name})


def test_a_set_of_format_1_opens_with_its_sentences(home):
    with zipfile.ZipFile(Path(__file__).parents[1] / "released/format-1.zip") as released:
        path = Path(released.extract("home/data/labels/exchanges.parquet", home.parent))
    (stored,) = label_sets()
    assert stored.labels == load_labels().table().height > 0
    described = json.loads(pl.read_parquet_metadata(path)["hacktrace labels"])
    metadata = {"hacktrace labels": json.dumps(described | {"notices": ["As it was said."]})}
    pl.read_parquet(path.read_bytes()).write_parquet(path, metadata=metadata)
    assert (described["version"], label_sets()[0].notices) == (1, ("As it was said.",))


@pytest.mark.parametrize(
    ("name", "category", "label", "kind"),
    [
        ("10-exchange-wallets.csv", "exchange", "Madeup Exchange", "service"),
        ("11-ransom-export.json", "ransomware", "Madeuplock", "abuse"),
    ],
)
def test_a_category_for_labels_that_have_none(run, data, home, name, category, label, kind):
    file = data / "small" / name
    assert [notice.code for notice in add_label_set(file).notices] == ["labels_without_category"]
    added = run("labels", "add", file, "--overwrite", "--category", category, "--json").json
    verdict = load_labels().verdicts([LABELLED])[LABELLED]
    assert (added["notices"], verdict.name, verdict.kind) == ([], label, kind)


def test_a_stated_category_is_kept(home, tmp_path):
    (tmp_path / "mixed.csv").write_text("address,label,category\na,A,scam\nb,B, \n")
    (tmp_path / "Kraken.txt").write_text(f"address\n{LABELLED}\n")
    for name in ("mixed.csv", "Kraken.txt"):
        add_label_set(tmp_path / name, category="exchange")
    assert sorted(load_labels().table()["label", "kind"].rows()) == [
        *(("A", "abuse"), ("B", "service"), ("Kraken", "service"))
    ]


def test_one_list_in_two_formats_gives_each_label_once(data, home):
    folder = data / "small/19-sanctions"
    assert len(load_labels(folder).origins) == 2
    assert add_label_set(folder).labels == len(load_labels().on([LABELLED])[LABELLED]) == 1
