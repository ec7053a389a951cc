"""What the report calls the groups of a comparison, and which of many cases it draws."""

from hacktrace.attribution.results import Comparison

UNDECIDED = "Too early to say"


def group_names(comparison: Comparison) -> list[str]:
    return [
        f"Group {number}" + (f": {label}" if label else "")
        for number, label in enumerate(comparison.group_labels, 1)
    ]


def group_of_each(comparison: Comparison) -> dict[str, str]:
    groups = zip(group_names(comparison), comparison.groups, strict=True)
    placed = {name: group for group, members in groups for name in members}
    return placed | dict.fromkeys(comparison.undecided, UNDECIDED)


def sample_cases(comparison: Comparison, limit: int) -> tuple[list[str], str]:
    """The cases to draw, group by group, with every group getting its turn."""
    groups = [*comparison.groups, tuple(comparison.undecided)]
    turns = sorted(
        (turn, group, name) for group, names in enumerate(groups) for turn, name in enumerate(names)
    )
    shown = [name for _, _, name in sorted(turns[:limit], key=lambda entry: entry[1])]
    return shown, left_out(len(shown), len(turns), "taken from each group in turn")


def left_out(shown: int, total: int, how: str) -> str:
    return f" Only {shown} of the {total:,} thefts are drawn, {how}." if shown < total else ""
