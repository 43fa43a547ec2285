"""The demo's accounts, campaigns and rule, made through the same workflow as anyone's."""

import secrets
from datetime import timedelta
from pathlib import Path

from campaigns.demo.sample import Sample
from campaigns.models import Repository, Role, Rule, Scope, Stage, User
from campaigns.worker.handlers import scan
from campaigns.workflow import campaigns, people, repositories, rules
from runners.host import Host
from runners.source.upgrades import parse_upgrade
from runners.spec import Upgrade, UpgradeKind

ACCOUNTS = {"admin": [Role.ADMIN, Role.OPERATOR, Role.AUDITOR], "approver": [Role.APPROVER]}


def accounts() -> dict[str, str]:
    """Returns each account's password. They are new at every start, since only hashes are kept."""
    passwords = {name: secrets.token_hex(8) for name in ACCOUNTS}
    for name, roles in ACCOUNTS.items():
        user = User.objects.filter(username=name).first() or User(username=name)
        user.roles, user.is_active = list(roles), True
        people.save(user, Stage.objects.all(), passwords[name], by=None)
    return passwords


def token() -> str:
    admin = User.objects.get(username="admin")
    for old in admin.tokens.filter(name="demo", revoked_at=None):
        people.revoke_token(old, by=admin)
    return people.issue_token("demo", [Scope.READ, Scope.EXPORT], timedelta(days=30), by=admin)


def start_campaigns(sample: Sample, host: Host) -> None:
    platform = {
        "Upgrade the random provider to 3.9.0": [parse_upgrade(UpgradeKind.PROVIDER, "hashicorp/random", "3.9.0")],
        "Upgrade the service module to v2.0.0": [parse_upgrade(UpgradeKind.MODULE, sample.service, "v2.0.0")],
        "Upgrade the queue module to v2.0.0, with the null provider": [
            parse_upgrade(UpgradeKind.MODULE, sample.queue, "v2.0.0"),
            parse_upgrade(UpgradeKind.PROVIDER, "hashicorp/null", "3.3.0"),
        ],
    }
    live = {"Upgrade the Terragrunt catalog to v1.1.0": [parse_upgrade(UpgradeKind.MODULE, sample.catalog, "v1.1.0")]}
    _start(sample.remote, platform, host)
    _start(sample.live_remote, live, host)
    _start(sample.shop_remote, {}, host)


def add_rule(sample: Sample) -> None:
    """It opens a fleet over the platform and the shop, as soon as the worker has listed the releases."""
    if not Rule.objects.exists():
        rule = Rule(name="labels", sources=[sample.labels], up_to=Rule.Step.MINOR, min_age_hours=0)
        rules.create(rule, by=User.objects.get(username="admin"))


def _start(remote: Path, upgrades_by_title: dict[str, list[Upgrade]], host: Host) -> None:
    admin = User.objects.get(username="admin")
    repository = Repository.objects.filter(url=str(remote)).first()
    repository = repository or repositories.save(Repository(name=remote.stem, url=str(remote)), {}, by=admin)
    if repository.campaigns.exists():
        return
    scan.perform(repository.pk, host)()
    everywhere = list(repository.environments.values_list("pk", flat=True))
    for title, upgrades in upgrades_by_title.items():
        campaigns.create(repository, upgrades, everywhere, title=title, by=admin)
