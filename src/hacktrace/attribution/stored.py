"""A summary as bytes, for the cache: a NumPy archive that holds no code."""

import io
import json
from typing import Any

import numpy as np
import polars as pl

from hacktrace.attribution.behaviour import Behaviour
from hacktrace.attribution.exits import Exits
from hacktrace.attribution.results import ExitCurve
from hacktrace.attribution.summary import Summary

FORMAT_VERSION = 1
"""Raise it whenever profiling or the traits change, so that no stale summary is used."""


def to_bytes(summary: Summary) -> bytes:
    """All the arrays go into one, since each member of an archive is slow to open."""
    arrays = [np.empty(0)]

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value.ravel())
            return {
                "start": sum(map(len, arrays[:-1])),
                "end": sum(map(len, arrays)),
                "shape": value.shape,
            }
        return vars(value)

    description = json.dumps({**vars(summary), "nodes": None}, default=plain).encode()
    nodes = summary.nodes.write_ipc(None, compression="zstd").getvalue()
    archive = io.BytesIO()
    np.savez(
        archive,
        description=np.frombuffer(description, np.uint8),
        nodes=np.frombuffer(nodes, np.uint8),
        numbers=np.concatenate(arrays),
    )
    return archive.getvalue()


def from_bytes(content: bytes) -> Summary:
    with np.load(io.BytesIO(content)) as archive:
        description, nodes, numbers = (archive[k] for k in ("description", "nodes", "numbers"))

    def array(found: dict[str, Any]) -> Any:
        is_array = "shape" in found
        return numbers[found["start"] : found["end"]].reshape(found["shape"]) if is_array else found

    fields = json.loads(description.tobytes(), object_hook=array)
    for name, kind in (("exits", Exits), ("curve", ExitCurve), ("behaviour", Behaviour)):
        fields[name] = fields[name] and kind(**fields[name])
    fields |= {"nodes": pl.read_ipc(nodes.tobytes()), "notices": tuple(fields["notices"])}
    return Summary(**fields)
