"""Building an index in a test, and what two indexes of the same blocks must agree on."""

from dataclasses import replace
from itertools import count

import numpy as np

from hacktrace import build_index, open_index

_numbers = count()


def index_of(source, tmp_path, **options):
    folder = tmp_path / f"index-{next(_numbers)}"
    build_index(source, folder, **options)
    return open_index(folder)


def all_transactions(index):
    return index.transactions(np.arange(index.summary.transactions))


def assert_same_summary(found, expected):
    """These dumps have no witnesses."""
    assert replace(found.summary, unsigned_transactions=0) == replace(
        expected.summary, unsigned_transactions=0
    )


def assert_same_index(found, expected):
    assert_same_summary(found, expected)
    assert all_transactions(found) == all_transactions(expected)
    for name, column in expected.graph._asdict().items():
        assert np.array_equal(getattr(found.graph, name), column), name
    owners = np.unique(expected.graph.owner)
    assert np.array_equal(found.clusters.anchors(owners), expected.clusters.anchors(owners))
