from django.db import connection
from msgspec.structs import asdict

from campaigns.digests import digest
from campaigns.gate.facts import Facts
from campaigns.gate.rows import RunRow, affected
from campaigns.models import Environment
from tests.support.manual import PROJECT
from tests.support.staged import Staged, destructive, person


def test_a_row_holds_what_its_models_hold(db):
    check()


def test_it_does_so_on_postgresql(installation, postgres):
    installation.for_a_team(postgres)
    installation.env["PYTHONPATH"] = str(PROJECT)
    assert installation.python(f"from {__name__} import check; print(check())") == "postgresql"


def check():
    people = person("operator", "operator"), person("approver", "approver")
    it = Staged(*people, ["dev", "preview-a", "preview-b", "prod"]).walk_to("dev")
    it.promote("dev")
    it.plan({"preview-a": destructive('random_pet.name["é"]')})
    values = {"key": 'a "b" ü', "bucket": "c"}
    Environment.objects.filter(name="prod").update(var_files=["a.tfvars"], backend_values=values)
    rows = Facts.load(it.pk).rollouts
    assert [(str(row), bool(row.run)) for row in rows] == [
        ("dev", True),
        ("preview-a", True),
        ("preview-b", True),
        ("prod", False),
    ]
    for row in rows:
        stored = it.rollout(str(row))
        columns = {*row.__struct_fields__, "pk", "run_id", "campaign_id"} - {"environment", "run", "passage"}
        assert {name: getattr(row, name) for name in columns} == {name: getattr(stored, name) for name in columns}
        settings = {name: getattr(stored.environment, name) for name in Environment.SETTINGS}
        assert asdict(row.environment.settings) == settings
        assert digest(row.environment.settings) == digest(settings), "Stored approvals would no longer stand."
        if row.passage:
            assert asdict(row.passage) == {name: getattr(stored.passage, name) for name in asdict(row.passage)}
        assert (row.passage is None) is row.is_waiting
        assert row.run == (stored.run and RunRow.of(stored.run))
        assert digest(row.run, row.is_ahead) == digest(stored.run and RunRow.of(stored.run), stored.is_ahead)
    assert affected({}) == []
    return connection.vendor
