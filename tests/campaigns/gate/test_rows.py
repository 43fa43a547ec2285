from msgspec.structs import asdict

from campaigns.digests import digest
from campaigns.gate.facts import Facts
from campaigns.gate.rows import RunRow
from campaigns.models import Environment
from tests.support.staged import destructive


def test_a_row_holds_what_its_models_hold(staged):
    it = staged(["dev", "preview-a", "preview-b", "prod"]).walk_to("dev")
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
