"""A database that holds every page in its main states. No engine takes part: the results are supplied."""

from datetime import timedelta

import msgspec
from django.db.models import F
from django.test import override_settings
from django.utils import timezone

from campaigns.models import (
    Campaign,
    Delivery,
    Diagnosis,
    Environment,
    Job,
    LogChunk,
    Preview,
    ReleaseSearch,
    Repository,
    Rule,
    Run,
    User,
)
from campaigns.workflow import campaigns, deliveries, diagnoses, fleets, previews, reviews, rules, runs
from campaigns.workflow.steps import reads
from runners.diagnosis import advice
from runners.result import Action, AttributeChange, Finding, Hazard, HazardKind, RunResult, StateRead, Verdict
from runners.spec import Conflict, FileChange, Sighting
from tests.support import showroom_comparisons
from tests.support.fleets import Member, StagedFleet
from tests.support.servers import PASSWORD
from tests.support.staged import CLEAN, RANDOM, STAGES, Staged, person

# If any of this is ever parsed as markup, the page has an element of that class or the script has run.
MARKUP = '"><img class=canary src=x onerror="window.canary=1"><script class=canary>window.canary=1</script>'
SERVICES = "accounts alerts api auth billing cache catalog dns edge events mail network queue search web".split()  # noqa: SIM905
SIXTY = [f"{stage}-{service}" for stage in STAGES for service in SERVICES]
PLAIN_PAGES = [
    "/",
    "/overview/",
    "/campaigns/new/",
    "/repositories/",
    "/repositories/new/",
    *(f"/settings/{name}/" for name in ("stages", "stages/new", "stages/1", "workers", "tokens", "password")),
    *(f"/settings/{name}/" for name in ("people", "people/new", "people/1")),
    "/accounts/logout/",
    "/accounts/inactive/",
]
DIFF = (
    "--- a/versions.tf\n+++ b/versions.tf\n@@ -3,5 +3,5 @@\n     random = {\n"
    '       source  = "hashicorp/random"\n-      version = "~> 3.6.0"\n+      version = "~> 3.9.0"\n     }\n   }\n'
)
LOG = (
    "Planning the upgraded side with terraform@1.15.5\nrandom_password.database: Refreshing state...\n"
    "random_password.database: Plan to replace\nPlan: 1 to add, 0 to change, 1 to destroy.\n"
)


def replacing(after="1") -> RunResult:
    finding = Finding(
        address="random_password.database",
        action=Action.REPLACE,
        reason="The upgraded side replaces it, and the base side leaves it alone.",
        attributes=(
            AttributeChange(path="min_special", before="0", after=after, forces_replacement=True),
            AttributeChange(path="result", before="(sensitive)", after="(known after apply)"),
        ),
        blocks=True,
        fingerprint="of-random_password.database",
    )
    drift = Finding(address="terraform_data.deployed_at", action=Action.UPDATE, reason="Both sides update it.")
    summary = "Replaces 1 resource; 1 other change was there before"
    return RunResult(
        verdict=Verdict.DESTRUCTIVE, passes=False, summary=summary, caused=(finding,), preexisting=(drift,)
    )


class Shown(Staged):
    """With a title, a diff and pins, as a scanned repository has them."""

    def __init__(self, title, names=STAGES, repository="", **options):
        super().__init__(*User.objects.filter(username__in=["operator", "approver"]).reverse(), names, **options)
        Campaign.objects.filter(pk=self.pk).update(title=title)
        Repository.objects.filter(pk=self.repository.pk).update(
            name=repository or self.repository.name, scanned_at=timezone.now()
        )
        self.url = f"/campaigns/{self.pk}/"

    def patch(self):
        """Each file has its pin on another line, so no two diffs are the same."""
        plain = super().patch()
        changes = tuple(
            FileChange(path=change.path, content=b"new\n", diff=DIFF.replace("3,5", f"{3 + number},5"))
            for number, change in enumerate(plain.changes)
        )
        return msgspec.structs.replace(plain, changes=changes)

    def run_url(self, name):
        return self.rollout(name).run.get_absolute_url()

    def send(self):
        for delivery in Delivery.objects.filter(promotion__stage__campaign=self.pk, status="pending"):
            deliveries.succeed(delivery.pk, "c" * 40)
            Job.objects.filter(kind=Job.Kind.DELIVER, subject_id=delivery.pk).delete()
        return self

    def merge(self, *names):
        for name in names:
            self.files[name], self.contents[name] = [], "merged"
        self.move_branch()
        return self

    def pin(self, kind, source, by_stage, releases):
        for name, environment in self.environments.items():
            version = by_stage[STAGES.index(name.partition("-")[0])]
            where = {"file": f"{name}/versions.tf", "line": 5}
            environment.pins.create(kind=kind, source=source, constraint=version, locked=version, **where)
        listed = {"releases": {"": releases}, "listed_at": timezone.now()}
        self.repository.available.create(kind=kind, source=source, address=source, **listed)


