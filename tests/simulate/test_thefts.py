import numpy as np
import polars as pl
import pytest

from hacktrace import InputError, load_subnetwork, profile_theft, simulate_theft, whereabouts
from hacktrace.simulate.styles import STYLES
from hacktrace.simulate.thefts import write_transfers


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("size", [30, 2_000])
def test_no_wallet_overspends_and_the_size_is_about_as_asked(style, size):
    theft = simulate_theft(style, 3, transfers=size)
    assert theft.simulated and 0.7 * size < theft.transfers.height < 1.4 * size
    assert profile_theft(theft).transfers["amount"].sum() == theft.transfers["amount"].sum()


def test_a_seed_gives_one_theft():
    first, again, other = (simulate_theft("fading", seed, transfers=99) for seed in (1, 1, 2))
    assert first.transfers.equals(again.transfers) and not first.transfers.equals(other.transfers)


def test_sizes_and_amounts_vary_widely_and_do_not_give_the_style_away():
    from scipy.stats import ks_2samp

    def logs(style):
        tables = [simulate_theft(style, seed).transfers for seed in range(40)]
        return np.log([(table.height, table["amount"].max()) for table in tables])

    leaks, bursts = logs("steady_leak"), logs("wait_then_burst")
    assert (np.ptp(leaks, axis=0) > np.log(100)).all()
    assert (ks_2samp(leaks, bursts).pvalue > 0.01).all()


def test_the_papers_styles_leak_and_wait():
    leak, burst = (
        profile_theft(simulate_theft(style, 0, transfers=2_000)).series.aip_mean
        for style in ("steady_leak", "wait_then_burst")
    )
    assert leak[90] < 0.9 < burst[170] and burst[-1] < 0.2


def test_the_file_holds_four_columns_and_reads_back(tmp_path):
    theft = simulate_theft("peel_chain", 0, transfers=200)
    write_transfers(theft, tmp_path / "theft.csv")
    assert pl.read_csv(tmp_path / "theft.csv").columns == ["time", "from", "to", "amount"]
    back, made = profile_theft(load_subnetwork(tmp_path / "theft.csv")), profile_theft(theft)
    assert back.subnetwork.unit.decimal(back.stolen) == theft.unit.decimal(made.stolen)


@pytest.mark.parametrize(
    ("style", "seed", "size"), [("nope", 0, None), ("fading", -1, None), ("fading", 0, 5)]
)
def test_bad_requests_are_refused(style, seed, size):
    with pytest.raises(InputError):
        simulate_theft(style, seed, transfers=size)


def test_without_flaws_every_coin_reaches_a_service():
    clean, usual = (
        profile_theft(simulate_theft("fading", 0, transfers=2_000, flaws=flaws))
        for flaws in (False, True)
    )
    assert whereabouts(clean)["wallets"] == 0 < whereabouts(usual)["wallets"]
