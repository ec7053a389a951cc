"""Past a limit the refusal comes before the memory is taken."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pytest

from hacktrace.tables.text import MAX_FILE_BYTES

HEADER = b"time,from,to,amount\n"
ROW = b"2023-03-01,a,b,5\n"
UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
from hacktrace import InputError, load_subnetwork

resource.setrlimit(resource.RLIMIT_DATA, (3 << 29, 3 << 29))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        load_subnetwork(path)
    except InputError as error:
        print(json.dumps([path.stem, str(error)]), flush=True)
"""


def far_cell():
    book = openpyxl.Workbook()
    book.active.append(HEADER.decode().split(","))
    book.active["BAA1000000"] = "x"
    book.save(content := io.BytesIO())
    return content.getvalue()


def zip_bomb():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(70 << 20))
    return content.getvalue()


def parquet(rows, text):
    cells = {
        name: pl.repeat(text, rows, dtype=pl.Enum([text])) for name in ("from", "to", "amount")
    }
    pl.select(**cells).write_parquet(content := io.BytesIO())
    return content.getvalue()


PAST_A_LIMIT = {
    "gzip bomb": (lambda: gzip.compress(ROW * 100_000) * 3_000, "unpacks to over"),
    "zip bomb": (zip_bomb, "unpacks to over"),
    "empty lines": (lambda: gzip.compress(HEADER + b"\n" * 30_000_000), "nearly all of them empty"),
    "many columns": (lambda: HEADER[:-1] + b",x" * 3_000 + b"\n" + ROW, "2,000 columns"),
    "sparse JSON": (
        lambda: json.dumps([{str(key): 1 for key in range(1_900)}, *[{}] * 200_000]).encode(),
        "nearly all of them empty",
    ),
    "deep JSON": (lambda: b"[" * 100_000, "nested too deeply"),
    "far cell": (far_cell, "nearly all of them empty"),
    "equal rows": (lambda: parquet(8_000_000, "1"), "empty or alike"),
    "mistyped year": (lambda: HEADER + ROW * 2 + b"2123-03-01,b,c,5\n", "row 4, column 'time'"),
    "huge file": (lambda: b"", "4 GiB"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (make, _) in PAST_A_LIMIT.items():
        (folder / f"{name}.csv").write_bytes(make())
    with (folder / "huge file.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, folder], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_is_refused_under_a_cap_on_memory_and_time(refusals, name):
    assert PAST_A_LIMIT[name][1] in refusals[name]
