import pytest

from tests.support.engines import TERRAFORM
from tests.support.sandbox import Sandbox


@pytest.fixture
def box(request, tmp_path, monkeypatch):
    sandbox = Sandbox(tmp_path, getattr(request, "param", TERRAFORM))
    sandbox.activate(monkeypatch)
    return sandbox
