from hypothesis import given
from hypothesis import strategies as st

from hacktrace.watch.pace import DAY, find_changes


def changes(deposits, now=100):
    """Deposits are (day, amount) out of a theft of 1000 on day 0."""
    times = [round(day * DAY) for day, _ in deposits]
    found = find_changes(times, [amount for _, amount in deposits], 0, now * DAY, 1000)
    return [(time / DAY, level, day, usual) for time, level, day, usual in found]


def test_a_burst_after_a_wait_is_a_rise_and_then_a_fall():
    assert changes([(30, 300), (30.5, 400)]) == [(30, "faster", 300, 0), (31.5, "slower", 0, 100)]


def test_a_steady_leak_changes_pace_only_at_its_start_and_end():
    assert [change[:2] for change in changes([(n / 2, 25) for n in range(1, 41)])] == [
        (1, "faster"),
        (21, "slower"),
    ]


def test_crumbs_are_no_change():
    assert changes([(3, 4), (20, 49)]) == changes([]) == []


def test_a_fall_is_told_only_once_its_day_has_passed():
    assert [level for _, level, *_ in changes([(30, 300)], now=31)] == ["faster"]


@given(st.lists(st.tuples(st.integers(1, 160), st.integers(1, 100))), st.integers(0, 40))
def test_later_deposits_never_change_what_was_told(quarters, now):
    deposits = sorted((quarter / 4, amount) for quarter, amount in quarters)
    early = changes([deposit for deposit in deposits if deposit[0] <= now], now)
    assert set(early) <= set(changes(deposits)) or early[-1][0] == now
