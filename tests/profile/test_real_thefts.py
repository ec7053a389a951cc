"""Three Ethereum thefts traced by the authors of MFTracer, against values computed separately."""

import pytest

EXPECTED = {
    "atomic": (10_737_048.43, 353, 946, 19, (94, 94, 99), (1.0, 0.7556, 0.4382, 0.0806)),
    "harmony": (70_525_147.27, 468, 3001, 36, (14, 15, 20), (0.9193, 0.2377, 0.2377, 0.0126)),
    "lifi": (9_685_530.16, 84, 115, 50, (33, 34, 35), (0.3646, 0.3256, 0.3160, 0.0050)),
}


def profile_of(run, data, name, *options):
    folder = data / "thefts" / name
    roles = "--sources", folder / "sources.csv", "--services", folder / "terminals.csv"
    return run("profile", folder / "transfers.csv", *roles, *options)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_profile_has_the_expected_values(run, data, name):
    found = profile_of(run, data, name, "--json").json
    stolen, nodes, transfers, days, terminal, in_play = EXPECTED[name]
    assert (found["stolen"], found["nodes"]) == (stolen, nodes)
    assert (found["transfers"], found["days"]) == (transfers, days)
    assert tuple(found["terminal_nodes"][at] for at in (0, 24, 48)) == terminal
    assert [found["aip_mean"][at] for at in (0, 3, 10, -1)] == pytest.approx(in_play, abs=5e-5)
    assert {len(found[series]) for series in ("aip_mean", "aip_std", "ttn_mean")} == {days}
    assert (len(found["rho"]), len(found["features"])) == (49, 8)


def test_the_summary_names_leads_in_full(run, data):
    summary = profile_of(run, data, "harmony").out
    assert "70,525,147.27 USD stolen" in summary
    services, wallets = summary.split("Wallets to watch")
    assert "0x28c6c06298d514db089934071355e5743bf21d60   13,549,058.72" in services
    assert "0xd21c356b252212297f55187c4d3d001f1278c5ff" in wallets


def test_money_where_the_trail_was_stopped_is_not_followed(run, data):
    found = profile_of(run, data, "harmony", "--outside-funds", "stop", "--json").json
    shares = [found["whereabouts"][at] / found["stolen"] for at in ("not_followed", "wallets")]
    assert shares == pytest.approx([0.980, 0.013], abs=5e-4)
    assert not any(wallet["reason"] for wallet in found["leads"]["wallets"])


def test_a_narrower_rho_gives_fewer_wallets(run, data):
    wide, narrow = (
        profile_of(run, data, "harmony", "--json", "--rho", rho).json["leads"]
        for rho in (0.98, 0.02)
    )
    assert len(narrow["wallets"]) < len(wide["wallets"])
    assert narrow["services"] == wide["services"]
