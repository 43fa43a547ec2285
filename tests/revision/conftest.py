import pytest

from tests.support.sandbox import Sandbox


@pytest.fixture
def box(tmp_path, monkeypatch):
    box = Sandbox(tmp_path)
    box.activate(monkeypatch)
    return box
