"""The report, driven in Chromium. The fixture `show` fails on any console message or request."""

import subprocess
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from hacktrace import (
    Decision,
    Unit,
    add_prices,
    attribute_theft,
    build_library,
    compare_thefts,
    decide,
    profile_theft,
    report_cases,
    simulate_theft,
    write_report,
)
from tests.report.cases import HOSTILE, address, profile_of, traced_case

ETHER = 10**18
ROUTE = '.graph [aria-label="The route from the theft"]'


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """`half` sends on half and `hoard` nothing. Twelve services get 1 to 12 ETH, less a wei."""
    rows = [(0, "victim", "half", 156 * ETHER), (0, "victim", "hoard", 44 * ETHER + 1)]
    rows += [(1, "half", "mule", 78 * ETHER)]
    rows += [(2 + n, "mule", f"exit{n}", n * ETHER - 1) for n in range(1, 13)]
    services = [f"exit{n}" for n in range(1, 13)]
    profile = profile_of(
        rows, unit=Unit("ETH", 18), services=services, labels={"exit3": "Tiny Ltd"}
    )
    path = tmp_path_factory.mktemp("leaky") / "report.html"
    write_report(path, profiles=[profile])
    return path


def column(page, table, position=0):
    cells = page.locator(f"[data-table={table}] tbody td:nth-child({position + 1}) > :first-child")
    return [text.removesuffix("path").removesuffix("copy") for text in cells.all_text_contents()]


def path_shown(page):
    return page.locator(".details td.place > :first-child code").all_text_contents()


def curve_shown(page, figure):
    return page.locator(f"[data-figure={figure}] svg").inner_html()


def test_the_answer_comes_first_and_needs_no_script(show, leaky):
    page = show(leaky, java_script_enabled=False)
    assert page.inner_text("h1") == "200.000000000000000001 ETH stolen"
    assert "77.999999999999999988 ETH" in page.inner_text(".whereabouts")
    contact, watch, group, unfollowed = page.locator(".card").all_inner_texts()
    assert "12 services" in contact
    assert "exit12" in contact
    assert watch.index("half") < watch.index("hoard")
    assert "not compared" in group
    assert "may have moved on" in unfollowed


def test_the_slider_moves_the_figures_the_counts_and_the_leads_together(show, leaky):
    page = show(leaky)
    figures = "amount_in_play", "terminals_by_rho", "rho_spectrum"
    before = [curve_shown(page, name) for name in figures]
    assert column(page, "wallets") == ["half", "hoard"]
    page.locator(".rho input").fill("0.5")
    assert page.locator(".rho output").all_inner_texts() == ["0.50", "14", "<0.1%"]
    assert column(page, "wallets") == ["half", "hoard"]
    page.locator(".rho input").press("ArrowLeft")
    assert page.locator(".rho output").all_inner_texts() == ["0.48", "13", "39.0%"]
    assert column(page, "wallets") == ["hoard"]
    expect(page.locator("[data-figure=amount_in_play]")).to_contain_text("ρ = 0.48")
    assert all(curve_shown(page, name) != old for name, old in zip(figures, before, strict=True))


def test_tables_sort_filter_grow_and_copy(show, leaky):
    page = show(leaky, permissions=["clipboard-read", "clipboard-write"])
    table = page.locator("[data-table=services]")
    assert column(page, "services") == [f"exit{n}" for n in range(12, 2, -1)]
    assert column(page, "services", 1)[0] == "11.999999999999999999"
    table.get_by_role("button", name="Show more").click()
    received = table.get_by_role("button", name="Received")
    received.click()
    page.keyboard.press("Enter")  # the heading keeps the focus
    assert column(page, "services") == [f"exit{n}" for n in range(1, 13)]  # by value, not as text
    expect(table.locator("[aria-sort=ascending]")).to_contain_text("Received")
    table.get_by_role("searchbox").fill(" tiny ")
    assert column(page, "services") == ["exit3"]
    table.get_by_role("button", name="Copy exit3").click()
    assert page.evaluate("navigator.clipboard.readText()") == "exit3"


