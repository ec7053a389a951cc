"""A case's files as another program, or a forger, sees them."""

import hashlib
import json

import polars as pl


def files_of(case, *, but=()):
    """The files that the manifest lists. Each must lie in its place, and have its hash."""
    hashes = json.loads((case / "case.json").read_text())["sha256"]
    files = {name: (case / name).read_bytes() for name in hashes}
    assert {name: hashlib.sha256(file).hexdigest() for name, file in files.items()} == hashes
    return {name: file for name, file in files.items() if name not in but}


def rewrite_manifest(case):
    manifest = json.loads((case / "case.json").read_text())
    hashes = {n: hashlib.sha256((case / n).read_bytes()).hexdigest() for n in manifest["sha256"]}
    (case / "case.json").write_text(json.dumps(manifest | {"sha256": hashes}))


def forge(case, name, change):
    change(pl.read_parquet(case / name)).write_parquet(case / name)
    rewrite_manifest(case)


def codes(notices):
    return [notice.code for notice in notices]
