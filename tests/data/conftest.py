import pytest

from tfboundary.data import load


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return load(tmp_path / "t.csv", **options)

    return read
