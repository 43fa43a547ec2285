"""Readers on real git, and on real engines."""

from datetime import timedelta

import pytest
from django.utils import timezone

from campaigns.gate.checks import CheckName
from campaigns.models import Environment, Job, Read, Scope, Variable
from campaigns.queries import readers
from campaigns.workflow import campaigns, fleets, people, reviews, runs, variables
from campaigns.workflow.steps.fleets import Part
from runners.source.upgrades import upgrades_from_options
from tests.support.staged import approve, gate_of, promote
from tests.support.terragrunt import APP, NEEDS_NETWORK, Units

MARKUP = "<script>alert(1)</script>"
DATABASE = 'variable "vpc" {}\nresource "terraform_data" "database" {\n  triggers_replace = [var.vpc]\n}\n'


def reading(path, name="net"):
    return f'data "terraform_remote_state" "{name}" {{\n  backend = "local"\n  config  = {{ path = {path} }}\n}}\n'


def network(vpc):
    return f'resource "terraform_data" "vpc" {{}}\noutput "vpc_id" {{ value = "{vpc}" }}\n'


def waive_all(campaign, stage, by):
    gate = gate_of(campaign, stage)
    marks = [each.fingerprint for rollout in gate.tested for each in rollout.run.blockers()]
    reviews.waive(gate.stage, gate.digest, marks, "Intended", timezone.now() + timedelta(days=1), by=by)


def test_a_scan_finds_readers_across_repositories_and_follows_their_files(estate, read, client, admin):
    team = estate(("dev", "prod"))
    box, platform = team.box, team.repository
    other = box.root / "shop"
    local = reading('"../prod/terraform.tfstate"', "beside")
    files = {
        "envs/dev/main.tf": reading(f'"{box.state("dev")}"') + local + reading(f'"/{MARKUP}"', "odd"),
        "envs/prod/main.tf": f'variable "from" {{ default = "{box.state("prod")}" }}\n' + reading("var.from"),
    }
    box.write({name: 'terraform {\n  backend "local" {}\n}\n' + text for name, text in files.items()}, other)
    box.git("init", "-q", cwd=other)
    box.commit(cwd=other)
    shop = team.add_repository(name="shop", url=str(other))
    dev, prod = shop.environments.all()
    assert readers.of(platform.environments.get(name="envs/dev")).readers == [dev]
    assert (readers.of(prod).readers, len(readers.of(prod).writers)) == ([dev], 1)
    assert "envs/dev in platform" in read(dev.get_absolute_url())
    assert f"No environment is known to have this state. local: /{MARKUP}" in read(dev.get_absolute_url())
    assert MARKUP not in client.get(dev.get_absolute_url()).text

    rows = set(Read.objects.values_list("pk", flat=True))
    box.commit(cwd=other)
    team.notice_branches()
    assert set(Read.objects.values_list("pk", flat=True)) == rows

    variables.put(Variable(repository=shop, kind="env", name="TF_VAR_from"), "secret", by=admin)
    box.write({"envs/dev/main.tf": 'terraform {\n  backend "local" {}\n}\n'}, other)
    box.commit(cwd=other)
    team.notice_branches()
    token = people.issue_token("reader", [Scope.READ], timedelta(days=1), by=admin)
    found = client.get(f"/api/v1/environments/{prod.pk}/readers", headers={"Authorization": f"Bearer {token}"}).json()
    assert (found["readers"], found["state_is_known"]) == ([], True)
    assert [(each["problem"], each["environments"]) for each in found["reads"]] == [
        ("Its path is not known: TF_VAR_from is known only in a run.", [])
    ]
    assert "Not resolved. Its path is not known" in read(prod.get_absolute_url())

    variables.put(Variable(repository=shop, kind="backend", name="path"), "/elsewhere", by=admin)
    team.work()
    assert not readers.of(prod).is_placed


def test_a_stored_backend_file_puts_the_state_in_doubt_at_once(estate, admin):
    team = estate(("dev", "prod"))
    box, other = team.box, team.box.root / "shop"
    files = {"app/main.tf": 'terraform {\n  backend "local" {}\n}\n', "app/prod.tfbackend": 'path = "/srv/prod"\n'}
    box.write(files, other)
    box.git("init", "-q", cwd=other)
    box.commit(cwd=other)
    shop = team.add_repository(name="shop", url=str(other))
    prod = shop.environments.get()
    assert readers.of(prod).is_placed

    stored = variables.put(Variable(repository=shop, kind="file", name="prod.tfbackend"), 'path = "/moved"', by=admin)
    team.work()
    assert not readers.of(prod).is_placed

    variables.remove(stored, by=admin)
    team.work()
    assert readers.of(prod).is_placed


