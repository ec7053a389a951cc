import csv
from decimal import Decimal

from hacktrace import add_prices, trace_theft, write_requests
from tests.trace.chains import BTC, REST, Chain, address, labels_of


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def prose(path):
    return " ".join(path.read_text("utf-8").split())


def test_a_request_has_all_that_a_service_needs(run, traced, tmp_path):
    (tmp_path / "btc.csv").write_text("date,USD\n2023-11-14,35000\n2023-11-15,36000.10\n")
    add_prices(traced.case, tmp_path / "btc.csv")
    head = ["--sender", "Unit 7", "--reference", "C-1", "--police-reference", "P-2"]
    done = run("requests", traced.case, "--out", tmp_path / "out", *head, "--json")
    summary = [(r["label"], r["deposits"], r["stolen"]) for r in done.json["requests"]]
    assert summary == [("Kraken", 2, 6), ("Bitstamp", 1, 2)]
    letter = prose(tmp_path / "out" / "request-Kraken.txt")
    for expected in (
        "To: Kraken From: Unit 7 Case reference: C-1 Police reference: P-2",
        "theft of 10.00 BTC (350,000.00 USD at the time)",
        "We traced 6.00 BTC of it (215,000.50 USD on arrival)",
        "at least 4.00 BTC and at most 8.00 BTC",
        "Hold the customer accounts",
        "may be innocent",
        "labels.csv",
        f"Deposit 1 Address {address('kraken 2')} Transaction {traced.second} Block 800004 "
        "Time 2023-11-15 02:13:20 UTC Whole amount 10.00 BTC Stolen part 5.00 BTC "
        "Bounds at least 3.00 BTC, at most 7.00 BTC "
        "Worth 180,000.50 USD, at the price dated 2023-11-15 00:00:00 UTC Hops 3 "
        f"Link https://mempool.space/tx/{traced.second.txid} Path from the theft "
        f"2023-11-14 22:13:20 10.00 BTC to {address('thief')} in {traced.loot}",
        f"as for deposit 1, up to {traced.loot}; then",
    ):
        assert expected in letter
    row = table(tmp_path / "out" / "request-Kraken.csv")[0]
    assert (row["txid"], row["vout"], row["fiat_value"]) == (traced.second.txid, "0", "180000.50")
    parts = [row[name] for name in ("amount", "stolen", "stolen_at_least", "stolen_at_most")]
    assert list(map(Decimal, parts)) == [10, 5, 3, 7]


def test_a_request_shows_no_other_leads(traced, tmp_path):
    kraken, _ = write_requests(traced.case, tmp_path / "out").requests
    text = kraken.letter.read_text() + kraken.table.read_text()
    for secret in ("Bitstamp", address("bitstamp"), str(traced.other), address("hoard")):
        assert secret not in text


def test_the_watch_list(traced, tmp_path):
    (row,) = table(write_requests(traced.case, tmp_path / "out").watch_list)
    assert (row["outpoint"], row["address"]) == (str(traced.kept), address("hoard"))
    assert (Decimal(row["amount"]), Decimal(row["stolen"]), row["hops"]) == (4, 2, "3")
    assert (row["last_movement"], row["as_of_block"]) == ("2023-11-15T02:13:20Z", "800004")


def test_an_imported_case_tells_the_stolen_part_from_the_whole(imported, tmp_path):
    written = write_requests(imported.case, tmp_path / "out")
    (row,) = table(written.requests[0].table)
    assert (Decimal(row["amount"]), Decimal(row["stolen"]), row["hops"]) == (500, 400, "3")
    assert (row["stolen_at_least"], row["fiat_value"], row["link"]) == ("", "", "")
    letter = prose(written.requests[0].letter)
    assert "from victim to thief in t1 2023-03-01 11:00:00 400.00 ETH from thief to mule" in letter
    assert "no lower bound" in letter
    (held,) = table(written.watch_list)
    assert (held["address"], held["stolen"]) == ("thief", "599.999999999999999994")


