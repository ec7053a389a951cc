import pytest

from hacktrace import Dialect, ReadingOptions, load_subnetwork


@pytest.fixture
def save(tmp_path):
    def save(content, name="transfers.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def load(save):
    """The subnetwork of a file's content, or of a path, read with these `Dialect` fields."""

    def load(content, **dialect):
        path = save(content) if isinstance(content, str | bytes) else content
        return load_subnetwork(path, ReadingOptions(dialect=Dialect(**dialect)))

    return load
