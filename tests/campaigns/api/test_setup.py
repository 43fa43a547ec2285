import pytest

from campaigns.encryption import decrypt
from campaigns.models import Environment, Event, Job, Repository, Scope, Stage, Variable
from tests.support.staged import person
from tests.support.story import script

SECRET = "canary-5f1c9e"
URL = "https://git.example.test/team/platform.git"


@pytest.fixture
def ask(admin):
    client = script(admin, Scope.READ, Scope.ADMINISTER)

    def send(method, path, status, /, **body):
        options = {} if method == "get" else {"data": body, "content_type": "application/json"}
        response = getattr(client, method)(f"/api/v1/{path}", **options)
        assert (response.status_code, SECRET in response.text) == (status, False), response.text
        return response.json() if response.content else None

    return send


def test_a_repository_is_added_scanned_changed_and_removed(ask):
    made = ask("post", "repositories", 201, name="platform", url=URL, token=SECRET, ssh_key=f"{SECRET}\nkey")
    path = f"repositories/{made['id']}"
    assert (made, made["delivery_mode"]) == (ask("get", path, 200), "branch")
    assert Job.objects.filter(kind=Job.Kind.SCAN, subject_id=made["id"]).delete()[0] == 1
    assert ask("post", f"{path}/archive", 200)["archived_at"]
    ask("post", f"{path}/scan", 409)
    assert ask("post", f"{path}/restore", 200)["archived_at"] is None
    ask("post", f"{path}/scan", 202)
    assert Job.objects.get().kind == Job.Kind.SCAN

    assert ask("patch", path, 200, delivery_mode="github", token="") == made | {"delivery_mode": "github"}
    remote = Repository.objects.get().remote()
    assert (remote.token, remote.ssh_key) == (SECRET, f"{SECRET}\nkey")
    assert ask("patch", path, 422, forget_secrets=True)["detail"].startswith("api_token: Enter a token")
    ask("patch", path, 200, forget_secrets=True, api_token=SECRET)
    stored = Repository.objects.get()
    assert (stored.remote().token, stored.remote().ssh_key, decrypt(stored.encrypted_api_token)) == ("", "", SECRET)

    ask("delete", path, 204)
    ask("get", path, 404)
    kinds = [event["kind"] for event in ask("get", "events?person=admin", 200)["items"]]
    happened = "added", "archived", "restored", "scan_requested", "changed", "changed", "removed"
    assert [kind for kind in kinds[1:] if kind != "refused"] == [f"repository.{what}" for what in happened]


def test_a_change_to_an_environment_leaves_its_other_settings(ask):
    repository = ask("post", "repositories", 201, name="platform", url=URL)["id"]
    settings = {"stage": "dev", "var_files": ["a.tfvars", "b.tfvars"], "backend_values": {"key": "a=b"}}
    made = ask("post", "environments", 201, repository_id=repository, name="qa", path="envs/qa/", **settings)
    assert made.items() >= (settings | {"path": "envs/qa"}).items()
    path = f"environments/{made['id']}"
    assert ask("patch", path, 200, ignored=True) == made | {"ignored": True}
    changes = {"stage": None, "var_files": []}
    assert ask("patch", path, 200, **changes) == made | changes | {"ignored": True}
    assert "engine" not in Environment.objects.get().corrected  # so a scan still finds it


def test_a_variable_is_replaced_never_shown_and_takes_back_a_passed_plan(ask, staged):
    it, other = staged(["dev"]), staged(["prod"])
    it.plan()
    assert it.gate("dev").is_open
    path = f"repositories/{it.repository.pk}/variables"
    first = ask("post", path, 200, name="TF_VAR_password", value="old", stage="dev")
    second = ask("post", path, 200, name="TF_VAR_password", value=f"{SECRET}\n", stage="dev")
    assert (second["id"], second["kind"], second["stage"]) == (first["id"], "env", "dev")
    assert ask("get", path, 200)["items"] == [second]
    stored = Variable.objects.get().encrypted_value
    assert (decrypt(stored), stored in str(second)) == (SECRET, False)
    assert not it.gate("dev").is_open

    narrow = ask("post", path, 200, name="a.pem", kind="file", value=SECRET, environment_id=it.environments["dev"].pk)
    assert narrow["environment_id"] == it.environments["dev"].pk
    foreign = ask("post", path, 422, name="A", value=SECRET, environment_id=other.environments["prod"].pk)
    assert foreign["detail"].startswith("environment_id: ")
    ask("delete", f"repositories/{other.repository.pk}/variables/{first['id']}", 404)
    ask("delete", f"{path}/{first['id']}", 204)
    assert ask("get", path, 200)["items"] == [narrow]
    ask("get", "events", 200)


def test_a_stage_is_added_changed_and_removed_and_open_campaigns_only_tighten(ask, staged):
    made = ask("post", "stages", 201, name="qa", position=5, waits_for_confirmation=True)
    assert (made["approvals"], made["max_run_age_hours"], made["queue"]) == (0, 24, "default")
    assert ask("patch", "stages/qa", 200, approvals=2) == made | {"approvals": 2} == ask("get", "stages/qa", 200)
    ask("delete", "stages/qa", 204)
    assert [stage["name"] for stage in ask("get", "stages", 200)["items"]] == ["dev", "preview", "staging", "prod"]
    it = staged(["prod"])
    ask("patch", "stages/prod", 200, approvals=3)
    assert it.campaign.stages.get(name="prod").approvals == 3
    ask("patch", "stages/prod", 200, approvals=0)
    assert it.campaign.stages.get(name="prod").approvals == 1