def build() -> dict[str, str]:
    """Returns the address of each page, by a name for its state."""
    for user in person("operator", "operator", "admin", "auditor"), person("approver", "approver"):
        user.set_password(PASSWORD)
        user.save()
    pages = _sixty() | _under_way() | _after_promotion() | _changed_under_it() | _marked_up() | _rules()
    pages |= _fleet()
    pages |= showroom_comparisons.build(Environment.objects.earliest("pk"), MARKUP)
    hold_jobs()
    return pages


def hold_jobs():
    """The server's own worker must not take them."""
    Job.objects.update(due_at=timezone.now() + timedelta(days=1))


def _sixty():
    it = Shown("Upgrade hashicorp/random to 3.9.0", SIXTY, "platform").walk_to("preview").send()
    it.promote("preview")
    it.send().plan({f"staging-{service}": replacing() for service in SERVICES[:12]})
    LogChunk.objects.create(run=it.rollout("staging-api").run, text=LOG)
    it.pin("provider", "hashicorp/random", ["3.6.3"] * 4, ["3.6.3", "3.7.2", "3.9.0"])
    it.pin("provider", "hashicorp/aws", ["6.2.0", "6.2.0", "5.100.0", "5.100.0"], ["5.100.0", "6.0.0", "6.2.0"])
    it.pin("provider", "hashicorp/tls", ["4.1.0"] * 4, ["4.0.6", "4.1.0"])
    it.pin("module", "terraform-aws-modules/vpc/aws", ["5.21.0", *["5.19.0"] * 3], ["5.19.0", "5.20.0", "5.21.0"])
    it.repository.available.create(
        kind="engine", source="terraform", releases={"": ["1.15.5"]}, listed_at=timezone.now()
    )
    return {
        "campaign": it.url,
        "campaign-filtered": f"{it.url}?state=attention",
        "run": it.run_url("staging-api"),
        "revision": f"{it.url}revisions/1/",
        "inventory": f"/inventory/?repository={it.repository.pk}",
        "source": f"/repositories/{it.repository.pk}/source/?kind=provider&source=hashicorp/aws",
    }


def _under_way():
    it = Shown("Planning", [f"dev-{service}" for service in SERVICES] + ["prod"])
    now = timezone.now()
    queued = Run.objects.filter(rollout__campaign=it.pk).order_by("name")
    queued.filter(name__lte="dev-edge").update(status="running", started_at=now - timedelta(minutes=2))
    for run in queued[:3]:
        runs.finish(run.pk, RunResult.failure(f"The backend of {run.name} refused the credentials. Set them."))
    for run in queued[3:6]:
        runs.finish(run.pk, replacing())
    for run in queued[6:7]:
        runs.finish(run.pk, CLEAN)
    queued.filter(status="running").update(started_at=F("started_at") + timedelta(minutes=1))
    LogChunk.objects.create(run=it.rollout("dev-dns").run, text=LOG)
    waiting = Shown("Waiting for approval", ["dev", "prod"]).walk_to("prod").send()
    return {
        "campaign-planning": it.url,
        "run-live": it.run_url("dev-dns"),
        "run-error": it.run_url("dev-api"),
        "campaign-approval": waiting.url,
    }


def _after_promotion():
    it = Shown("Delivering", ["dev", "preview"]).walk_to("preview").send().merge("dev")
    it.plan()
    it.promote("preview")
    deliveries.fail(Delivery.objects.last().pk, "The remote refused the push. Give the token write access.")
    Job.objects.filter(campaign=it.pk).delete()
    ended = Shown("Abandoned", ["dev", "preview"]).walk_to("preview").send().merge("dev")
    campaigns.abandon(ended.campaign, "The release was withdrawn", by=ended.operator)
    return {"campaign-delivering": it.url, "campaign-abandoned": ended.url}


