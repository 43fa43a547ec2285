"""Run by test_released.py inside an installation whose database is empty."""

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from tests.campaigns.migrations.released_campaign import check_campaign

RENAMED = {
    "rollout.releases": "rollout.releases_digest",
    "rollout.footprint": "rollout.footprint_digest",
    "rollout.contents": "rollout.contents_digest",
    "rollout.inputs": "rollout.inputs_digest",
    "rollout.tested_footprint": "rollout.tested_footprint_digest",
    "rollout.tested_contents": "rollout.tested_contents_digest",
    "run.inputs": "run.inputs_digest",
    "run.findings": "run.findings_digest",
    "promotion.way_back": "promotion.undoing_upgrades",
    "diagnosis.key": "diagnosis.group_digest",
    "environment.discovered_as": "environment.discovery_digest",
    "notification.occasion": "notification.occasion_digest",
}


def check():
    released = _migrate_to("0002_stages_cache_and_triggers")
    _store_a_promoted_rollout(released)
    before = _columns(released)
    after = _columns(_migrate_to("0003_name_digests"))

    # No two of them are equal, so neither a default nor a swap can pass for a kept value.
    assert len({str(before[name]) for name in RENAMED}) == len(RENAMED)
    assert after == {RENAMED.get(name, name): values for name, values in before.items()}

    named = _migrate_to("0005_worker_wall").get_model("Environment").objects
    named.create(repository_id=named.get().repository_id, name="prod", engine="tofu@1.9.1", corrected=["engine"])
    newest = _columns(_migrate_to("0006_commands_and_engine_origin"))
    assert newest["environment.engine_origin"] == ["unknown", "setting"]
    assert newest["environment.engine"] == [*before["environment.engine"], "tofu@1.9.1"]
    _check_what_scans_need()
    check_campaign(_migrate_to)
    _check_kinds_of_problems()
    print(connection.vendor)


def _check_kinds_of_problems():
    messages = "The source of module a is an expression, so its pin is not read or edited.", "main.tf is not valid."
    problems = [{"file": "main.tf", "line": 1, "message": message} for message in messages]
    _migrate_to("0034_sensitive_outputs").get_model("Repository").objects.update(problems=problems)
    stored = _migrate_to("0035_problem_kinds").get_model("Repository").objects.first().problems
    assert stored == [problems[0] | {"kind": "unread_pin"}, problems[1] | {"kind": "other"}]


def _check_what_scans_need():
    app = _migrate_to("0006_commands_and_engine_origin")
    files = {"var_files": ["dev.tfvars"], "backend_files": ["typed.hcl"], "corrected": ["backend_files"]}
    app.get_model("Environment").objects.update(**files)
    app.get_model("Repository").objects.create(name="", url="/srv/git/network/.git", scanned_heads={"main": "a"})
    after = _columns(_migrate_to("0007_states_tokens_and_sent_forms"))
    assert after["environment.committed_files"] == [["dev.tfvars"], []]  # a person added the second
    assert after["repository.name"] == ["platform", "network"]
    assert after["repository.scanned_heads"] == [{}, {}]


def _migrate_to(name):
    """Returns the models as they are after that migration."""
    executor, target = MigrationExecutor(connection), ("campaigns", name)
    executor.migrate([target])
    return executor.loader.project_state(target).apps.get_app_config("campaigns")


def _columns(app):
    """Every stored value, by model and field."""
    columns = {}
    for model in app.get_models(include_auto_created=True):
        for field in model._meta.concrete_fields:
            values = model.objects.order_by("pk").values_list(field.attname, flat=True)
            columns[f"{model._meta.model_name}.{field.name}"] = list(values)
    return columns


def _store_a_promoted_rollout(app):
    def create(model, **fields):
        return app.get_model(model).objects.create(**fields)

    upgrades = [{"kind": "provider", "source": "hashicorp/random", "target": "3.9.0"}]
    user = create("User", username="zoë", roles=["operator"])
    repository = create("Repository", name="platform", url="/srv/git/platform.git")
    environment = create("Environment", repository=repository, name="dev", path="envs/dev", discovered_as="9" * 64)
    campaign = create("Campaign", repository=repository, title="Upgrade random", upgrades=upgrades, created_by=user)
    stage = create("CampaignStage", campaign=campaign, name="dev", position=10, status="promoted")
    revision = create("Revision", campaign=campaign, number=1, upgrades=upgrades, reason="Started", resolution={})
    way_back = {"envs/dev": [upgrades[0] | {"target": "3.6.3"}]}
    promotion = create("Promotion", stage=stage, revision=revision, by=user, digest="0" * 64, way_back=way_back)
    rollout = create(
        "Rollout",
        campaign=campaign,
        stage=stage,
        environment=environment,
        files=["envs/dev/versions.tf"],
        releases="1" * 64,
        footprint="2" * 64,
        contents="3" * 64,
        inputs="4" * 64,
        tested_footprint="5" * 64,
        tested_contents="6" * 64,
    )
    run = create(
        "Run",
        rollout=rollout,
        revision=revision,
        name="dev",
        settings={"path": "envs/dev"},
        status="finished",
        verdict="no_changes",
        passes=True,
        inputs="7" * 64,
        findings="8" * 64,
    )
    promotion.runs.add(run)
    rollout.run, rollout.promoted_run, rollout.promotion = run, run, promotion
    rollout.save()
    create("Diagnosis", campaign=campaign, key="a" * 64).runs.add(run)
    create("Notification", campaign=campaign, occasion="b" * 64, endpoint="c" * 64)
