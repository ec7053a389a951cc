"""About profiles, comparisons and attribution."""

SETTINGS = "sources services declared_amount declared_date"

SENTENCES: dict[str, str] = {
    # Profiles
    "empty_transfers": "The profile ignores {count:#self-transfer or zero amount/self-transfers "
    "and zero amounts}.",
    "sent_by_services": "The profile does not follow {count:#transfer} sent by services.",
    "sent_by_abandoned": "The profile does not follow {count:#transfer} sent by abandoned nodes.",
    "before_the_theft": "The profile leaves out {count:#transfer} dated before the theft.",
    "nothing_stolen": "The profile leaves out {count:#transfer} with no stolen money.",
    "trail_ended": "The trail ends at {count:#node that sends more than it/nodes that send more "
    "than they} received. The money there has moved on, and counts as not followed.",
    "declared_too_little": "The declared amount, {declared}, is less than the {found} that the "
    "transfers bring in, so the larger figure is used.",
    "nothing_leaves": "{name}: nothing leaves the sources, so there is no theft to profile. Check "
    "`sources`, and the date of the theft if you declared one.",
    # Why it is too early to compare a theft
    "mostly_not_followed": "Most of it was not followed.",
    "few_exits": "A habit needs {needed} exits to show, and it has {count}.",
    "barely_begun": "Under {share:.0%} of it has been cashed out.",
    "only_split": "So far it has only been split over a few wallets, none a known service.",
    "parked": "It stopped within hours in wallets that nobody has identified. If they are "
    "services, name them with `services`: it then resembles none of the groups.",
    "unfolding": "It is still unfolding, with {share:.0%} cashed out after {duration}, and does "
    "not yet resemble any one group.",
    "unlike_known_group": "It is still unfolding, and so far it is unlike its known group.",
    # Comparisons
    "no_services": "No service is named, so the wallets where the coins stop count as exits. If "
    "the thief still holds them, it is too early to compare this theft.",
    "of_cases": "{names}: {text}",
    "more_notices": "The cases have {count:#more notice}. Profile a case to see all of its own.",
    "unstable": "Small changes in the data would move {names} to another group.",
    "windowed": "The cash-out of {names} is still unfolding, so it was compared with the same "
    "first days of the other cases.",
    "paper_needs_three": "The paper's method needs three cases or more, so it makes no split.",
    "paper_finds_no_split": "The paper's method makes no split: all cases are equally far apart.",
    "declared_for_many": "`declared_amount` and `declared_date` describe one theft. Give each its "
    "own with `hacktrace import`.",
    # Libraries
    "not_in_library": "The library leaves out {names}. It uses only subfolders with cases inside.",
    "no_example": "{name} is not used as an example. {why}",
    "group_without_example": "The group {group} has no usable example, so nothing can resemble it.",
    "group_of_one": "The group {group} has one example, which shows nothing of its range.",
    "group_not_tested": "The group {group} is left out, because one example cannot be tested.",
    "same_theft": "The library's {name} behaves identically, so it may be this same theft.",
}
