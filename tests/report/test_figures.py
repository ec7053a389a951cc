"""The figures as files and in notebooks."""

import subprocess
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pytest

from hacktrace import (
    InputError,
    case_figures,
    comparison_figures,
    profile_theft,
    simulate_theft,
    theft_figures,
)
from hacktrace.report.figures import series
from hacktrace.simulate.thefts import write_transfers
from tests.report.cases import HOSTILE, profile_of

PAPERS_ELEVEN = [
    "subnetwork",
    "amount_in_play",
    "transfers_per_day",
    "log_balance",
    "in_degree",
    "out_degree",
    "terminals_by_rho",
    "aip_deviation",
    "rho_spectrum",
    "communities",
    "similarity",
]
LEAKY = [(0, "S", "a", 1000), (1, "a", "b", 500), (3, "b", "X", 500)]


def texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_each_of_the_papers_figures_is_valid_and_draws_without_a_warning(
    simulated, comparison, capfd
):
    figures = theft_figures(simulated[0]) | comparison_figures(comparison)
    assert set(PAPERS_ELEVEN) <= set(figures)
    for figure in figures.values():
        assert isinstance(figure.chart(), alt.TopLevelMixin)  # Altair checks it against the schema
        drawn = texts(figure._repr_svg_())
        assert any(figure.title in text and "(simulated)" in text for text in drawn)
        assert not any("NaN" in text or "undefined" in text for text in drawn)
    assert capfd.readouterr() == ("", "")


def test_the_figures_hold_the_profiles_numbers():
    figures = theft_figures(profile_of(LEAKY, services=["X"]), 0.5)
    # From ρ = 0.5 on, `a` is terminal and holds all of the theft on day 0.
    assert figures["amount_in_play"].datasets["curves"] == [
        {"first": 0, "last": 23, "day": [0, 3, 4], "value": [1, 0.5, 0.5]},
        {"first": 24, "last": 48, "day": [0, 0, 1, 3, 4], "value": [1, 0, 0.5, 0, 0]},
    ]
    counts = figures["terminals_by_rho"].datasets["counts"]
    assert [count["nodes"] for count in counts] == [1] * 24 + [2] * 25
    assert [bar["day"] for bar in figures["transfers_per_day"].datasets["bars"]] == [0, 1, 3]
    assert sum(bar["nodes"] for bar in figures["in_degree"].datasets["bars"]) == 3
    assert "1 node at zero" in figures["out_degree"].caption
    assert "ρ = 0.50" in texts(figures["amount_in_play"].render("svg"))


def test_years_of_days_are_thinned_without_losing_a_transfer_or_a_cliff():
    rows = [(0, "S", "a", 10**6), *((day, "a", "X", 100) for day in range(1, 3000))]
    profile = profile_of([*rows, (1777, "a", "X", 500_000)], services=["X"])
    figures = theft_figures(profile)
    assert sum(bar["all"] for bar in figures["transfers_per_day"].datasets["bars"]) == 3001
    curve = figures["amount_in_play"].datasets["curves"][0]
    assert len(curve["day"]) <= series.MAX_POINTS + 2
    assert 1777 in curve["day"]
    assert np.allclose(curve["value"][1:-1], profile.series.aip[0][curve["day"][1:-1]], atol=1e-5)


def test_a_threshold_between_the_49_is_refused():
    with pytest.raises(InputError, match=r"0\.02, 0\.04"):
        theft_figures(profile_of(LEAKY), 0.333)


def test_a_hostile_label_stays_text_in_an_svg_file():
    label = "<script>a</script>\x01&"
    profile = profile_of(LEAKY, name=HOSTILE, services=["X"], labels={"X": label})
    for name in ("flow", "subnetwork"):
        svg = theft_figures(profile)[name].render("svg")
        assert any("<script>a</script>\ufffd&" in text for text in texts(svg))
        assert not ElementTree.fromstring(svg).findall(".//{*}script")


def test_the_command_writes_each_format(run, tmp_path, program):
    write_transfers(simulate_theft("steady_leak", 1, transfers=60), tmp_path / "theft.csv")
    formats = ["--format", "svg", "--format", "png", "--format", "pdf"]
    files = run("figures", tmp_path / "theft.csv", "--out", tmp_path / "f", *formats, "--json")
    assert sorted(files.json["files"]) == sorted(map(str, (tmp_path / "f").iterdir()))
    assert (tmp_path / "f/subnetwork.png").read_bytes().startswith(b"\x89PNG")
    text = subprocess.check_output([program("pdftotext"), tmp_path / "f/rho_spectrum.pdf", "-"])
    assert "The ρ spectrum: theft" in text.decode()
    again = run("figures", tmp_path / "theft.csv", "--out", tmp_path / "f")
    assert again.status == 1
    assert "--overwrite" in again.err


def test_several_thefts_get_a_folder_each_whatever_their_names():
    names = ["../../up", "=a", "=A", "盗"]
    profiles = [
        profile_theft(simulate_theft("steady_leak", seed, transfers=60, name=name))
        for seed, name in enumerate(names)
    ]
    figures = case_figures(profiles)
    folders = {name.rpartition("/")[0] for name in figures}
    assert folders == {"", "1-up", "2-a", "3-A", "4"}
    assert "similarity" in figures
