import pytest

from hacktrace import simulate_theft
from hacktrace.simulate.styles import PAPER_STYLES
from hacktrace.simulate.thefts import write_transfers


@pytest.fixture
def known(tmp_path):
    """A library of files: three thefts in each of the paper's styles."""
    for style in PAPER_STYLES:
        for seed in range(3):
            theft = simulate_theft(style, seed, transfers=150)
            write_transfers(theft, tmp_path / "known" / style / f"{theft.name}.csv")
    return tmp_path / "known"


@pytest.fixture
def files(known):
    return sorted(known.glob("*/*.csv"))


@pytest.fixture
def new(tmp_path):
    write_transfers(simulate_theft("steady_leak", 7, transfers=150), tmp_path / "new.csv")
    return tmp_path / "new.csv"
