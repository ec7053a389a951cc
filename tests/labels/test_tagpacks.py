import csv

import pytest
import yaml

from hacktrace import InputError, Kind, load_labels
from hacktrace.labels import cautions, labels_in

ADDRESS = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
PACK = f"label: Shop\ncategory: exchange\ntags:\n- address: {ADDRESS}\n"


@pytest.fixture(scope="module")
def public(data):
    return load_labels([data / "labels/tagpacks"], stored=False)


def test_every_public_tag_is_read_as_pyyaml_reads_it(data, public):
    expected = []
    for path in sorted((data / "labels/tagpacks").iterdir()):
        pack = yaml.load(path.read_text(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        for tag in ({**pack, **tag} for tag in pack["tags"]):
            if tag["currency"] not in ("BCH", "BSV", "BTG", "LTC") or tag["address"][0] not in "13":
                defines = tag.get("is_cluster_definer") == "true"
                said = " ".join(tag["label"].split()), tag["source"], tag.get("lastmod"), defines
                expected.append((tag["address"].strip().lower(), *said))
    ours = labels_in(public.table())
    assert len(ours) > 9_000
    found = [(x.subject.lower(), x.label, x.source, x.date, x.defines_cluster) for x in ours]
    assert [*dict.fromkeys(found)] == [*dict.fromkeys(expected)]


def test_the_bitfinex_thiefs_addresses_are_no_exchange(data, public):
    with (data / "thefts/bitfinex-first-hop/transfers.csv").open() as file:
        receivers = {row["to"] for row in csv.DictReader(file)}
    verdicts = public.verdicts(receivers).values()
    doubted = [
        each
        for each in verdicts
        if each.caution and "Bitfinex (exchange" in each.caution.fields["label"]
    ]
    assert len(doubted) == 196
    assert not any(each.stops or each.category == "exchange" for each in verdicts)


@pytest.mark.parametrize(
    ("subject", "kind"),
    [
        ("34xp4vRoCGJym3xR7yCVPFHoCNxv4Twseo", Kind.SERVICE),  # Binance
        ("3NDzzVxiLBUs1WPvVGRfCYDTAD2Ua2PvW4", Kind.SERVICE),  # a mixer, also sanctioned
        ("0x8589427373d6d84e98730d7795d8f6f8731fda16", Kind.SERVICE),  # Tornado Cash
        ("134r8iHv69xdT6p5qVKTsHrcUEuBVZAYak", Kind.ABUSE),  # Lazarus
        ("14QZ2wB8b8ZQNgb978Lwptdc8Vhv5aZQM2", Kind.THIEF),  # the Binance hack
        ("bc1qs604c7jv6amk4cxqlnvuxv26hv3e48cds4m0ew", Kind.OTHER),  # Wasabi's fees
    ],
)
def test_what_public_labels_mean(public, subject, kind):
    assert public.verdicts([subject])[subject].kind is kind


def test_a_bitcoin_cash_label_is_not_put_on_its_bitcoin_twin(data):
    labels = load_labels([data / "labels/tagpacks/satoshidice_bch.yaml"], stored=False)
    assert len(labels) == 2
    assert labels.on(["1DiceoejxZdTrYwu3FMP2Ldew91jq9L2u"]) == {}


def test_includes_work_from_the_folder_and_from_one_deep_file(data):
    folder = data / "labels/tagpack-includes"
    found = labels_in(load_labels([folder], stored=False).table())
    assert [each.label for each in found] == ["BadHack"] * 5
    assert [each.category for each in found].count("sextortion") == 1
    deep = load_labels([folder / "2021/01/special/20210106-special.yaml"], stored=False)
    assert deep.table()["confidence"].to_list() == ["forensic"]
    assert deep.notices[0].code == "label_address_invalid"


def test_a_tag_wins_over_the_header_which_wins_over_the_pack(load, tmp_path):
    (tmp_path / "header.yaml").write_text("label: Header\n")
    text = "header: !include header.yaml\n" + PACK + "- address: a\n  label: Own\n"
    assert load("packs/p.yaml", text).table()["label"].to_list() == ["Header", "Own"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../private.yaml", "outside the folder"),
        ("link.yaml", "outside the folder"),
        ("notes.txt", "not a YAML file"),
        ("absent.yaml", "Get the whole folder"),
        ("p.yaml", "cannot include another"),
    ],
)
def test_an_include_stays_among_the_packs(load, tmp_path, name, message):
    (tmp_path / "private.yaml").write_text("label: Private\n")
    (tmp_path / "packs").mkdir()
    (tmp_path / "packs/link.yaml").symlink_to(tmp_path / "private.yaml")
    with pytest.raises(InputError, match=message):
        load("packs/p.yaml", f"header: !include {name}\n{PACK}")


def test_scalars_stay_text(load):
    text = "label: no\nlastmod: 2021-01-02\ntags:\n- address: 0x00FF\n- address: 0012\n"
    rows = load("p.yml", "\ufeff" + text.replace("\n", "\r\n")).table()
    assert rows.select("subject", "label", "date").rows() == [
        ("0x00ff", "no", "2021-01-02"),
        ("0012", "no", "2021-01-02"),
    ]


def test_concepts_tag_types_and_transactions(load):
    labels = load(
        "p.yaml",
        f"""
        label: X
        concepts: [exchange, hot_wallet]
        tags:
        - {{address: inherits}}
        - {{address: replaces, concepts: [scam]}}
        - {{address: mentioned, tag_type: mention}}
        - {{address: hacked, abuse: service_hack}}
        - {{tx_hash: {"AB" * 32}, concepts: []}}
        """,
    )
    assert dict(labels.table().select("subject", "kind").rows()) == {
        "inherits": "service",
        "replaces": "abuse",
        "mentioned": "other",
        "hacked": "thief",
        "ab" * 32: "other",
    }


def test_honest_aliases_and_merges_work(load):
    text = "tags: [&a {address: x, label: &n Shop}, {<<: *a, address: y}, {address: z, label: *n}]"
    rows = load("p.yaml", text).table().select("subject", "label").rows()
    assert rows == [("x", "Shop"), ("y", "Shop"), ("z", "Shop")]


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(LAUGHS + PACK, "aliases expand past the limit", id="aliases"),
        pytest.param("tags: " + "[" * 40 + "]" * 40, "nested past the limit", id="nesting"),
        pytest.param("tags: " + "[" * 100_000, "nest", id="endless nesting"),
        pytest.param("label: " + "x" * 20_000 + "\ntags: []", "at most 10,000", id="long"),
        ("tags: &t [*t]", r"alias \*t names nothing"),
        (PACK + "  address: second\n", "line 5: 'address' is given twice"),
        (PACK + "- label: Nameless\n", "line 5: the tag has no address"),
        ("tags:\n- address: x\n", "line 2: the tag has no label"),
        (PACK + "  label: [a, b]\n", "the field label must be text"),
        (PACK + "  is_cluster_definer: perhaps\n", "must be true or false"),
        (PACK + "\t- address: y\n", "line 5: this is not valid YAML"),
        (PACK + "\x00", "not valid YAML"),
        (f"tags: [{ADDRESS}]", "must be a list of entries"),
        ("title: nothing", "not a TagPack"),
        ("tags: []", "holds no labels"),
        ("", "not a TagPack"),
    ],
)
def test_a_bad_pack_is_refused_with_its_place_and_cause(load, text, message):
    with pytest.raises(InputError, match=rf"p\.yaml.*{message}"):
        load("p.yaml", text)


def test_a_caution_about_many_addresses_is_given_once(run, data):
    transfers = data / "thefts" / "bitfinex-first-hop" / "transfers.csv"
    labels = data / "labels" / "tagpacks" / "hacks.yaml"
    notices = run("profile", transfers, "--date", "2016-08-02", "--labels", labels).err
    assert notices.count("The label Bitfinex") == 1
    with transfers.open() as file:
        verdicts = load_labels(labels, stored=False).verdicts(r["to"] for r in csv.DictReader(file))
    (caution,) = [
        each for each in cautions(verdicts.values()) if "Bitfinex" in each.fields["label"]
    ]
    assert (caution.code, caution.fields["count"]) == ("label_too_weak", 196)
    assert caution in notices
