import pytest


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes each keyword as a CSV file in the working folder, and returns their names."""
    monkeypatch.chdir(tmp_path)

    def files(**contents):
        for name, content in contents.items():
            (tmp_path / f"{name}.csv").write_text(content, "utf-8")
        return [f"{name}.csv" for name in contents]

    return files
