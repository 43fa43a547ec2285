import json

import pytest

from tests.support.remotes import ModuleRegistry, serve


class Registry(ModuleRegistry):
    """Adds service discovery, the provider registry and network mirror protocols, and an answer to give instead."""

    def __init__(self):
        super().__init__()
        self.providers: dict[str, list[str]] = {}
        self.asked, self.trouble = [], None

    def __call__(self, request):
        self.asked.append(request.path)
        if self.trouble:
            return *self.trouble, b""
        service, *parts = request.path.split("/")[1:]
        if service == "modules":
            return super().__call__(request)
        if service == ".well-known":
            body = {"providers.v1": "/providers/", "modules.v1": "/modules/"}
        elif request.headers.get("Authorization") != f"Bearer {self.TOKEN}" and service == "providers":
            return 401, {}, b""
        elif (versions := self.providers.get("/".join(parts[-3:-1]))) is None:
            return 404, {}, b""
        elif service == "mirror":
            body = {"versions": {version: {} for version in versions}}
        else:
            body = {"versions": [{"version": version, "protocols": ["5.0"]} for version in versions]}
        return 200, {"Content-Type": "application/json"}, json.dumps(body).encode()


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
