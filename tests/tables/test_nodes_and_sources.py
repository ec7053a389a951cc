"""Guesses about who sent the money, which must not lose any."""

from decimal import Decimal

import pytest

from hacktrace import (
    InputError,
    ReadingOptions,
    UnclearSources,
    add_label_set,
    import_case,
    load_subnetwork,
    profile_theft,
    whereabouts,
)

ONE, TWO = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", "1BoatSLRHtKNngkdXEeobR76b53LETtpyT"
HEAD = "time,from,to,amount\n"


def stolen(subnetwork):
    return subnetwork.unit.decimal(profile_theft(subnetwork).stolen)


@pytest.mark.parametrize(
    "cell", ["a, b", "a;b", "a | b", "a\nb", "['a', 'b']", "a,unseen", f"{ONE} {TWO}"]
)
def test_several_nodes_in_a_cell_are_refused(load, cell):
    rows = f'2022-01-20,victim,a,3\n2022-01-20,victim,b,2\n2022-01-25,"{cell}",exch,5\n'
    with pytest.raises(InputError, match=r"row 4, column 'from'.*several nodes"):
        load(HEAD + rows)


def test_one_name_for_the_nodes_in_a_cell_brings_the_money_to_the_exchange(data, save):
    path = data / "small/09-several-addresses-in-cell.csv"
    options = ReadingOptions("victim", "exch")
    with pytest.raises(InputError, match="'addrA, addrB' names several"):
        load_subnetwork(path, options)
    cured = save(path.read_text().replace("addrA, addrB", "addrA").replace("addrB", "addrA"))
    subnetwork = load_subnetwork(cured, options)
    assert subnetwork.unit.decimal(whereabouts(profile_theft(subnetwork))["services"]) == 5


@pytest.mark.parametrize("name", ["Smith, John", "Acme, Inc.", f"Kraken | {ONE}", "1,234,567"])
def test_a_name_with_a_comma_is_one_node(load, name):
    assert stolen(load(f'{HEAD}2022-01-20,victim,"{name}",3\n2022-01-21,"{name}",John,3\n')) == 3


@pytest.mark.parametrize("refund", [1, 1000])
def test_a_refund_to_the_victim_does_not_hide_the_theft(save, refund):
    rows = (
        f"2022-01-20,victim,thief,1000\n2022-01-21,thief,victim,{refund}\n2022-01-22,x,thief,0.01"
    )
    with pytest.raises(UnclearSources, match="`sources=victim`") as refusal:
        load_subnetwork(path := save(HEAD + rows))
    assert refusal.value.likely == {"victim": 1000, "x": Decimal("0.01")}
    assert stolen(load_subnetwork(path, ReadingOptions("victim"))) == 1000


def test_real_thefts_are_guessed_rightly_or_their_sources_are_among_the_likely(data):
    assert stolen(load_subnetwork(data / "thefts/lifi/transfers.csv")) == Decimal("9685530.16")
    assert round(stolen(load_subnetwork(data / "thefts/atomic/transfers.csv")), -3) == 10_737_000
    assert round(stolen(load_subnetwork(data / "thefts/ronin/transfers.csv"))) == 182_164
    with pytest.raises(UnclearSources) as refusal:
        load_subnetwork(data / "thefts/harmony/transfers.csv")
    real = load_subnetwork(data / "thefts/harmony").nodes.filter(role="source")["node"]
    assert {*real} <= refusal.value.likely.keys()


def test_an_import_uses_the_stored_labels(save, home):
    add_label_set(save("address,label,category\nexch,Binance,exchange\n", "labels.csv"))
    imported = import_case(save(f"{HEAD}2022-01-20,victim,exch,3\n"))
    assert imported.nodes.filter(role="service")["label"].to_list() == ["Binance"]


def test_a_case_is_no_file_to_import(save, tmp_path):
    path = save(f"{HEAD}2022-01-20,victim,exch,3\n")
    import_case(path, tmp_path / "case")
    with pytest.raises(InputError, match="case is a case"):
        import_case([tmp_path / "case", path], tmp_path / "other")