def test_search_click_and_keys_show_a_path_in_the_graph(show, leaky):
    page = show(leaky)
    assert path_shown(page) == ["victim", "half", "mule", "exit12"]  # the largest lead
    expect(page.locator(ROUTE)).to_have_count(3)
    search = page.get_by_label("Find in the graph")
    search.fill("nobody")
    expect(page.locator(".matches")).to_contain_text("Nothing")
    search.fill("exit1")  # not exit10, although that is larger
    search.press("Enter")
    assert path_shown(page)[-1] == "exit1"
    search.fill("TINY")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert page.inner_text(".details h3") == "Service: Tiny Ltd"

    hoard = page.locator('.graph path[aria-label*="Address: hoard"]')
    hoard.click()
    assert path_shown(page) == ["victim", "hoard"]
    expect(page.locator(ROUTE)).to_have_count(1)

    place = hoard.get_attribute("transform")
    page.locator(".graph .plot").press("+")
    expect(hoard).not_to_have_attribute("transform", place)
    zoomed, box = hoard.get_attribute("transform"), page.locator(".graph svg").bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 360, box["y"] + 150, steps=3)
    page.mouse.up()
    expect(hoard).not_to_have_attribute("transform", zoomed)
    page.get_by_role("button", name="Fit").click()
    expect(hoard).to_have_attribute("transform", place)
    page.get_by_label("By time").check()
    expect(page.locator(".graph svg")).to_contain_text("2024-03-01")
    expect(page.locator(ROUTE)).to_have_count(1)


def test_a_traced_case_shows_deposits_bounds_prices_and_decisions(show, tmp_path):
    traced_case(tmp_path / "case")
    decide(tmp_path / "case", Decision("seized", address("hoard"), "Warrant 12/24"))
    (tmp_path / "prices.csv").write_text("date,USD\n2024-03-01,50000\n2024-03-03,70000\n")
    add_prices(tmp_path / "case", tmp_path / "prices.csv")
    report_cases([tmp_path / "case"], tmp_path / "report.html")
    page = show(tmp_path / "report.html")
    assert "worth 500,000.00 USD then" in page.inner_text(".lede")
    assert "2024-03-03, it is worth 700,000.00 USD" in page.inner_text(".lede")
    assert page.locator(".whereabouts .share").all_inner_texts() == [
        *("59.4%", "19.6%", "20.0%", "1.0%")
    ]
    assert column(page, "deposits") == [address("first_deposit"), address("second_deposit")]
    assert column(page, "deposits", 4) == ["210,000.00"]  # the second has no price, which is not 0
    # At least, haircut, FIFO, LIFO, TIHO, LIBR, at most, and poison.
    at_services = page.locator(".side-by-side tbody tr").first.locator("td").all_inner_texts()
    assert list(map(float, at_services)) == [3.9, 5.94, 7.9, 3.9, 7.9, 3.9, 7.9, 9]
    assert "Warrant 12/24" in page.inner_text(".decisions")
    # Both deposits are in one node of the graph, yet each has its own path.
    page.locator("[data-table=deposits] .trail").nth(1).click()
    assert path_shown(page) == [address(name) for name in ("thief", "mule", "second_deposit")]


def test_hostile_text_stays_text(show, tmp_path):
    traced_case(tmp_path / "case", label=HOSTILE)
    decide(tmp_path / "case", Decision("seized", address("hoard"), HOSTILE, HOSTILE))
    rows = [(0, "__proto__", HOSTILE, 9), (1, HOSTILE, "constructor", 5)]
    labels = {"constructor": "\u202e" + HOSTILE}
    named = profile_of(rows, name=HOSTILE, unit=Unit(HOSTILE, 0), labels=labels)
    report_cases([tmp_path / "case"], tmp_path / "traced.html")
    write_report(tmp_path / "named.html", profiles=[named])
    for name in ("traced.html", "named.html"):
        page = show(tmp_path / name)
        page.get_by_label("Find in the graph").fill("onerror")
        page.keyboard.press("Enter")
        page.locator('.graph path[aria-label*="onerror"]').last.hover()
        expect(page.locator("#vg-tooltip-element")).to_contain_text(HOSTILE)
        assert HOSTILE in page.inner_text(".details")
        assert page.locator("img").count() == 0
        assert page.title() != "run"
        assert "\u202e" not in page.content()


