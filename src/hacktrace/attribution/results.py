"""What comparing and attributing thefts return. Cases always come in the order of their names."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hacktrace.notices import Notice
from hacktrace.profile.model import Floats

Groups = tuple[tuple[str, ...], ...]
"""Case names: sorted within a group, and the groups by their first name."""

CAVEAT = (
    "Timing is a lead, not proof: thefts that resemble each other may share a launderer, a tool "
    "or nothing at all."
)


@dataclass(frozen=True, eq=False)
class ExitCurve:
    """How much of a theft had been cashed out by when: a step curve of at most 200 points."""

    days: Floats
    """Days since the theft, rising and above zero. Best drawn on a logarithmic axis."""
    by_value: Floats
    """The share of the cashed-out value that had left by then. The last is 1."""
    by_count: Floats


@dataclass(frozen=True)
class Partition:
    """The cut of one feature's similarity graph by `walktrap` or by `modularity`."""

    feature: str
    algorithm: str
    with_anchor: tuple[bool, ...]
    """For each case, whether it fell on the side of the anchor of the all-features verdict."""


@dataclass(frozen=True)
class Consensus:
    """One of the paper's two consensus verdicts."""

    p: dict[str, float]
    """The share of partitions that put each case with the anchor."""
    groups: Groups
    anchor: str
    partitions: int
    """How many partitions voted. With none, the cases are left in one group."""


@dataclass(frozen=True, eq=False)
class PaperComparison:
    names: tuple[str, ...]
    order: float
    """The p of the Wasserstein distance."""
    distances: dict[str, Floats]
    """For each of the eight features, a matrix over `names`."""
    partitions: tuple[Partition, ...]
    """Up to 16: a feature whose distances are all equal casts no vote."""
    all: Consensus
    temporal: Consensus

    def similarity(self, feature: str) -> Floats:
        return similarity(self.distances[feature])


def similarity(distances: Floats) -> Floats:
    """1 − d / max d, floored at 1e-6, with zeros on the diagonal."""
    weights: Floats = np.maximum(1 - distances / (distances.max(initial=0) or 1), 1e-6)
    np.fill_diagonal(weights, 0)
    return weights


@dataclass(frozen=True)
class Membership:
    """How firmly one case sits where it was put. Each share is from 0 to 1."""

    group: int
    """Its position in `Comparison.groups`."""
    under_resampling: float
    """The share of resamplings of every case's exits in which it kept its place."""
    across_rho: float
    """The share of the tried ρ thresholds at which it kept its place."""
    by_chance: float
    """How often it would keep its place if the same groups were dealt out at random."""


@dataclass(frozen=True)
class Score:
    """A grouping against the known groups, over the cases that have one."""

    adjusted_rand: float
    """1 for a perfect match, about 0 for a guess."""
    exact: bool


@dataclass(frozen=True)
class SharedEvidence:
    """Addresses or clusters that cases have in common: harder evidence than timing."""

    cases: tuple[str, ...]
    kind: Literal["deposit", "wallet", "source", "exit", "service"]
    """A `deposit` is a customer's address at a service; a `wallet` passed stolen coins on; at a
    `source` they entered; an `exit` only received, and is unidentified; a `service` may be used
    by anyone."""
    nodes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Comparison:
    names: tuple[str, ...]
    groups: Groups
    """Our verdict. It leaves out the cases in `undecided`."""
    group_labels: tuple[str | None, ...]
    """For each group, the label of its known cases, if it has any."""
    descriptions: tuple[str, ...]
    """For each group, its habits in a sentence."""
    memberships: dict[str, Membership]
    undecided: dict[str, Notice]
    """Cases that it is too early to place, each with the reason."""
    distances: Floats
    """How unlike the cases behave, over `names`; about 1 is usual inside a group. NaN where a case
    is undecided or still unfolding."""
    curves: dict[str, ExitCurve]
    """Only the cases that have an exit."""
    shared: tuple[SharedEvidence, ...]
    paper: PaperComparison
    scores: dict[str, Score]
    """With known groups: `ours` (found without the labels), `paper.all` and `paper.temporal`."""
    verdict: str
    """The answer in a sentence."""
    notices: tuple[Notice, ...]
    simulated: bool


@dataclass(frozen=True)
class Neighbour:
    name: str
    group: str
    distance: float
    """About 1 is usual inside a group."""


@dataclass(frozen=True)
class Reason:
    trait: str
    fits: bool
    """Whether this habit agrees with the closest group."""
    text: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Attribution:
    name: str
    group: str | None = None
    """The group that the theft resembles; None for none of them, or if it is too early to say."""
    probabilities: dict[str, float]
    """For each group of the library, likeliest first. Empty if it is too early to say."""
    none_probability: float | None = None
    """That it belongs to none of them. With `probabilities` it adds up to 1."""
    too_early: Notice | None = None
    """Why nothing can be said yet."""
    window_days: float | None = None
    """For a theft that is still unfolding, the first days of every case that were compared."""
    nearest: tuple[Neighbour, ...] = ()
    reasons: tuple[Reason, ...] = ()
    curves: dict[str, ExitCurve]
    """This theft's and every library case's, to overlay; only those that have an exit."""
    library: dict[str, str]
    """Each library case's group."""
    shared: tuple[SharedEvidence, ...]
    verdict: str
    """The answer in a sentence."""
    notices: tuple[Notice, ...]
    simulated: bool


@dataclass(frozen=True)
class LeftOutCase:
    """What `attribute` said of one library case that had been taken out of the library."""

    name: str
    known: str
    group: str | None
    probability: float


@dataclass(frozen=True)
class CalibrationBand:
    """The answers given with a probability from `low` to `high`."""

    low: float
    high: float
    answers: int
    stated: float
    right: float


@dataclass(frozen=True)
class PermutationTest:
    """How often a case's nearest case is in its group, against labels dealt out at random."""

    observed: float
    by_chance: float
    p_value: float
    permutations: int


@dataclass(frozen=True)
class Worth:
    """The share of left-out cases that get their group."""

    alone: float
    """From this trait alone, with no "none of them"."""
    without: float
    """From all the other traits."""


@dataclass(frozen=True)
class Evaluation:
    answers: tuple[LeftOutCase, ...]
    accuracy: float
    confusion: dict[str, dict[str, int]]
    """For each known group, how many of its cases got each group."""
    missed: dict[str, int]
    """For each known group, how many of its cases got none."""
    strangers_refused: float | None
    """The share of cases that get none once their whole group is taken out; None for one group."""
    calibration: tuple[CalibrationBand, ...]
    permutation: PermutationTest | None
    traits: dict[str, Worth]
    paper_nearest: dict[str, float]
    """How often the nearest case is in the right group by each of the paper's features, and by
    the `temporal` ones and `all` together. Ours is `permutation.observed`."""
    scores: dict[str, Score]
    """Grouping without the labels: `ours`, `paper.all` and `paper.temporal`."""
    verdict: str
    notices: tuple[Notice, ...]
    simulated: bool
