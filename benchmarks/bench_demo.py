"""Starting up: `--help`, and the demo on its first run after installing and on a later one."""

import shutil

from benchmarks.measure import Row, time_command, time_python


def rows(work):
    yield Row("`--help`", "", time_command("--help"), None, "`python -c pass`", time_python("pass"))
    place = work / "first-run"
    empty_caches = {"HACKTRACE_HOME": str(place), "NUMBA_CACHE_DIR": str(place / "numba")}
    demo = "demo", "--out", place / "demo", "--overwrite"
    first = time_command(*demo, env=empty_caches, before=lambda: shutil.rmtree(place, True))
    later = time_command(*demo, env=empty_caches, before=lambda: shutil.rmtree(place / "demo"))
    ratio = first.seconds / later.seconds
    target = f"at most 3 times ({ratio:.1f})", ratio <= 3
    yield Row(
        "`demo`, with nothing compiled or cached", "", first, None, "a later run", later, *target
    )
