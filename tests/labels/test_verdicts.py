from hypothesis import given
from hypothesis import strategies as st

from hacktrace import Kind, Label, Labels
from hacktrace.labels import judge, label_table, labels_in


def label(name, kind=Kind.SERVICE, level=50, *, defines=True, actor=None):
    return Label(
        "a", name, kind.value, kind, actor, "s", None, str(level), level, defines, None, "f"
    )


EXCHANGE, THIEF = label("Exchange"), label("Hacker", Kind.THIEF)
labels = st.builds(
    label,
    st.sampled_from("ABC"),
    st.sampled_from(Kind),
    st.sampled_from([5, 20, 30, 50, 100]),
    defines=st.booleans(),
)


def test_only_a_cluster_defining_label_is_inherited():
    assert judge([], [label("Exchange", defines=False)]) is None
    verdict = judge([], [EXCHANGE])
    assert (verdict.stops, verdict.inherited, verdict.caution) == (True, True, None)


def test_a_weak_label_is_shown_and_announced_but_ends_nothing():
    verdict = judge([label("Exchange", level=20)])
    assert (verdict.stops, verdict.name, verdict.category) == (
        False,
        "Exchange (unconfirmed)",
        None,
    )
    assert verdict.caution.code == "label_too_weak"


def test_a_sanction_is_no_service_and_hides_none():
    sanction = label("OFAC", Kind.ABUSE, 60)
    assert not judge([sanction]).stops
    verdict = judge([sanction, EXCHANGE])
    assert (verdict.kind, verdict.label, verdict.conflicts) == (Kind.SERVICE, EXCHANGE, (sanction,))


def test_a_thiefs_label_contradicts_a_service_label_that_is_no_stronger():
    verdict = judge([EXCHANGE, THIEF])
    assert (verdict.kind, verdict.conflicts) == (Kind.THIEF, (EXCHANGE,))
    assert verdict.caution.code == "label_contradicted"
    assert verdict.caution.fields["other"] == THIEF.describe()
    assert judge([label("Exchange", level=60), THIEF]).stops


def test_a_thiefs_deposit_address_still_belongs_to_the_service():
    assert judge([THIEF], [EXCHANGE]).kind is Kind.SERVICE
    assert judge([], [EXCHANGE, THIEF]).kind is Kind.SERVICE
    assert judge([], [EXCHANGE, label("Hacker", Kind.THIEF, 70)]).kind is Kind.THIEF


def test_a_seizure_stands_whoever_held_the_address_before():
    assert (
        judge([label("Hacker", Kind.THIEF, 100), label("Court", Kind.SEIZED)]).kind is Kind.SEIZED
    )


def test_rival_services_are_announced_but_wallets_of_one_actor_agree():
    verdict = judge([label("Direct", level=40)], [label("Inherited", level=100)])
    assert (verdict.name, verdict.inherited) == ("Direct", False)
    assert verdict.caution.code == "labels_disagree"
    agreed = judge([label("Hot", actor="one"), label("Cold", actor="one"), label("ONE")])
    assert (agreed.caution, agreed.conflict_text) == (None, None)


@given(st.lists(labels, min_size=1, max_size=6), st.lists(labels, max_size=6), st.randoms())
def test_order_and_repeats_never_matter(direct, inherited, random):
    verdict = judge(direct, inherited)
    other = judge(*(random.sample(2 * side, 2 * len(side)) for side in (direct, inherited)))
    assert (other.kind, other.name, other.caution, other.conflict_text) == (
        verdict.kind,
        verdict.name,
        verdict.caution,
        verdict.conflict_text,
    )
    assert not verdict.stops or verdict.label.level >= 30


@given(st.lists(labels, max_size=5, unique=True))
def test_labels_survive_the_table_that_a_case_keeps(some):
    assert labels_in(label_table(some)) == some
    assert Labels.of(label_table(some)).on(["a", "b"]) == ({"a": some} if some else {})
