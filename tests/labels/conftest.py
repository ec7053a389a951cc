import pytest

from hacktrace import load_labels


@pytest.fixture
def load(tmp_path):
    """Saves one file and reads it."""

    def load(name, content, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_labels([path], stored=False, **options)

    return load
