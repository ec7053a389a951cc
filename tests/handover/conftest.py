from types import SimpleNamespace

import pytest

from hacktrace import trace_theft
from tests.trace.chains import BTC, REST, Chain, labels_of

HOSTILE = '=HYPERLINK("x") <b>&amp;\' ../../etc/passwd\nFrom: forged'


@pytest.fixture
def traced(tmp_path):
    """10 BTC: 1 to Kraken, 2 to Bitstamp, and the rest meets 7 clean BTC and pays Kraken again."""
    chain = Chain()
    (loot,) = chain.fund(("thief", 10 * BTC))
    first, rest = chain.spend([loot], ("kraken 1", BTC), ("peel", REST), fee=0)
    other, rest = chain.spend([rest], ("bitstamp", 2 * BTC), ("peel 2", REST), fee=0)
    (clean,) = chain.strangers(1, 7 * BTC)
    second, kept = chain.spend([rest, clean], ("kraken 2", 10 * BTC), ("hoard", REST), fee=0)
    services = {"kraken 1": "Kraken", "kraken 2": "Kraken", "bitstamp": "Bitstamp"}
    labels = labels_of(tmp_path, *((owner, name, "exchange") for owner, name in services.items()))
    trace_theft([str(loot)], chain.memory(), tmp_path / "theft", labels=labels)
    return SimpleNamespace(
        case=tmp_path / "theft", loot=loot, first=first, other=other, second=second, kept=kept
    )


@pytest.fixture
def imported(run, tmp_path):
    """Amounts past 64 bits, clean money that joins in, and a label that tries everything."""
    label = HOSTILE.replace('"', '""')
    (tmp_path / "flows.csv").write_text(
        "time,from,to,to_label,value_eth,txid\n"
        "2023-03-01 10:00,victim,thief,,1000.000000000000000001,t1\n"
        "2023-03-01 11:00,thief,mule,,400,t2\n"
        "2023-03-01 12:00,stranger,mule,,100,t3\n"
        f'2023-03-02 10:00,mule,exit,"{label}",500,t4\n'
        f'2023-03-03 10:00,thief,@other,"{label}",0.000000000000000007,t5\n'
    )
    roles = ["--sources", "victim", "--services", "exit", "--services", "@other"]
    assert run("import", tmp_path / "flows.csv", *roles, "--out", tmp_path / "flows").status == 0
    return SimpleNamespace(case=tmp_path / "flows", label=HOSTILE)
