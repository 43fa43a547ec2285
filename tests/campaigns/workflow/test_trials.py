"""Who would this break? On real git; the test supplies the plans' results, except in the slow one."""

from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from campaigns.errors import Forbidden
from campaigns.models import Campaign, Comparison, ComparisonRun, Delivery, Event, Job, Repository, Scope, Trial
from campaigns.models.trial import Consumer
from campaigns.queries import trials as queries
from campaigns.workflow import people, trials
from campaigns.workflow.steps import consumers
from runners.proposals import Gap, Survey
from runners.result import RunResult
from tests.support.compared import red_run
from tests.support.engines import TOFU
from tests.support.inline import Inline
from tests.support.sandbox import Sandbox
from tests.support.staged import destructive
from tests.support.trials import trial_of


def push_branch(box, files, branch="change") -> str:
    module = box.root / "git/app"
    box.git("checkout", "-q", "-B", branch, cwd=module)
    box.write(files, module)
    return box.commit(cwd=module)


def outcomes(trial) -> dict[str, str]:
    return {str(row.consumer): row.outcome for row in queries.load(Trial.objects.get(pk=trial.pk)).rows}


@pytest.fixture
def api(client, admin):
    headers = {"Authorization": f"Bearer {people.issue_token('it', list(Scope), timedelta(days=1), by=admin)}"}

    def call(path, body=None):
        if body is None:
            return client.get(f"/api/v1/{path}", headers=headers)
        return client.post(f"/api/v1/{path}", body, content_type="application/json", headers=headers)

    return call


def test_a_budget_goes_to_each_repository_and_each_pinned_ref_before_any_copy():
    places = [(1, "dev", "v2"), (1, "dev", "v2"), (1, "dev", "v2"), (1, "prod", "v1"), (2, "prod", "v2")]
    found = [
        Consumer(
            environment_id=pk, environment="", repository_id=owner, repository="", branch="", stage=stage, pinned=ref
        )
        for pk, (owner, stage, ref) in enumerate(places)
    ]

    def chosen(budget, stages=()):
        return [each.environment_id for each in consumers.within(found, budget, stages) if not each.left_out]

    assert (chosen(2), chosen(3), chosen(9), chosen(9, ["prod"])) == ([0, 4], [0, 3, 4], [0, 1, 2, 3, 4], [3, 4])


def test_one_commit_is_planned_everywhere_and_what_the_budget_left_never_passes(estate, api, client, read, admin):
    it = estate()
    it.add_repository(name="shop")
    commit = push_branch(it.box, {"main.tf": "# changed\n"}, "<b>change</b>")
    client.force_login(admin)
    source = it.environment("dev").pins.get(kind="module").source
    client.post("/trials/new/", {"source": source, "ref": " <b>change</b> ", "budget": 3})
    trial = Trial.objects.get()
    assert "Of 4 consumers: 3 being planned, 1 not planned." in read(trial.get_absolute_url())
    trials.freeze(trial.pk, commit)
    push_branch(it.box, {"main.tf": "# pushed since\n"}, "<b>change</b>")
    it.work()

    assert [commit in run.changes()[0].diff for run in ComparisonRun.objects.all()] == [True] * 3
    words = read(trial.get_absolute_url())
    assert "Incomplete Of 4 consumers: 1 not planned, 3 passing." in words
    assert "shop envs/prod prod v1.0.0 ○ Not planned It is beyond the budget of 3 environments." in words
    assert "<b>change" not in client.get(trial.get_absolute_url()).text + client.get("/trials/").text
    started, frozen = Event.objects.filter(kind__startswith="trial.").order_by("pk")
    assert (started.actor, len(started.data["environments"]), frozen.data["commit"]) == ("admin", 3, commit)
    assert not Campaign.objects.exists()
    assert not Delivery.objects.exists()

    it.results = {
        "dev": destructive("module.app.a.b[0]", "module.app.a.b[1]"),
        "prod": destructive('module.x["k"].a.b[2]'),
    }
    made = api("trials", {"source": f"{it.source}.git?ref=v1.0.0", "ref": commit[:10]})
    assert made.status_code == 201
    it.work()
    answer = api(f"trials/{made.json()['trial']['id']}").json()
    assert (answer["state"], answer["trial"]["commit"], answer["counts"]["fails"]) == ("fails", commit, 4)
    (finding,) = answer["findings"]
    assert (finding["action"], finding["subject"], len(finding["environment_ids"])) == ("delete", "module.*.a.b[*]", 4)
    assert [each["created_by"] for each in api("trials").json()["items"]] == ["admin", "admin"]


def test_it_passes_only_if_all_were_planned_and_nothing_was_hidden_from_the_scans(estate, admin):
    it = estate()
    source = it.environment("dev").pins.get(kind="module").source

    def state():
        trial = trials.start(source, "main", 5, by=admin)
        it.work()
        return queries.load(Trial.objects.get(pk=trial.pk)).state

    assert state() == "passes"
    for hidden in (
        {"envs/dev/more.tf": 'module "more" {\n  source = var.source\n}\n'},
        {"units/dev/terragrunt.hcl": 'terraform {\n  source = run_cmd("where")\n}\n'},
    ):
        it.push(hidden)
        assert state() == "incomplete"
        assert f"platform: {next(iter(hidden))}:" in Trial.objects.latest("pk").blind_spots[0]
        it.box.git("rm", "-q", *hidden)
    it.push()
    assert consumers.blind_spots([]) == []
    it.add_repository(name="away", url=str(it.box.root / "nowhere"))
    assert state() == "incomplete"
    it.results["dev"] = RunResult.failure("No access.")
    assert state() == "fails"
    Comparison.objects.all().delete()
    assert set(outcomes(Trial.objects.earliest("pk")).values()) == {"unplanned"}
    Trial.objects.filter(pk=Trial.objects.earliest("pk").pk).update(created_at=timezone.now() - timedelta(days=31))
    trials.prune()
    assert Trial.objects.count() == 4