def test_a_label_stays_text_in_file_names_letters_and_tables(imported, tmp_path):
    written = write_requests(imported.case, tmp_path / "deep" / "out")
    stem = "request-HYPERLINK-x-b-amp-etc-passwd-From-forged"
    assert [request.letter.name for request in written.requests] == [f"{stem}.txt", f"{stem}-2.txt"]
    assert len(list((tmp_path / "deep").rglob("*"))) == 6
    lines = written.requests[0].letter.read_text().splitlines()
    assert sum(line.startswith("From:") for line in lines) == 1
    assert table(written.requests[0].table)[0]["label"] == "'" + imported.label


def test_a_trace_through_accounts_has_bounds(run, imported, tmp_path):
    ledger = ["--ledger", tmp_path / "flows.csv", "--services", "exit"]
    assert run("trace", "t1", *ledger, "--out", tmp_path / "books").status == 0
    (row,) = table(write_requests(tmp_path / "books", tmp_path / "out").requests[0].table)
    parts = [row[name] for name in ("amount", "stolen", "stolen_at_least", "stolen_at_most")]
    assert list(map(Decimal, parts)) == [500, 400, 400, 400]


def test_a_peel_chain_is_told_once(tmp_path):
    chain = Chain()
    loot = rest = chain.fund(("thief", 100 * BTC))[0]
    for _ in range(60):
        _, rest = chain.spend([rest], ("kraken", BTC), (chain.fresh(), REST))
    labels = labels_of(tmp_path, ("kraken", "Kraken", "exchange"))
    trace_theft([str(loot)], chain.memory(), tmp_path / "case", labels=labels, simulated=True)
    (request,) = write_requests(tmp_path / "case", tmp_path / "out").requests
    letter = request.letter.read_text()
    assert letter.count("\n      in ") == 120
    assert "SIMULATED" in letter
    assert "mempool.space" not in letter


def test_coins_that_have_not_moved_give_only_a_watch_list(run, tmp_path):
    chain = Chain()
    (loot,) = chain.fund(("thief", BTC))
    trace_theft([str(loot)], chain.memory(), case := tmp_path / "case")
    done = run("requests", case, "--out", tmp_path / "out")
    assert "nobody to write to" in done.err
    assert [row["outpoint"] for row in table(tmp_path / "out" / "watch-list.csv")] == [str(loot)]
    for kind in ("csv", "xlsx", "graphml", "gexf", "tagpack"):
        assert run("export", case, "--format", kind, "--out", tmp_path / f"x.{kind}").status == 0
    assert run("profile", tmp_path / "x.csv", "--json").json["stolen"] == 1


def test_old_drafts_are_kept_and_pointed_out(run, traced, imported, tmp_path):
    run("requests", traced.case, "--out", out := tmp_path / "out")
    assert "already exists" in run("requests", imported.case, "--out", out).err
    assert "request-Kraken.txt" in run("requests", imported.case, "--out", out, "--overwrite").err
    assert (out / "request-Kraken.txt").exists()


def test_a_real_theft_adds_up_and_warns_of_the_thiefs_own_wallets(run, data, tmp_path):
    done = run("requests", data / "thefts" / "lifi", "--out", tmp_path / "out")
    rows = [row for path in (tmp_path / "out").glob("*.csv") for row in table(path)]
    assert sum(Decimal(row["stolen"]) for row in rows) == Decimal("9685530.16")
    assert "like a thief's own wallet" in done.err


def test_a_service_known_only_by_its_sweep_is_not_given_a_name(tmp_path):
    chain = Chain()
    (loot,) = chain.fund(("thief", BTC))
    deposit = chain.move(loot, "deposit")
    for swept in ([deposit], [], [], []):
        chain.spend([*swept, *chain.strangers(60)], ("hot wallet", REST))
    trace_theft([str(loot)], chain.memory(), tmp_path / "case")
    (request,) = write_requests(tmp_path / "case", tmp_path / "out").requests
    letter = prose(request.letter)
    assert "To: [the service that controls the addresses below]" in letter
    assert f"YOURS {address('deposit')} " in letter


def test_an_exported_trace_claims_no_amount_that_it_does_not_hold(run, traced, tmp_path):
    run("export", traced.case, "--format", "csv", "--out", table_file := tmp_path / "theft.csv")
    kraken = write_requests(table_file, tmp_path / "out").requests[0]
    assert [(row["amount"], Decimal(row["stolen"])) for row in table(kraken.table)] == [
        ("", 5),
        ("", 1),
    ]
    assert "is a trace" in run("profile", table_file, "--services", "x").err
