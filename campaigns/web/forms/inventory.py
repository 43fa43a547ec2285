"""The inventory's filters."""

from django import forms

from campaigns.models import Repository
from runners.spec import UpgradeKind

KINDS = [
    (UpgradeKind.PROVIDER.value, "Providers"),
    (UpgradeKind.MODULE.value, "Modules"),
    (UpgradeKind.ENGINE.value, "Engines"),
    (UpgradeKind.TERRAGRUNT.value, "Terragrunt"),
]


class InventoryForm(forms.Form):
    text = forms.CharField(required=False, max_length=500, label="Source")
    repository = forms.ModelChoiceField(
        Repository.objects.filter(archived_at=None).only("name"), required=False, empty_label="All"
    )
    kind = forms.ChoiceField(required=False, choices=[("", "All"), *KINDS])
    rows = forms.ChoiceField(required=False, choices=[("", "Across repositories"), ("repository", "By repository")])
    only = forms.ChoiceField(
        required=False, label="Show", choices=[("", "All"), ("skewed", "Only skewed"), ("behind", "Only behind")]
    )
