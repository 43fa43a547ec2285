"""Choosing upgrades, for a new campaign or to change one's targets."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from django import forms

from campaigns.models import Environment, Repository
from campaigns.queries import sources
from runners.errors import RunnerError
from runners.source.upgrades import distinct, parse_upgrade
from runners.spec import Engine, Upgrade, UpgradeKind


def target_field(kind: UpgradeKind, source: str) -> str:
    return f"{kind}:{source}"


class UpgradesForm(forms.Form):
    engine = forms.CharField(required=False, max_length=60, label="Target engine")
    other_kind = forms.ChoiceField(
        required=False, label="Kind", choices=[(kind, kind) for kind in (UpgradeKind.PROVIDER, UpgradeKind.MODULE)]
    )
    other_source = forms.CharField(required=False, max_length=500, label="Another source")
    other_target = forms.CharField(required=False, max_length=200, label="Its target")
    init_upgrade = forms.BooleanField(required=False, label="Everything that the constraints allow (init -upgrade)")
    downgrade = forms.BooleanField(required=False, label="Move pins that are above the target down to it")

    def __init__(self, repository: Repository, data: Any, *, current: Iterable[Upgrade] = ()) -> None:
        super().__init__(data)
        self.engines = sorted(set(repository.environments.in_use().values_list("engine", flat=True)))
        listed = {(source.kind, source.name): source for source in sources.upgradable(repository)}
        for upgrade in current:
            self._start_from(upgrade)
            if upgrade.kind in (UpgradeKind.PROVIDER, UpgradeKind.MODULE):
                listed.setdefault((upgrade.kind, upgrade.source), sources.Source(upgrade.kind, upgrade.source, []))
        self.sources = list(listed.values())
        for source in self.sources:
            field = forms.CharField(required=False, max_length=200)
            field.widget.attrs["aria-label"] = f"Target for {source.name}"
            self.fields[target_field(source.kind, source.name)] = field
        self.fields["engine"].widget.attrs["aria-label"] = "Target engine"
        self.upgrades: tuple[Upgrade, ...] = ()

    def _start_from(self, upgrade: Upgrade) -> None:
        initial = self.initial
        initial["downgrade"] = initial.get("downgrade") or upgrade.downgrade
        if upgrade.kind is UpgradeKind.INIT_UPGRADE:
            initial["init_upgrade"] = True
        elif upgrade.kind is UpgradeKind.ENGINE:
            initial["engine"] = f"{upgrade.source}@{upgrade.target}"
        else:
            name = target_field(upgrade.kind, upgrade.source)
            initial[name] = f"{initial.get(name, '')} {upgrade.target}".strip()

    def rows(self) -> list[tuple[sources.Source, forms.BoundField]]:
        return [(source, self[target_field(source.kind, source.name)]) for source in self.sources]

    def clean(self) -> None:
        upgrades = []
        for field, kind, source, target in list(self._typed()):
            try:
                upgrades.append(parse_upgrade(kind, source, target, downgrade=self.cleaned_data["downgrade"]))
            except RunnerError as error:
                self.add_error(field, str(error))
        try:
            self.upgrades = distinct(upgrades)
        except RunnerError as error:
            raise forms.ValidationError(str(error)) from error
        if not upgrades and not self.errors:
            raise forms.ValidationError("Enter a target for at least one source.")

    def _typed(self) -> Iterator[tuple[str, UpgradeKind, str, str]]:
        data = self.cleaned_data
        for source in self.sources:
            name = target_field(source.kind, source.name)
            # A repository that tags several products takes one target for each.
            for target in data.get(name, "").replace(",", " ").split():
                yield name, source.kind, source.name, target
        if data.get("other_source") or data.get("other_target"):
            kind = UpgradeKind(data.get("other_kind") or UpgradeKind.PROVIDER)
            yield "other_target", kind, data.get("other_source", ""), data.get("other_target", "")
        if data.get("engine"):
            engine, _, version = data["engine"].rpartition("@")
            in_use = {Engine.parse(found).name for found in self.engines}
            yield "engine", UpgradeKind.ENGINE, engine or (in_use.pop() if len(in_use) == 1 else ""), version
        if data.get("init_upgrade"):
            yield "init_upgrade", UpgradeKind.INIT_UPGRADE, "", ""


class CampaignForm(UpgradesForm):
    title = forms.CharField(required=False, max_length=200, help_text="Empty names it after its upgrades.")
    environments = forms.TypedMultipleChoiceField(
        coerce=int, error_messages={"required": "Choose at least one environment."}
    )

    def __init__(self, repository: Repository, data: Any, *, current: Iterable[Upgrade] = ()) -> None:
        super().__init__(repository, data, current=current)
        in_use = repository.environments.in_use().select_related("stage")
        self.staged = list(in_use.exclude(stage=None).order_by("stage__position", "name"))
        self.stageless = list(in_use.filter(stage=None))
        choices = [(environment.pk, environment.name) for environment in self.staged]
        self.fields["environments"].choices = choices  # type: ignore[attr-defined]
        self.initial["environments"] = [environment.pk for environment in self.staged]

    def stages(self) -> Iterator[tuple[str, list[tuple[Environment, bool]]]]:
        """Each stage's environments, and whether each is ticked."""
        ticked = {str(pk) for pk in self["environments"].value() or ()}
        for stage, members in groupby(self.staged, lambda environment: str(environment.stage)):
            yield stage, [(environment, str(environment.pk) in ticked) for environment in members]
