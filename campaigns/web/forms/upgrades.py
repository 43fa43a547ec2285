"""Choosing upgrades, for a new campaign or fleet, or to change one's targets."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms

from campaigns.models import Repository
from campaigns.queries import shared_sources, sources
from runners.errors import RunnerError
from runners.source.refs import parse_tag
from runners.source.upgrades import distinct, parse_upgrade
from runners.spec import Upgrade, UpgradeKind

MOST_CHOICES = 40
_LISTED = (UpgradeKind.PROVIDER, UpgradeKind.MODULE)


@dataclass(frozen=True)
class Row:
    kind: UpgradeKind
    name: str
    now: list[str]
    choices: list[str]  # newest first
    field: forms.BoundField


def _put(values: MutableMapping[str, Any], kind: str, source: str, target: str) -> None:
    """A repository that tags several products takes one target for each, so only that product's is replaced."""
    if kind == UpgradeKind.ENGINE:
        values["engine"] = f"{source}@{target}"
    elif kind == UpgradeKind.TERRAGRUNT:
        values["terragrunt"] = target
    elif kind in _LISTED:
        field = f"{kind}:{source}"
        others = [each for each in _targets(values.get(field, "")) if _product(each) != _product(target)]
        values[field] = " ".join([*others, target])


def _targets(typed: str) -> list[str]:
    return typed.replace(",", " ").split()


def _product(target: str) -> str:
    tag = parse_tag(target)
    return tag.product if tag else ""


class UpgradesForm(forms.Form):
    engine = forms.CharField(required=False, max_length=60, label="Target engine")
    terragrunt = forms.CharField(required=False, max_length=60, label="Target for Terragrunt")
    other_kind = forms.ChoiceField(required=False, label="Kind", choices=[(kind, kind) for kind in _LISTED])
    other_source = forms.CharField(required=False, max_length=500, label="Another source")
    other_target = forms.CharField(required=False, max_length=200, label="Its target")
    init_upgrade = forms.BooleanField(required=False, label="Everything that the constraints allow (init -upgrade)")
    downgrade = forms.BooleanField(required=False, label="Move pins that are above the target down to it")

    def __init__(
        self, repositories: Sequence[Repository], data: Any, *, current: Iterable[Upgrade] = (), add: str = ""
    ) -> None:
        """`add` is KIND:SOURCE=TARGET, from a link in the inventory or an offer in the preview."""
        super().__init__(None if data is None else data.copy())
        self.sources = sources.in_use(repositories)
        self._shared = shared_sources.across_repositories(self.sources)
        self.upgrades: tuple[Upgrade, ...] = ()
        for upgrade in current:
            self.initial["downgrade"] = self.initial.get("downgrade") or upgrade.downgrade
            self.initial["init_upgrade"] = self.initial.get("init_upgrade") or upgrade.kind is UpgradeKind.INIT_UPGRADE
            _put(self.initial, upgrade.kind, upgrade.source, upgrade.target)
        values: Any = self.data if self.is_bound else self.initial
        kind, _, wanted = add.partition(":")
        source, _, target = wanted.rpartition("=")
        if source:
            _put(values, kind, source, target)
        self.rows = [*self._source_rows(values), self._engine_row(), *self._terragrunt_rows(values)]

    def _source_rows(self, values: Iterable[str]) -> Iterator[Row]:
        """One for each source that is pinned, and for any other that has a target already."""
        listed: dict[str, list[sources.Source]] = {}
        for source in self._shared:
            listed.setdefault(f"{source.kind}:{source.name}", []).append(source)
        for key in dict.fromkeys([*listed, *values]):
            kind, _, name = key.partition(":")
            if kind in _LISTED and name and name.isprintable():
                self.fields[key] = forms.CharField(required=False, max_length=200, label=f"Target for {name}")
                products = listed.get(key, [])
                now = [use.label for source in products for use in source.uses]
                choices = [release for source in products for release in source.newer[::-1][:MOST_CHOICES]]
                yield self._row(key, UpgradeKind(kind), name, now, choices)

    def _engine_row(self) -> Row:
        engines = [source for source in self._shared if source.kind is UpgradeKind.ENGINE]
        now = [f"{source.name}@{use.label}" for source in engines for use in source.uses]
        choices = [f"{source.name}@{release}" for source in engines for release in source.newer[::-1][:MOST_CHOICES]]
        return self._row("engine", UpgradeKind.ENGINE, "", now, choices)

    def _terragrunt_rows(self, values: Mapping[str, Any]) -> Iterator[Row]:
        """One if the repository has units, or if there is a target already."""
        found = [source for source in self._shared if source.kind is UpgradeKind.TERRAGRUNT]
        if found or values.get("terragrunt"):
            now = [use.label for source in found for use in source.uses]
            choices = [release for source in found for release in source.newer[::-1][:MOST_CHOICES]]
            yield self._row("terragrunt", UpgradeKind.TERRAGRUNT, "", now, choices)

    def _row(self, key: str, kind: UpgradeKind, name: str, now: list[str], choices: list[str]) -> Row:
        field = self.fields[key]
        field.widget.attrs |= {"aria-label": field.label, "autocomplete": "off"}
        if choices:
            field.widget.attrs["list"] = f"releases-{len(self.fields)}-{kind}"
        return Row(kind, name, list(dict.fromkeys(now)), choices, self[key])

    @property
    def uses_more_options(self) -> bool:
        return any(self[name].value() for name in ("other_source", "other_target", "downgrade"))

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
        for row in (row for row in self.rows if row.kind in _LISTED):
            for target in _targets(data.get(row.field.name, "")):
                yield row.field.name, row.kind, row.name, target
        if data.get("other_source") or data.get("other_target"):
            kind = UpgradeKind(data.get("other_kind") or UpgradeKind.PROVIDER)
            yield "other_target", kind, data.get("other_source", ""), data.get("other_target", "")
        if data.get("engine"):
            engine, _, version = data["engine"].rpartition("@")
            in_use = {source.name for source in self.sources if source.kind is UpgradeKind.ENGINE}
            if not engine and len(in_use) == 1:
                engine = in_use.pop()
            yield "engine", UpgradeKind.ENGINE, engine, version
        if data.get("terragrunt"):
            yield "terragrunt", UpgradeKind.TERRAGRUNT, "", data["terragrunt"]
        if data.get("init_upgrade"):
            yield "init_upgrade", UpgradeKind.INIT_UPGRADE, "", ""
