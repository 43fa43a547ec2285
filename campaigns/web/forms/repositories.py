"""Forms for a repository, its environments and its variables. A stored secret is never sent back."""

import posixpath
from typing import Any

from django import forms

from campaigns.models import Environment, Repository, Stage, Variable, validators
from campaigns.workflow import repositories
from runners.spec import Engine

LONGEST_SECRET = 256 * 1024


class WriteOnlyArea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


class SecretText(forms.CharField):
    widget = WriteOnlyArea(attrs={"rows": 3, "autocomplete": "off", "spellcheck": "false"})

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=LONGEST_SECRET, **options)

    def to_python(self, value: Any) -> str:
        # Browsers send every line break as CRLF, which ssh rejects in a key.
        return (super().to_python(value) or "").replace("\r\n", "\n")


class Lines(forms.CharField):
    widget = forms.Textarea(attrs={"rows": 2})

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, max_length=10_000, **options)

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class RepositoryForm(forms.ModelForm[Repository]):
    token = forms.CharField(label="HTTPS token", required=False, max_length=4096, widget=forms.PasswordInput)
    ssh_key = SecretText(label="SSH private key", required=False, help_text="One without a passphrase.")
    forget_secrets = forms.BooleanField(label="Remove the stored token and key", required=False)

    field_order = ["url", "name", "base_branch", "delivery_mode", "username", "token", "ssh_key", "known_hosts"]

    class Meta:
        model = Repository
        fields = repositories.SETTINGS
        widgets = {"known_hosts": forms.Textarea(attrs={"rows": 2})}

    def __init__(self, data: Any, instance: Repository | None) -> None:
        super().__init__(data, instance=instance)
        self.fields["name"].required = False
        self.fields["name"].help_text = "Empty takes it from the address."
        self.fields["token"].widget.attrs["autocomplete"] = "new-password"
        stored = [name for name in Repository.SECRETS if getattr(self.instance, f"encrypted_{name}")]
        for name in stored:
            self.fields[name].help_text = "One is stored. Empty keeps it."
        if not stored:
            del self.fields["forget_secrets"]

    def clean_name(self) -> str:
        last_part = self.cleaned_data.get("url", "").rstrip("/").replace(":", "/").rpartition("/")[2]
        return str(self.cleaned_data["name"] or last_part.removesuffix(".git")[:100])

    def secrets(self) -> dict[str, str]:
        data = self.cleaned_data
        return {name: data[name] for name in Repository.SECRETS if data[name] or data.get("forget_secrets")}


class EnvironmentForm(forms.ModelForm[Environment]):
    var_files = Lines(help_text="One on each line, relative to the root folder.")
    backend_files = Lines(help_text="For -backend-config. One on each line, relative to the root folder.")
    backend_values = Lines(help_text="key=value, one on each line. They are in the evidence; make a secret a variable.")

    class Meta:
        model = Environment
        fields = ("name", "stage", *Environment.SETTINGS, "ignored")

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.instance.repository.environments.filter(name=name).exclude(pk=self.instance.pk).exists():
            raise forms.ValidationError("This repository has an environment of that name.")
        return name

    def clean_path(self) -> str:
        return str(posixpath.normpath(self.cleaned_data["path"]))

    def clean_engine(self) -> str:
        validators.engine_name(self.cleaned_data["engine"])
        return str(Engine.parse(self.cleaned_data["engine"]))

    def clean_backend_values(self) -> dict[str, str]:
        pairs = [line.partition("=") for line in self.cleaned_data["backend_values"]]
        if not all(equals and key.strip().isidentifier() for key, equals, _ in pairs):
            raise forms.ValidationError("Write each line as key=value, such as bucket=states.")
        return {key.strip(): value.strip().removeprefix('"').removesuffix('"') for key, _, value in pairs}

    def clean(self) -> None:
        super().clean()
        root = self.cleaned_data.get("path", ".")
        for field in "var_files", "backend_files":
            for file in self.cleaned_data.get(field, ()):
                if posixpath.normpath(posixpath.join(root, file)).partition("/")[0] in ("", ".."):
                    self.add_error(field, f"{file} is outside the repository.")


class BulkForm(forms.Form):
    stage = forms.ModelChoiceField(Stage.objects.all(), required=False, empty_label="No stage")
    environments = forms.ModelMultipleChoiceField(
        Environment.objects.all(), error_messages={"required": "Tick the environments first."}
    )


class VariableForm(forms.ModelForm[Variable]):
    value = SecretText(strip=False, help_text="Encrypted, and never shown again.")

    class Meta:
        model = Variable
        fields = ("kind", "name", "stage", "environment")
        help_texts = {"name": "Such as TF_VAR_region, access_key, or for a file backend.hcl, relative to the root."}

    def __init__(self, data: Any, repository: Repository) -> None:
        super().__init__(data, instance=Variable(repository=repository))
        self.fields["stage"].empty_label = "Every stage"  # type: ignore[attr-defined]
        self.fields["environment"] = forms.ModelChoiceField(
            repository.environments.in_use(), required=False, empty_label="Every environment"
        )

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if data.get("kind") != Variable.Kind.FILE and "value" in data:
            data["value"] = data["value"].strip()
