"""The public sets, from made-up copies on a loopback mirror."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from hacktrace import InputError, add_label_set, add_public_labels, label_sets, load_labels
from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.networks import MAINNET
from hacktrace.labels import PUBLIC_SETS, is_sanctioned, is_swap_service
from tests.esplora_server import impatient  # noqa: F401
from tests.loopback import LoopbackServer, Reply

pytestmark = pytest.mark.usefixtures("impatient", "home")

A = [address_of(b"\x00\x14" + bytes([at]) * 20, MAINNET) for at in range(12)]
PATHS = {public.name: "/" + public.url.removeprefix("https://") for public in PUBLIC_SETS}
BOOK = f"""const imports = [["okex", "./okex.js"], ["chakra", "./chakra.js"]];
const lbank = ['{A[3]}'];
module.exports = {{
  lbank,
  binance: [
    "{A[4]}", // it's in https://example.org/[proof]
    // "{A[5]}",
    /* "{A[5]}", */
  ],
  fbiDprk: ["{A[5]}"],
  "not-binance": ["{A[5]}"],
  avalanche: ["{A[6]}"],
}};"""


def packs(*addresses, **more):
    tags = ", ".join(f"{{address: {address}}}" for address in addresses)
    files = {"a": f"label: reserves\nactor: binance\ncategory: exchange\ntags: [{tags}]", **more}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(f"graphsense-tagpacks-master/packs/{name}.yaml", text)
    return content.getvalue()


def sdn(address):
    listed = f"<idType>Digital Currency Address - XBT</idType><idNumber>{address}</idNumber>"
    entry = f"<lastName>SOMEONE</lastName><idList><id>{listed}</id></idList>"
    return f"<sdnList><sdnEntry>{entry}</sdnEntry></sdnList>".encode()


def vaults(address):
    both = [{"chain": "ETH", "address": "0x" + "a" * 40}, {"chain": "BTC", "address": address}]
    return json.dumps([{"status": "ActiveVault", "addresses": both}]).encode()


@pytest.fixture
def mirror():
    files = {
        PATHS["public-graphsense"]: packs(A[0], A[1], A[11]),
        PATHS["public-ofac"]: sdn(A[2]),
        PATHS["public-defillama"]: BOOK.encode(),
        PATHS["public-defillama"].replace("index", "okex"): f"module.exports = ['{A[7]}']".encode(),
        PATHS["public-thorchain"]: vaults(A[8]),
        PATHS["public-maya"]: vaults(A[9]),
    }

    def serve(path, *_):
        found = files.get(path.removeprefix("/sesame").partition("?")[0], Reply(404))
        return found if isinstance(found, Reply) else Reply(200, found)

    with LoopbackServer(serve) as server:
        server.files = files
        yield server


def known():
    return {A.index(address): each.label for address, each in load_labels().verdicts(A).items()}


def test_one_command_adds_every_set_with_its_credit(run, mirror):
    outcome = run("labels", "add", "--public", "--mirror", mirror.origin)
    assert outcome.status == 0
    labels = known()
    assert {at: label.holder for at, label in labels.items()} == {
        **dict.fromkeys([0, 1, 4, 11], "Binance"),
        2: "SOMEONE",
        3: "LBank",
        6: "Avalanche Bridge",
        7: "OKX",
        8: "THORChain",
        9: "Maya Protocol",
    }
    assert {at for at in labels if is_swap_service(labels[at])} == {6, 8, 9}
    assert {at for at in labels if is_sanctioned(labels[at])} == {2}
    assert {at for at in labels if labels[at].defines_cluster} == {3, 4, 7}
    credits = {(each.name, each.licence, each.credit) for each in PUBLIC_SETS}
    assert {(each.name, each.licence, each.credit) for each in label_sets()} == credits
    assert all(each.credit in outcome.out for each in PUBLIC_SETS)
    assert sorted(mirror.requests) == sorted(mirror.files)


def test_an_update_drops_a_delisted_address_but_keeps_a_retired_vault(mirror):
    add_public_labels(mirror=mirror.origin)
    mirror.files |= {PATHS["public-ofac"]: sdn(A[5]), PATHS["public-thorchain"]: vaults(A[10])}
    result = add_public_labels(mirror=mirror.origin)
    assert [each.labels for each in result.added] == [3, 1, 4, 2, 1]
    assert set(known()) == set(range(12)) - {2}


@pytest.mark.parametrize(
    "name", ["public-graphsense", "public-ofac", "public-defillama", "public-maya"]
)
@pytest.mark.parametrize(
    "fault",
    [Reply(503), Reply(200, b"<html>Log in"), Reply(200, b"[]"), Reply(200, b"\xff\x00PK")],
    ids=["busy", "page", "empty", "garbage"],
)
def test_a_failing_set_keeps_its_copy_and_the_others_are_updated(run, mirror, name, fault):
    add_public_labels(name, mirror=mirror.origin)
    (older,) = label_sets()
    before = older.path.read_bytes()
    mirror.files[PATHS[name]] = fault
    outcome = run("labels", "add", "--public", "--mirror", mirror.origin, "--json")
    assert (outcome.status, outcome.json["failed"], len(outcome.json["added"])) == (3, [name], 4)
    assert [each["code"] for each in outcome.json["notice_codes"]] == ["public_set_not_updated"]
    assert name in outcome.err
    assert older.path.read_bytes() == before


def test_a_set_is_not_stored_in_part(mirror):
    del mirror.files[PATHS["public-defillama"].replace("index", "okex")]
    result = add_public_labels("public-defillama", mirror=mirror.origin)
    assert ([each.code for each in result.notices], label_sets()) == (["public_set_not_added"], [])


def test_a_faulty_pack_is_left_out_and_named(mirror):
    mirror.files[PATHS["public-graphsense"]] = packs(A[0], bad="tags: [{label: X}]")
    (added,) = add_public_labels("public-graphsense", mirror=mirror.origin).added
    (notice,) = added.notices
    assert (added.labels, notice.code) == (1, "label_file_skipped")
    assert notice.fields["cause"].startswith("graphsense-tagpacks-master/packs/bad.yaml, line 1")


def test_a_much_smaller_copy_and_a_set_of_ones_own_need_overwrite(mirror, tmp_path):
    names = "public-graphsense", "public-maya"
    add_public_labels(names[0], mirror=mirror.origin)
    mirror.files[PATHS[names[0]]] = packs(A[0])
    (tmp_path / "own.csv").write_text(f"address,label\n{A[5]},Mine\n")
    add_label_set(tmp_path / "own.csv", names[1])
    assert add_public_labels(names, mirror=mirror.origin).failed == names
    assert set(known()) == {0, 1, 5, 11}
    assert add_public_labels(names, mirror=mirror.origin, overwrite=True).failed == ()
    assert set(known()) == {0, 9}


def test_a_mirrors_key_is_neither_shown_nor_stored(run, mirror):
    mirror.files[PATHS["public-maya"]] = Reply(403, b"bad key sesame")
    mirror.files[PATHS["public-graphsense"]] = packs(A[0], sesame="tags: [*sesame]")
    url = f"{mirror.origin}/sesame?key=sesame"
    outcome = run("labels", "add", "--public", "--mirror", url, "--json")
    assert outcome.json["failed"] == ["public-maya"]
    assert "sesame" not in f"{outcome} {label_sets()} {load_labels().table().rows()}"


def test_wrong_usage_fetches_nothing(run, mirror):
    at = "--mirror", mirror.origin
    for wrong in (
        (),
        at,
        ("a.csv", *at),
        ("a.csv", "--public", *at),
        ("--public", "--sheet", "a", *at),
    ):
        assert run("labels", "add", *wrong).status == 2
    with pytest.raises(InputError, match="public-ofac"):
        add_public_labels("ofac", mirror=mirror.origin)
    assert mirror.requests == []


def test_the_manual_repeats_the_table():
    lines = (Path(__file__).parents[2] / "docs/labels.md").read_text("utf-8").splitlines()
    for each in PUBLIC_SETS:
        (row,) = [line for line in lines if line.startswith(f"| [{each.name}]({each.url})")]
        assert row.endswith(f"| {each.licence} | {each.credit} |")
