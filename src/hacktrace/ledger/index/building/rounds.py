"""What the steps of one round share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import call
from typing import NamedTuple, SupportsInt

import numpy as np

from hacktrace.bitcoin.columns import Numbers
from hacktrace.ledger.index.building.shuffle import BUCKETS, Part, Scratch, Spill
from hacktrace.ledger.index.folder import SCRATCH
from hacktrace.ledger.index.store import Store
from hacktrace.ledger.index.writer import Writer
from hacktrace.runtime.workers import task_scale

MOST_SLOTS = 1 << 31
_SMALLEST_TASK = 4 << 20
"""In bytes of records. Less is not worth a task, and this much stays in the processor's cache."""
_TASKS_A_STEP = 64
_MEMORY_PER_BYTE = 5


class Rows(NamedTuple):
    """Counts, or the rows at which something starts."""

    transactions: int
    inputs: int
    outputs: int

    @property
    def slots(self) -> int:
        """Each input and each output has one. In a block those of the inputs come first."""
        return self.inputs + self.outputs


class Placed(NamedTuple):
    """What one piece of blocks left in scratch files."""

    txids: list[tuple[int, Spill]]
    outpoints: Spill
    scripts: ScriptSpill
    opcodes: Part
    spent: tuple[Part, Part, Part] | None
    """The values, script lengths and script bytes that its inputs spend, as far as known."""


class ScriptSpill(NamedTuple):
    records: Spill
    data: Spill


@dataclass
class Stretch:
    """Consecutive blocks that one task takes, in the steps that go by height."""

    first_block: int
    """Counted from the start of the round."""
    transactions: Numbers
    """The row at which each block starts, and then the end. Likewise inputs and outputs."""
    inputs: Numbers
    outputs: Numbers
    opcodes: list[Part]
    scripts: list[ScriptSpill]
    outside: range = range(0)
    """Its rows in the columns of outside outputs."""

    @property
    def blocks(self) -> slice:
        return slice(self.first_block, self.first_block + len(self.inputs) - 1)

    @property
    def slots(self) -> Numbers:
        """Counted from its first."""
        return np.asarray(self.inputs + self.outputs - self.inputs[0] - self.outputs[0])


class Job(NamedTuple):
    """What every task gets. Records count inputs and slots from the `start` of the round."""

    store: Store
    scratch: Scratch
    start: Rows
    input_edges: Numbers
    """Where each stretch starts, and then the end."""
    slot_edges: Numbers


@dataclass
class Round:
    writer: Writer
    memory: int
    stretches: list[Stretch] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scratch = Scratch(self.writer.folder / SCRATCH)
        self.start = self.end
        self.most_a_task = self.memory // (_MEMORY_PER_BYTE * self.writer.workers.count) + 1

    @property
    def end(self) -> Rows:
        return Rows(*map(self.writer.length, ("txid", "spent_output", "value")))

    @property
    def is_full(self) -> bool:
        """Whether more blocks would make a bucket too large for a task."""
        slots = self.end.slots - self.start.slots
        return slots >= MOST_SLOTS or 32 * slots >= BUCKETS * self.most_a_task

    def task_size(self, total: SupportsInt) -> int:
        """How many of a step's bytes one task should take."""
        scale = task_scale(self.writer.workers)
        tasks = max(_TASKS_A_STEP // scale, 4 * self.writer.workers.count)
        return min(self.most_a_task, max(_SMALLEST_TASK * scale, int(total) // tasks))

    def job(self) -> Job:
        end, firsts = self.end, [(each.inputs[0], each.outputs[0]) for each in self.stretches]
        inputs, outputs = np.array([*firsts, end[1:]], np.int64).T
        edges = inputs - self.start.inputs, inputs + outputs - self.start.slots
        return Job(self.writer.view(), self.scratch, self.start, *edges)

    def run[R](self, tasks: Iterable[Callable[[], R]]) -> list[R]:
        return list(self.writer.workers.map(call, tasks))
