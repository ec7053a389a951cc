"""A folder of simulated thefts, with one subfolder for each style."""

from collections.abc import Sequence
from pathlib import Path

from hacktrace.runtime import atomic
from hacktrace.runtime.progress import Progress, silent
from hacktrace.simulate.styles import style_named
from hacktrace.simulate.thefts import simulate_theft, write_transfers


def simulate_library(
    out: str | Path,
    styles: Sequence[str],
    count: int,
    *,
    seed: int = 0,
    transfers: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, list[Path]]:
    """Write `count` thefts in each style, from the seeds `seed`, `seed + 1` and so on."""
    out = Path(out)
    groups: dict[str, list[Path]] = {style_named(style).name: [] for style in styles}
    atomic.refuse_existing(out, overwrite=overwrite)
    wanted = [(style, number) for style in groups for number in range(seed, seed + count)]
    with atomic.filling(out) as draft:
        for done, (style, number) in enumerate(wanted):
            progress("Simulating thefts", done, len(wanted))
            name = f"{style}/simulated-{style}-{number}.csv"
            write_transfers(simulate_theft(style, number, transfers=transfers), draft / name)
            groups[style].append(out / name)
    return groups
