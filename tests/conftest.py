import os
import sqlite3
from contextlib import closing
from functools import partial
from html import unescape

import django.core.cache.backends.db  # noqa: F401  It keeps the `now` that it finds, which must not be a test's clock.
import pytest
from django.db import connection
from django.utils.html import strip_tags

from runners.host.process import keep_commands_interruptible
from tests.support import fast, schema
from tests.support.browser import Person, chromium
from tests.support.engines import TERRAFORM
from tests.support.estate import Estate
from tests.support.hcp import standing_in
from tests.support.inline import Inline
from tests.support.remotes import Registry, self_signed, serve
from tests.support.sandbox import Sandbox
from tests.support.servers import Installation, Postgres
from tests.support.staged import STAGES, Staged, person


def pytest_configure(config):
    keep_commands_interruptible()
    config.addinivalue_line("markers", "fast: needs no engine, server or browser; set automatically")
    config.addinivalue_line("markers", "not_fast: left out of `make test-fast`, whatever its fixtures and imports")
    config.addinivalue_line("markers", "unmigrated: its `installation` starts with an empty database")


def pytest_xdist_auto_num_workers(config):
    """The tests of real servers mostly wait, so a run that has them gets one more worker than there are cores."""
    return os.cpu_count() + (config.option.markexpr != "fast")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in filter(fast.is_fast, items):
        item.add_marker("fast")
    yield
    # The longest tests go first, so that the run does not end with one worker busy and the others idle.
    items.sort(key=lambda item: item.path.parent.name not in ("system", "drills"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if not item.get_closest_marker("fast"):
        return (yield)
    with fast.refusing_slow_programs():
        return (yield)


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker):
    connection.settings_dict["NAME"] = "file:tests?mode=memory&cache=shared"
    with django_db_blocker.unblock(), closing(sqlite3.connect(schema.sqlite_file())) as migrated:
        connection.ensure_connection()
        migrated.backup(connection.connection)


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


@pytest.fixture
def estate(sandbox, admin, approver):
    return partial(Estate, sandbox, admin, approver)


@pytest.fixture
def read(client, admin):
    """The words on a page, as an admin sees them."""

    def words(subject, by=admin):
        client.force_login(by)
        response = client.get(subject if isinstance(subject, str) else f"/campaigns/{subject.pk}/")
        assert response.status_code == 200
        return " ".join(unescape(strip_tags(response.text)).split())

    return words


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.stop()


@pytest.fixture
def installation(request, sandbox, tmp_path):
    """Embedded, until `for_a_team` is called."""
    made = Installation(tmp_path, sandbox.env, migrated=not request.node.get_closest_marker("unmigrated"))
    yield made
    made.close()


@pytest.fixture
def sign_in():
    """Playwright's event loop must not outlive the test: Django refuses queries under one."""
    people = []
    with chromium() as browser:

        def open_session(url, name, *password, **options):
            people.append(Person(browser, url, name, *password, **options))
            return people[-1]

        yield open_session
    assert [fault for someone in people for fault in someone.faults] == []


@pytest.fixture
def box(request, tmp_path, monkeypatch):
    """A sandbox whose engine a test may choose, by indirect parameters."""
    sandbox = Sandbox(tmp_path, getattr(request, "param", TERRAFORM))
    sandbox.activate(monkeypatch)
    return sandbox


@pytest.fixture
def service(tmp_path_factory, monkeypatch):
    """A stand-in for HCP Terraform, with a certificate that Lockstep and engines trust."""
    certificate = self_signed(tmp_path_factory.mktemp("hcp"))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with standing_in(certificate) as service:
        yield service


@pytest.fixture
def repo(tmp_path):
    """Writes files from a mapping, in which `-> target` makes a symlink, and returns their folder."""
    root = tmp_path / "repo"
    root.mkdir()

    def write(files):
        for name, content in files.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str) and content.startswith("-> "):
                path.symlink_to(content[3:])
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return root

    return write


@pytest.fixture
def unserved_registry():
    return Registry()


@pytest.fixture
def registry(sandbox, unserved_registry):
    """Serves Registry.HOST, whose token the test gives. Other providers come from the sandbox's mirror."""
    with serve(unserved_registry) as url:
        (sandbox.root / "cli.tfrc").write_text(
            f'host "{Registry.HOST}" {{\n'
            f'  services = {{ "modules.v1" = "{url}/modules/", "providers.v1" = "{url}/providers/" }}\n}}\n'
            f'provider_installation {{\n  filesystem_mirror {{ path = "{sandbox.mirror}" }}\n'
            f'  direct {{ include = ["{Registry.HOST}/*/*"] }}\n}}\n'
        )
        unserved_registry.url = url
        yield unserved_registry


@pytest.fixture
def token(registry, monkeypatch):
    monkeypatch.setenv("TF_TOKEN_registry_example_test", registry.TOKEN)


@pytest.fixture
def listing(settings, sandbox):
    """Turns on the background refresh. Every source that the test pins must be on loopback or in the sandbox."""
    settings.VERSIONS_HOURS = 6


@pytest.fixture
def offer(sandbox):
    """Names releases in the filesystem mirror, for tests that never install them."""

    def name(source, *versions):
        for version in versions:
            (sandbox.mirror / "registry.terraform.io" / source / version / sandbox.platform).mkdir(parents=True)

    return name


@pytest.fixture
def web(client, admin):
    client.force_login(admin)
    return client
