import gzip
import io
import json
import zipfile
from datetime import date

import polars as pl
import pytest

from hacktrace import Dialect, InputError, Kind, load_labels

LEGACY = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
SEGWIT = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"
ETHER = "0x" + "ab" * 20
CLEAN = f"""address,label,category,date,confidence
{LEGACY},Börse,exchange,2023-01-31,90
{SEGWIT},Court,seized,2023-02-01,
{ETHER},Gang,sanction,,50
00123,First Bank,bank,2023-02-14,100
"""
EXPECTED = [
    (LEGACY, "Börse", "service", "2023-01-31", 90, True),
    (SEGWIT, "Court", "seized", "2023-02-01", 30, True),
    (ETHER, "Gang", "abuse", None, 50, False),
    ("00123", "First Bank", "service", "2023-02-14", 100, True),
]


def meaning(labels):
    columns = "subject", "label", "kind", "date", "level", "defines_cluster"
    return labels.table().select(columns).rows()


def with_dates(text, *dates):
    for iso, written in zip(("2023-01-31", "2023-02-01", "2023-02-14"), dates, strict=True):
        text = text.replace(iso, written)
    return text


def as_workbook():
    table = pl.read_csv(CLEAN.encode(), schema_overrides={"address": pl.String, "date": pl.Date})
    assert table["date"][0] == date(2023, 1, 31)
    table.write_excel(content := io.BytesIO())
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";").replace(";90", ";0,9").replace(";50", ";50 %"),
    "tabs and spaces": CLEAN.replace(",", " \t "),
    "title and gaps": "Our labels\n\n" + CLEAN.replace("\n", "\n,,,,\n\n") + "# the end\n",
    "headers": CLEAN.replace("address,label,category", "Wallet Address,Entity Name,TYPE"),
    "case": CLEAN.replace(SEGWIT, SEGWIT.upper()).replace("ab", "AB").replace("exch", "Exch"),
    "numbers": CLEAN.replace(",50", ",5e1").replace("First Bank", "First\xa0Bank"),
    "accents": CLEAN.replace("ö", "o\u0308"),
    "day first": with_dates(CLEAN, "31/01/2023", "01/02/2023", "14/02/2023"),
    "excel dates": with_dates(CLEAN, "44957", "44958", "44971"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "workbook": as_workbook(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(load, way):
    labels = load("labels.csv", SAVED[way])
    assert meaning(labels) == EXPECTED
    assert labels.notices == ()


def test_another_encoding_is_named_and_never_guessed(load):
    with pytest.raises(InputError, match=r"line 2: this is not UTF-8.*`encoding="):
        load("labels.csv", CLEAN.encode("cp1252"))
    assert meaning(load("l.csv", CLEAN.encode("cp1252"), dialect=Dialect("cp1252"))) == EXPECTED


@pytest.mark.parametrize(
    ("category", "kind"),
    [
        ("Centralized Exchanges", Kind.SERVICE),
        ("mixing_service", Kind.SERVICE),
        ("defi_bridge", Kind.SERVICE),
        ("exchange; sanctioned", Kind.SERVICE),
        ("exchange hack", Kind.THIEF),
        ("Law enforcement", Kind.SEIZED),
        ("returned to victim", Kind.RETURNED),
        ("gov_black_list", Kind.ABUSE),
        ("payment_card_fraud", Kind.ABUSE),
        ("SIM swap", Kind.OTHER),
        ("bank fraud", Kind.ABUSE),
        ("government sanction", Kind.ABUSE),
        ("Exchange hot wallet", Kind.SERVICE),
        ("Exchange (KYC)", Kind.SERVICE),
        ("defi_token", Kind.OTHER),
        ("non-custodial wallet", Kind.OTHER),
        ("possible exchange", Kind.OTHER),
        ("exchange?", Kind.OTHER),
        ("miner", Kind.OTHER),
    ],
)
def test_categories_in_peoples_words(load, category, kind):
    assert (
        load("l.csv", f"address,label,category\na,b,{category}").verdicts(["a"])["a"].kind is kind
    )


@pytest.mark.parametrize(
    ("text", "code", "fields"),
    [
        (f"address,label,category\n{LEGACY[:-1]}b,X,exchange", "label_address_invalid", {}),
        ("address,label,category\n1A1zP…ivfNa,X,exchange", "label_address_invalid", {}),
        (
            "address,label,category\na,X,exchnage",
            "label_category_unknown",
            {"values": "'exchnage'"},
        ),
        ("address,label\na,X", "labels_without_category", {}),
        ("address,label,category\na,X,user\nb,,", "label_rows_blank", {"count": 1}),
        (
            "address,label,category,confidence\na,X,exchange,meh",
            "label_confidence_unknown",
            {"values": "'meh'"},
        ),
        ("address,label,category,confidence\na,X,exchange,low", "label_confidence_low", {}),
        (f"{LEGACY}\n{SEGWIT}\n", "labels_only_addresses", {"label": "l"}),
    ],
)
def test_a_label_that_will_not_do_what_it_seems_to_is_announced(load, text, code, fields):
    labels = load("l.csv", text)
    assert [each.code for each in labels.notices] == [code]
    assert labels.notices[0].fields.items() >= {"origin": "l.csv", **fields}.items()
    assert not any(verdict.stops for verdict in labels.verdicts(["a", LEGACY]).values())


def test_services_without_a_name_stay_apart(load):
    rows = load("l.csv", "address,label,category\na,,exchange\nb,,exchange").table()
    assert rows["label"].to_list() == ["exchange at a", "exchange at b"]


def test_a_column_can_keep_a_label_from_spreading(load):
    text = "address,label,category,is_cluster_definer\na,X,exchange,no\nb,X,user,TRUE\nc,X,atm,"
    assert load("l.csv", text).table(defining=True)["subject"].to_list() == ["b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,category\nX,exchange", "no address column"),
        ("address,label,category\n,X,exchange", "row 2.*is not an address"),
        ("address,label,category\n", "holds no labels"),
        ("address,label,defines_cluster\na,X,often", "row 2.*neither true nor false"),
        ('{"type": "addr", "ref": "a"}\n{"type": 5}', "line 2: this is not a BIP-329 record"),
        ("<html><body>Moved</body></html>", "not OFAC's"),
        ("<sdnList><sdnEntry>", "not well-formed XML"),
    ],
)
def test_a_bad_file_is_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load("l.csv", text)