def _changed_under_it():
    it = Shown("Changed under it", ["dev", "dev-old", "staging", "prod", "prod-eu", "prod-dead"]).walk_to("prod").send()
    leaver = person("leaver", "approver")
    it.approve("prod")
    Environment.objects.create(repository=it.repository, name="dev-new", path="new", stage=it.environments["dev"].stage)
    it.files["dev-new"] = it.files["prod-dead"] = []
    it.sightings |= {"dev-old": Sighting(is_ahead=True), "dev-new": Sighting()}
    it.merge("dev", "dev-old", "staging").plan()
    it.exclude("prod", "prod-dead")
    it.contents["prod"] = "edited"
    it.move_branch()
    it.plan({"prod": replacing()})
    gate = it.gate("prod")
    marks = [blocker.fingerprint for blocker in it.rollout("prod").run.blockers()]
    expiry = timezone.now() + timedelta(days=7)
    reviews.waive(gate.stage, gate.digest, marks, "The name is not used", expiry, by=it.approver)
    reviews.reject(gate.stage, gate.digest, "Not before the freeze ends", by=leaver)
    User.objects.filter(pk=leaver.pk).update(is_active=False)
    Job.objects.filter(campaign=it.pk).delete()
    return {"campaign-changed": it.url}


def _marked_up():
    name = f"prod-{MARKUP}"
    it = Shown(MARKUP, [name, "prod-b"], MARKUP[:60])
    it.pin("provider", "hashicorp/random", ["3.6.3"] * 4, ["3.6.3", "3.9.0"])
    hazard = Hazard(kind=HazardKind.ONE_WAY_STATE, message=MARKUP, addresses=(MARKUP,), blocks=True, fingerprint="h")
    with override_settings(SUGGEST=True):
        it.plan({name: msgspec.structs.replace(replacing(MARKUP), hazards=(hazard,), summary=MARKUP)})
    run = it.rollout(name).run
    LogChunk.objects.create(run=run, text=f"{LOG}Error: {MARKUP}\n")
    _advise(it, run)
    reviews.reject(it.gate("prod").stage, it.gate("prod").digest, MARKUP, by=it.approver)
    conflict = Conflict(file=MARKUP, line=3, message=MARKUP, environments=(name,))
    preview = Preview.objects.create(
        repository=it.repository,
        upgrades=msgspec.to_builtins([RANDOM]),
        environments=[found.pk for found in it.environments.values()],
        content=msgspec.json.encode({"main": msgspec.structs.replace(it.patch(), conflicts=(conflict,))}).decode(),
    )
    it.repository.commands.create(kind="prepare", text=f"zip -r app.zip src &&\n{MARKUP}")
    unknown = {"file": MARKUP, "line": 3, "message": MARKUP}
    facts = {"includes": [MARKUP], "dependencies": [MARKUP], "unknowns": [unknown]}
    unit = it.repository.environments.create(name="unit", path="unit", kind="terragrunt", stack_file=MARKUP, unit=facts)
    base, environment = f"/repositories/{it.repository.pk}/", it.environments[name].pk
    return {
        "campaign-markup": it.url,
        "run-markup": run.get_absolute_url(),
        "unit-markup": unit.get_absolute_url(),
        "retarget": f"{it.url}targets/?preview={preview.pk}",
        "new-campaign": f"{base}campaigns/new/?preview={preview.pk}",
        "repository": base,
        "edit-repository": f"{base}edit/",
        "variables": f"{base}variables/",
        "commands": f"{base}commands/",
        "add-environment": f"{base}environments/new/",
        "edit-environment": f"{base}environments/{environment}/",
        "environment": f"/environments/{environment}/",
        "audit": f"/audit/?campaign={it.pk}",
    }


def _rules():
    """They are paused, so that the server opens nothing."""
    operator = User.objects.get(username="operator")
    rules.pause(by=operator)
    rule = rules.create(Rule(name=MARKUP[:100], sources=["hashicorp/*"], repositories=[MARKUP]), by=operator)
    Rule.objects.update(evaluated_at=timezone.now(), reasons=[f"No repository is named {MARKUP}."])
    page = rule.get_absolute_url()
    return {"rules": "/rules/", "add-rule": "/rules/new/", "rule": page, "edit-rule": f"{page}edit/"}


