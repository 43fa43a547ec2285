import pytest

from tests.support.browser import Person, chromium
from tests.support.inline import Inline
from tests.support.sandbox import Sandbox
from tests.support.servers import Installation, Postgres
from tests.support.staged import STAGES, Staged, person


@pytest.fixture
def admin(db):
    return person("admin", "admin", "operator", "auditor")


@pytest.fixture
def operator(db):
    """An approver too, so that only having shaped a change keeps them from reviewing it."""
    return person("operator", "operator", "approver")


@pytest.fixture
def approver(db):
    return person("approver", "approver")


@pytest.fixture
def staged(operator, approver):
    return lambda names=STAGES, **options: Staged(operator, approver, names, **options)


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    box = Sandbox(tmp_path / "sandbox")
    box.activate(monkeypatch)
    return box


@pytest.fixture
def inline(sandbox, admin):
    return Inline(sandbox, admin)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.stop()


@pytest.fixture
def installation(sandbox, tmp_path):
    """Embedded, until `for_a_team` is called."""
    made = Installation(tmp_path, sandbox.env)
    yield made
    made.close()


@pytest.fixture
def sign_in():
    """Playwright's event loop must not outlive the test: Django refuses queries under one."""
    people = []
    with chromium() as browser:

        def open_session(url, name, *password):
            people.append(Person(browser, url, name, *password))
            return people[-1]

        yield open_session
    assert [fault for someone in people for fault in someone.faults] == []