def test_what_is_in_use_stays_and_the_refusal_is_recorded(ask, staged):
    it = staged(["dev"])
    for path, words in ("stages/dev", "has environments"), (f"repositories/{it.repository.pk}", "has campaigns"):
        assert words in ask("delete", path, 409)["detail"]
        assert words in Event.objects.filter(kind="refused").latest("pk").data["reason"]


def test_what_a_page_refuses_is_refused_and_nothing_changes(ask, staged):
    it = staged(["dev", "prod"])
    repository, dev = f"repositories/{it.repository.pk}", it.environments["dev"].pk
    variables, environment = f"{repository}/variables", f"environments/{dev}"

    def stored():
        return [list(model.objects.values()) for model in (Repository, Environment, Variable, Stage, Event)]

    before = stored()
    for method, path, body, words in [
        ("post", "repositories", {"name": "a"}, "url: Field required"),
        ("post", "repositories", {"name": it.repository.name, "url": URL}, "already exists"),
        ("post", "repositories", {"name": "a", "url": f"https://me:{SECRET}@git.example.test/a"}, "credentials out"),
        ("post", "repositories", {"name": "a", "url": "ext::helper"}, "url: Enter an address that git can clone"),
        ("post", "repositories", {"name": "a", "url": URL, "delivery_mode": "gitlab"}, "api_token: Enter a token"),
        ("patch", repository, {"api_url": f"https://{SECRET}@git.example.test"}, "credentials out"),
        ("patch", repository, {"base_branch": "--all"}, "not a git branch name"),
        ("patch", repository, {"token": SECRET * 400}, "token: Ensure this value has at most"),
        ("patch", repository, {"token": [SECRET]}, "token: Input should be a valid string"),
        ("patch", repository, {"encrypted_token": SECRET}, "Extra inputs"),
        ("patch", environment, {"name": "prod"}, "has an environment of that name"),
        ("patch", environment, {"path": "../other"}, "leads out of the repository"),
        ("patch", environment, {"var_files": ["../../a.tfvars"]}, "var_files: ../../a.tfvars leads out"),
        ("patch", environment, {"backend_values": {"a b": "c"}}, "not the name of a backend argument"),
        ("patch", environment, {"backend_values": {"a": "b\nc=d"}}, "backend_values.a: "),
        ("patch", environment, {"engine": "pulumi"}, "engine: "),
        ("patch", environment, {"stage": "prd"}, "Choose one of dev, preview, staging, prod"),
        ("patch", environment, {"repository_id": 1}, "Extra inputs"),
        ("post", variables, {"name": "TF_CLI_ARGS", "value": SECRET}, "never given to an engine"),
        ("post", variables, {"name": "../../a", "kind": "file", "value": SECRET}, "leads out of the repository"),
        ("post", variables, {"name": "A", "value": SECRET, "stage": ""}, "There is no stage"),
        ("post", variables, {"name": "A", "value": SECRET, "stage": "dev", "environment_id": dev}, "not both"),
        ("post", "stages", {"name": "dev", "position": 77}, "already exists"),
        ("patch", "stages/prod", {"approvals": 21}, "approvals: "),
        ("patch", "stages/prod", {"max_run_age_hours": 0}, "max_run_age_hours: "),
    ]:
        assert words in ask(method, path, 422, **body)["detail"]
    assert stored() == before


def test_the_earlier_scopes_reach_no_set_up_or_recovery_route(staged):
    it = staged(["dev"])
    everyone = person("all", "admin", "operator", "approver", "auditor")
    client = script(everyone, "read", "export", "operate", "review")
    scopes = {"Administer": "administer", "Recover": "recover"}
    values = {"campaign_id": it.pk, "pk": 1, "variable_id": 1, "command_id": 1, "delivery_id": 1, "stage": "dev"}
    tried = 0
    for path, operations in client.get("/api/v1/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if scope := scopes.get(operation["tags"][0]):
                response = client.generic(method.upper(), path.format(**values))
                assert (response.status_code, f"lacks the {scope} scope" in response.text) == (403, True), path
                tried += 1
    assert Event.objects.filter(kind="refused").count() == tried > 30


def test_a_command_is_set_replaced_and_removed(ask, staged):
    path = f"repositories/{staged(['dev']).repository.pk}/commands"
    first = ask("post", path, 200, kind="prepare", text="make", stage="dev")
    second = ask("post", path, 200, kind="prepare", text="make zip\r\nmake tar", stage="dev")
    assert (second["id"], second["text"]) == (first["id"], "make zip\nmake tar")
    ask("post", path, 422, kind="prepare", text=" ")
    assert ask("get", path, 200)["items"] == [second]
    ask("delete", f"{path}/{first['id']}", 204)
    assert ask("get", path, 200)["items"] == []