class _Member(Member, Shown):
    def __init__(self, _operator, _approver, layout):
        Shown.__init__(self, "", *layout)

    def begin(self, chosen):
        self.pk = 0
        super().begin(chosen)


def _fleet():
    """One is ahead, one changes an output that another reads, one is red, and one is set aside."""
    operator, approver = (User.objects.get(username=name) for name in ("operator", "approver"))
    layouts = {
        "network": ["dev-vpc", "prod-vpc"],
        "shop": ["dev-app", "prod-app"],
        "billing": ["dev-eu", "dev-us", "dev-old", "prod-eu"],
        "dns": ["dev", "prod"],
        f"old-{MARKUP[:50]}": ["dev"],
    }
    it = StagedFleet(operator, approver, *((names, name) for name, names in layouts.items()), member=_Member)
    network, shop, billing, dns, old = it
    vpc = StateRead(address="data.terraform_remote_state.vpc", key="vpc", place="s3: states/dev/vpc", file="main.tf")
    unresolved = StateRead(address=MARKUP, file="main.tf", line=9, problem="Its key is not known: var.key is not set.")
    app = shop.environments["dev-app"]
    states = {network.environments["dev-vpc"]: reads.Found("vpc"), app: reads.Found("app", "", [vpc, unresolved])}
    states[old.environments["dev"]] = reads.Found("old", "", [StateRead(address="dependency.app", key="app")])
    reads.replace_scanned(list(states.items()))
    output = Finding(address="output.vpc_id", action=Action.OUTPUT, reason="It changes.", blocks=True, fingerprint="v")
    billing.exclude("dev", "dev-old")
    network.plan({"dev-vpc": RunResult(verdict=Verdict.STATE_ONLY, passes=False, summary="1 output", caused=(output,))})
    billing.plan({"dev-eu": replacing(), "dev-us": replacing()})
    dns.walk_to("prod").send()
    it.plan({"dev": RunResult.failure(MARKUP)})
    fleets.set_aside(old.campaign, MARKUP, by=approver)
    batch = fleets.preview([member.part for member in it], by=operator)
    for member in it:
        member.pin("provider", "hashicorp/random", ["3.6.3"] * 4, ["3.6.3", "3.7.2", "3.9.0"])
        previews.store(Preview.objects.get(repository=member.repository), {"main": member.patch()})
    Job.objects.filter(kind__in=[Job.Kind.PREVIEW, Job.Kind.ADVANCE]).delete()
    page = it.fleet.get_absolute_url()
    return {
        "fleet": page,
        "new-fleet": f"/fleets/new/?preview={batch}",
        "retarget-fleet": f"{page}targets/",
        "reader": app.get_absolute_url(),
    }


def _advise(it, run):
    kind = advice.Kind.FORCED_REPLACEMENT
    cause = advice.Cause(kind=kind, message=MARKUP, file="main.tf", line=4, engine_message=MARKUP)
    diff = advice.FileDiff("main.tf", f"@@ -4 +4 @@\n-  special = true\n+  name = {MARKUP}\n")
    fix = advice.Suggestion(
        kind="moved", summary=MARKUP, patch="", proven=True, verdict=CLEAN.verdict, outcome=MARKUP, diffs=(diff,)
    )
    found = advice.Diagnosis(kind=kind, message=MARKUP, environment=run.name, causes=(cause,))
    diagnoses.store(Diagnosis.objects.get(runs=run).pk, advice.Advice(diagnosis=found, suggestions=(fix,)))
    tried = [
        advice.TriedRelease(version="3.9.1", verdict=Verdict.DESTRUCTIVE, passes=False, summary=MARKUP),
        advice.TriedRelease(version="3.8.0", verdict=CLEAN.verdict, passes=True, summary=CLEAN.summary),
    ]
    stored = msgspec.to_builtins({"upgrade": RANDOM, "tried": tried})
    ReleaseSearch.objects.create(run=run, ended=True, **stored)
    Job.objects.filter(campaign=it.pk).delete()