def test_a_pin_that_stayed_spoils_a_pass_and_trying_again_keeps_to_the_stages(staged, admin, client):
    run = red_run(staged(["dev"]).rollout("dev").environment)
    trial = trial_of(run, admin)
    ComparisonRun.objects.update(verdict="no_changes", passes=True)
    assert queries.load(trial).counts["passes"] == 1
    survey = Survey(
        changed=(), affected={}, moves={}, gaps=(Gap(path="dev", message="dev/main.tf:2: It is computed."),)
    )
    Comparison.objects.update(stored_survey=msgspec.json.encode(survey).decode())
    assert queries.load(trial).counts["passes"] == 0

    Trial.objects.update(stages=["dev", "staging"])
    client.force_login(admin)
    again = client.get(trial.get_absolute_url()).context["again"]
    assert client.get(again).context["form"]["stages"].value() == ["dev", "staging"]


def test_bad_input_is_refused_and_a_stopped_trial_plans_nothing(estate, api, admin, approver, read):
    it = estate(names=("dev",))
    source = it.environment("dev").pins.get(kind="module").source
    for change, status, message in [
        ({"source": "acme/app/aws"}, 422, "has no branches or commits"),
        ({"source": "github.com/acme/other"}, 422, "No repository pins that"),
        ({"ref": "a b"}, 422, "not a git branch name"),
        ({"budget": 501}, 422, "less than or equal to 500"),
        ({"stages": ["qa"]}, 422, "qa is not one of"),
        ({"stages": ["prod"]}, 409, "No environment of those stages pins"),
    ]:
        answer = api("trials", {"source": source, "ref": "main"} | change)
        assert (answer.status_code, message in answer.json()["detail"]) == (status, True), change
    with pytest.raises(Forbidden):
        trials.start(source, "main", 5, by=approver)
    assert not Trial.objects.exists()

    missing, early, late = (trials.start(source, ref, 5, by=admin) for ref in ("nowhere", "main", "main"))
    trials.freeze(late.pk, it.box.git("rev-parse", "main", cwd=it.box.root / "git/app"))
    for stopped in early, late:
        assert api(f"trials/{stopped.pk}/stop", {}).status_code == 200
    it.work()
    assert "has no tag, branch or commit 'nowhere'" in read(missing.get_absolute_url())
    assert [*outcomes(early).values(), *outcomes(late).values()] == ["unplanned", "unplanned"]
    assert not ComparisonRun.objects.exists()
    assert api(f"trials/{late.pk}/stop", {}).status_code == 409


MODULE = """
variable "old" { default = false }
resource "terraform_data" "disk" { input = "kept" }
resource "terraform_data" "legacy" { count = var.old ? 1 : 0 }
"""


@pytest.mark.slow
def test_real_engines_show_who_a_branch_breaks_in_two_repositories(sandbox, admin, tmp_path, read):
    source = sandbox.release("app", "v1.0.0", {"main.tf": MODULE})
    boxes = {"platform": sandbox, "shop": Sandbox(tmp_path / "shop", TOFU)}
    for name, box in boxes.items():
        for stage, argument in ("dev", ""), ("prod", "old = true"):
            box.root_module(f"envs/{stage}", f'module "{name}" {{\n  source = "{source}?ref=v1.0.0"\n  {argument}\n}}')
        box.write({".opentofu-version" if box.engine == TOFU else ".terraform-version": f"{box.engine.version}\n"})
        box.commit()
        box.publish()
        Inline(box, admin).add_repository(name=name)

    def untouched():
        refs = [box.git("ls-remote", "origin") for box in boxes.values()]
        return refs, [box.state(f"envs/{stage}").read_bytes() for box in boxes.values() for stage in ("dev", "prod")]

    def tried(branch, text):
        push_branch(sandbox, {"main.tf": text}, branch)
        trial = trials.start(source, branch, 20, by=admin)
        Inline(sandbox, admin).work()
        return queries.load(Trial.objects.get(pk=trial.pk))

    before = untouched()
    assert tried("comment", f"# Only a comment\n{MODULE}").summary == "Of 4 consumers: 4 passing."
    assert {run.result().engine.partition("@")[0] for run in ComparisonRun.objects.all()} == {"terraform", "tofu"}

    dropped = tried("drop-legacy", MODULE.partition('resource "terraform_data" "legacy"')[0])
    assert dropped.summary == "Of 4 consumers: 2 not passing, 2 passing."
    words = read(dropped.trial.get_absolute_url())
    assert "delete module.*.terraform_data.legacy[*] In 2: platform: envs/prod, shop: envs/prod" in words

    required = tried("require", MODULE.replace("{ default = false }", "{}"))
    assert required.summary == "Of 4 consumers: 2 with an error, 2 passing."
    (error,) = required.groups
    assert '"old" is required' in error.subject
    assert untouched() == before

    # Its base has the commit already, so both sides plan the same deletion.
    shop = boxes["shop"]
    root = shop.repo / "envs/prod/main.tf"
    root.write_text(root.read_text().replace("v1.0.0", "drop-legacy"))
    shop.commit()
    shop.git("push", "-q", "origin", "main")
    Job.objects.create(kind=Job.Kind.SCAN, subject_id=Repository.objects.get(name="shop").pk)
    Inline(sandbox, admin).work()
    floating = trials.start(source, "drop-legacy", 20, ["prod"], by=admin)
    Inline(sandbox, admin).work()
    assert outcomes(floating)["shop: envs/prod"] == "fails"