@pytest.mark.slow
def test_a_changed_vpc_id_stops_the_app_whose_database_it_would_replace(inline, approver, read):
    """The app reads the state from inside its remote module, where only a plan can see that."""
    box, admin = inline.box, inline.admin
    app = 'variable "state" {}\n' + reading("var.state") + DATABASE.replace('variable "vpc" {}\n', "")
    app = app.replace("var.vpc", "data.terraform_remote_state.net.outputs.vpc_id")
    for tag, vpc in ("v1.0.0", "vpc-1"), ("v1.1.0", "vpc-2"):
        source = box.release("catalog", tag, {"net/main.tf": network(vpc), "app/main.tf": app})
    call = 'module "it" {{\n  source = "{}//{}?ref=v1.0.0"\n{}}}\n'.format
    box.root_module("prod", call(source, "net", "") + 'output "vpc_id" { value = module.it.vpc_id }\n')
    box.root_module("../app/prod", call(source, "app", f'  state = "{box.state("prod")}"\n'))
    for folder in box.repo, box.root / "app":
        box.write({".terraform-version": box.engine.version}, folder)
        box.git("init", "-q", cwd=folder)
        box.commit(cwd=folder)
    box.publish()
    repositories = [inline.add_repository(name="network"), inline.add_repository(name="app", url=str(box.root / "app"))]
    upgrades = upgrades_from_options(modules=[f"{source}=v1.1.0"])
    parts = [Part(each, upgrades, list(each.environments.values_list("pk", flat=True))) for each in repositories]
    fleets.create(parts, by=admin)
    inline.work()
    writer, reader = (each.campaigns.get() for each in repositories)

    approve(reader, "prod", approver)
    assert reader.rollouts.get().run.verdict == "no_changes"
    assert [check.name for check in gate_of(reader, "prod").failing] == [CheckName.READERS]
    assert "prod reads prod in network, whose output.vpc_id must be promoted, merged and applied" in read(reader)

    assert "prod is read by prod in app." in read(writer, by=approver)
    assert "Its state is read by prod in app" in read(writer.rollouts.get().run.get_absolute_url())
    waive_all(writer, "prod", approver)
    approve(writer, "prod", approver)
    delivery = promote(writer, "prod", admin).deliveries.get()
    inline.work()
    box.git("pull", "-q", "origin", delivery.ref)
    box.git("push", "-q", "origin", "main")

    def look():
        for each in repositories:
            Job.objects.create(kind=Job.Kind.FOLLOW, subject_id=each.pk)
            inline.work()

    look()
    assert "must be applied first" in read(reader)
    box.terraform("prod", "init", "-input=false")
    box.terraform("prod", "apply", "-input=false", "-auto-approve")
    runs.plan_again(writer, [writer.rollouts.get().pk], by=admin)
    inline.work()
    look()

    assert writer.rollouts.get().state == "confirmed"
    result = reader.rollouts.get().run.result()
    assert (result.verdict, result.passes) == ("destructive", False)
    assert [(each.address, each.action) for each in result.caused] == [("module.it.terraform_data.database", "replace")]
    assert [check.name for check in gate_of(reader, "prod").failing] == [CheckName.UNCHANGED, CheckName.APPROVED]
    assert readers.of(Environment.objects.get(repository__name="app")).inputs[0].read.is_from_a_plan


@pytest.mark.slow
def test_a_unit_waits_for_its_dependency_through_a_change_of_targets(inline, approver, monkeypatch):
    """The second target adds nothing to the first, which is merged and not yet applied."""
    box, admin, units = inline.box, inline.admin, Units(inline.box)
    box.activate(monkeypatch)
    for tag, vpc in ("v1.0.0", "vpc-1"), ("v1.1.0", "vpc-2"), ("v1.2.0", "vpc-2"):
        source = box.release("catalog", tag, {"network/main.tf": network(vpc), "app/main.tf": APP, "VERSION": tag})
    units.add("dev/network", f"{source}//network?ref=v1.0.0")
    units.add("dev/app", f"{source}//app?ref=v1.0.0", NEEDS_NETWORK)
    box.write({".terraform-version": box.engine.version, ".terragrunt-version": units.version})
    units.apply("dev/network", "dev/app")
    box.commit()
    box.publish()
    inline.add_repository()
    campaign = inline.start(modules=[f"{source}=v1.1.0"])
    writer, reader = (campaign.rollouts.filter(environment__name=f"dev/{name}") for name in ("network", "app"))

    def let_out():
        assert [str(each) for each in gate_of(campaign, "dev").judged] == ["dev/network"]
        delivery = promote(campaign, "dev", admin).deliveries.get()
        inline.work()
        box.git("pull", "-q", "origin", delivery.ref)
        box.git("push", "-q", "origin", "main")
        inline.notice_branches()
        assert writer.get().state == "merged"
        assert [check.name for check in gate_of(campaign, "dev").failing] == [CheckName.READERS]

    assert writer.get().run.result().caused[0].readers == ("dev/app",)
    waive_all(campaign, "dev", approver)
    let_out()
    campaigns.retarget(campaign, upgrades_from_options(modules=[f"{source}=v1.2.0"]), by=admin)
    inline.work()
    assert writer.get().run.verdict == "preexisting_only"
    let_out()

    units.apply("dev/network")
    runs.plan_again(campaign, [writer.get().pk], by=admin)
    inline.work()
    assert (writer.get().state, reader.get().run.verdict) == ("confirmed", "destructive")