def test_the_bip329_vectors(data):
    labels = load_labels([data / "labels/bip329.jsonl"], stored=False)
    txid = "f91d0a8a78462bc59398f2c5d7a84fcff491c26ba54c4833478b202796c8aafd"
    address = "bc1q34aq5drpuwy3wgl9lhup9892qp6svr8ldzyy7c"
    assert [each.label for each in labels.on([address])[address]] == ["Address", "Public Key"]
    named = dict(labels.table().select("subject", "label").rows())
    assert (named[txid], named[f"{txid}:1"]) == ("Transaction", "Output")
    assert f"{txid}:0" not in named
    assert set(labels.table()["kind"]) == {"other"}
    assert [(n.code, n.fields["type"], n.fields["count"]) for n in labels.notices] == [
        ("label_records_left_out", kind, 1) for kind in ("input", "xpub")
    ]


def test_the_public_sanctions_list(data, load):
    path = data / "labels/sanctioned_addresses_XBT.txt"
    listed = path.read_text().split()
    verdicts = load_labels([path], stored=False).verdicts(listed)
    assert verdicts.keys() == set(listed)
    assert {verdict.kind for verdict in verdicts.values()} == {Kind.ABUSE}
    as_json = load("sanctioned_addresses_XBT.json", json.dumps(listed, indent=1))
    assert as_json.on(listed).keys() == set(listed)