def test_hostile_names_of_thefts_and_groups_stay_text(show, tmp_path, simulated):
    names = [HOSTILE, "constructor", "__proto__", "toString", "a'b", 'c"d']
    thefts = [
        replace(theft, subnetwork=replace(theft.subnetwork, name=name))
        for theft, name in zip(simulated, names, strict=True)
    ]
    library = build_library({"constructor": thefts[1:3], HOSTILE: thefts[3:]})
    write_report(
        tmp_path / "report.html",
        comparison=compare_thefts(thefts, known={"constructor": HOSTILE}),
        attributions=[attribute_theft(thefts[0], library)],
    )
    page = show(tmp_path / "report.html")
    assert sorted(column(page, "memberships")) == sorted(names)
    expect(page.locator("[data-figure=behaviour] .mark-rect.role-mark path")).to_have_count(36)
    expect(page.locator("[data-figure=exit_curves] .mark-line path")).to_have_count(6)
    page.get_by_label("Sheets").get_by_role("link").last.click()
    expect(page.locator("[data-figure=attribution] .mark-line path")).to_have_count(6)
    assert HOSTILE in page.inner_text("#attribution-1 h1")
    assert page.locator("img").count() == 0


def test_a_comparison_has_a_sheet_a_theft_and_prints_them_all(
    show, tmp_path, simulated, comparison, program
):
    thefts = simulated[2:4]
    write_report(tmp_path / "report.html", profiles=thefts, comparison=comparison)
    page = show(tmp_path / "report.html")
    assert page.inner_text("h1") == comparison.verdict
    expect(page.locator("#overview .plot svg")).to_have_count(4)
    expect(page.locator("#overview .badge")).to_have_text("Simulated data")
    page.locator(".members").get_by_role("link", name=thefts[0].name).click()
    expect(page.locator("#overview")).to_be_hidden()
    expect(page.locator("#theft-1 .card").nth(2)).to_contain_text("with steady_leak-0")

    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = subprocess.check_output([program("pdftotext"), tmp_path / "report.pdf", "-"]).decode()
    assert printed.count("Hops from the theft") == 2  # also in the sheet that was never opened
    for theft in thefts:
        assert theft.nodes.filter(role="service").sort("balance")["node"][-1] in printed
    assert "Unfold more" not in printed


def test_nothing_spills_off_a_narrow_screen(show, tmp_path):
    traced_case(tmp_path / "case", label="x" * 300)
    report_cases([tmp_path / "case"], tmp_path / "report.html")
    page = show(tmp_path / "report.html", width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    box = page.locator("[data-table=deposits] td.number").first.bounding_box()
    assert box["x"] + box["width"] <= 360


def test_a_folded_node_of_a_large_theft_is_found(show, tmp_path):
    profile = profile_theft(simulate_theft("steady_leak", 1, transfers=15_000))
    write_report(tmp_path / "report.html", profiles=[profile])
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page = show(tmp_path / "report.html")
    smallest = profile.nodes.filter(role="service").sort("balance")["node"][0]
    page.get_by_label("Find in the graph").fill(smallest)
    page.keyboard.press("Enter")
    path = path_shown(page)
    assert (path[0], path[-1]) == (profile.nodes.filter(role="source")["node"][0], smallest)
    expect(page.locator(".details")).to_contain_text("Folded into")
    folded = page.inner_text(".folded")
    page.get_by_label("Unfold more").check()
    page.wait_for_selector("body[data-ready]")
    assert int(page.inner_text(".folded").split()[0]) > 3 * int(folded.split()[0])
    assert page.locator(ROUTE).count() >= 2
