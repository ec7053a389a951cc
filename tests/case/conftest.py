from itertools import count
from pathlib import Path

import pytest

from tests.trace.chains import BTC, REST, Chain, address, labels_file


class Desk:
    """A theft that goes on for ten blocks, in a working folder with its labels and prices."""

    def __init__(self):
        chain = self.chain = Chain()
        (self.loot,) = chain.fund(("thief", 10 * BTC))
        rest, self.paid = self.loot, []
        for owner in ("kraken 1", "shop", "kraken 2", "bitstamp", "friend", "kraken 1"):
            paid, rest = chain.spend([rest], (owner, BTC), (chain.fresh(), REST))
            self.paid.append(paid)
        self.onward = chain.move(self.paid[1], "bitstamp")
        chain.move(self.paid[0], "beyond")
        chain.fund(("thief", BTC // 100))
        names = [(f"kraken {n}", "Kraken", "exchange") for n in "12"]
        labels_file(Path(), *names)
        labels_file(Path(), ("bitstamp", "Bitstamp", "exchange"), name="more.csv")
        Path("usd.csv").write_text("date,USD\n2023-11-14,36000\n2023-11-15,37000\n")
        self.thief, self.shop, self._numbers = address("thief"), address("shop"), count()

    def index(self, end=None, start=0, folder=None):
        """Of these blocks."""
        part = Chain()
        part.transactions = self.chain.transactions[start:end]
        return part.index(Path(folder or f"index-{next(self._numbers)}")).folder


@pytest.fixture
def desk(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    return Desk()


@pytest.fixture
def bank(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    Path("bank.csv").write_text(
        "id,time,from,to,amount\n"
        "t1,2024-03-01,victim,mule,100\n"
        "t2,2024-03-02,mule,second,60\n"
        "t3,2024-03-03,second,exchange,50\n"
        "t4,2024-03-04,mule,dealer,30\n"
        "t5,2024-03-05,exchange,customer,20\n"
        "t6,2024-03-06,dealer,garage,10\n"
    )
    Path("names.csv").write_text("address,label,category\ndealer,Car Dealer,exchange\n")