def test_sdn_remarks_are_joined_with_their_continuation(load, tmp_path):
    remarks = (
        f"Digital Currency Address - ETH {ETHER}; alt. Digital Currency Address - XBT {LEGACY}."
    )
    remarks = "x" * (1_010 - len(remarks)) + "; " + remarks
    sdn = f'7,"GANG, The",-0- ,"CYBER2",{"-0- ," * 7}"{remarks[:1000]}"\r\n\x1a'
    cut = load("sdn.csv", sdn)
    assert cut.table()["subject"].to_list() == [ETHER]
    assert (cut.notices[0].code, cut.notices[0].fields["count"]) == ("sanctions_cut_off", 1)
    (tmp_path / "SDN_COMMENTS.CSV").write_text(f'7,"{remarks[1000:]}"\r\n\x1a')
    whole = load_labels([tmp_path], stored=False)
    assert whole.table().select("subject", "label").rows() == [
        (ETHER, "GANG, The"),
        (LEGACY, "GANG, The"),
    ]
    assert whole.notices == ()


ADVANCED = f"""<?xml version="1.0"?><Sanctions xmlns="urn:any">
<ReferenceValueSets><FeatureTypeValues><FeatureType ID="1">Website</FeatureType>
<FeatureType ID="2">Digital Currency Address - USDT</FeatureType></FeatureTypeValues>
</ReferenceValueSets><DistinctParties><DistinctParty><Profile><Identity>
<Alias Primary="false"><DocumentedName><P><NamePartValue>Alias</NamePartValue></P></DocumentedName>
</Alias><Alias Primary="true"><DocumentedName><P><NamePartValue>The</NamePartValue></P>
<P><NamePartValue>Gang</NamePartValue></P></DocumentedName></Alias></Identity>
<Feature FeatureTypeID="1"><V><VersionDetail>site</VersionDetail></V></Feature>
<Feature FeatureTypeID="2"><V><VersionDetail>{LEGACY}</VersionDetail></V></Feature>
</Profile></DistinctParty></DistinctParties></Sanctions>"""
PLAIN_XML = f"""<sdnList><sdnEntry><firstName>The</firstName><lastName>Gang</lastName><idList>
<id><idType>Passport</idType><idNumber>1</idNumber></id>
<id><idType>Digital Currency Address - XBT</idType><idNumber>{LEGACY}</idNumber></id>
</idList></sdnEntry></sdnList>"""


@pytest.mark.parametrize("text", [ADVANCED, PLAIN_XML], ids=["advanced", "plain"])
def test_ofacs_xml(load, text):
    assert meaning(load("sdn.xml", text)) == [(LEGACY, "The Gang", "abuse", None, 60, False)]


def archive(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, text in files.items():
            packed.writestr(name, text)
    return content.getvalue()


def test_a_repositorys_archive_gives_its_packs_and_names_what_it_skips(load):
    files = {
        "repo/packs/a.yaml": "header: !include header.yaml\ntags: [{address: a}]",
        "repo/packs/header.yaml": "label: X",
        "repo/actors/all.actorpack.yaml": "actors: []",
        "repo/.github/ci.yml": "on: [",
        "repo/README.md": "Packs",
        "repo/tool.py": "",
    }
    labels = load("master", archive(files))
    assert labels.table().select("subject", "origin").rows() == [("a", "repo/packs/a.yaml")]
    assert [(each.code, each.fields) for each in labels.notices] == [
        ("not_label_files", {"count": 1, "files": "repo/tool.py"})
    ]
    with pytest.raises(InputError, match=r"repo\.zip/repo/bad\.yaml, line 1"):
        load("repo.zip", archive({**files, "repo/bad.yaml": "tags: [{label: X}]"}))


def test_an_archive_that_is_damaged_or_unpacks_too_far_is_refused(load):
    with pytest.raises(InputError, match="Cannot unpack"):
        load("a.zip", archive({"a.csv": CLEAN})[:-30])
    with pytest.raises(InputError, match="past the limit"):
        load("a.zip", archive({"a.csv": bytes(65 * 2**20)}))
