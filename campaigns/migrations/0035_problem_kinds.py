import re
from typing import Any

from django.db import migrations

# How scans have worded each source that they could not see through.
_OF_AN_UNREAD_PIN = re.compile(r"\bpins?\b.*\bread\b")


def give_kinds(apps: Any, _editor: Any) -> None:
    for repository in apps.get_model("campaigns", "Repository").objects.only("problems"):
        for problem in repository.problems:
            problem["kind"] = "unread_pin" if _OF_AN_UNREAD_PIN.search(problem["message"]) else "other"
        repository.save(update_fields=["problems"])


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0034_sensitive_outputs"),
    ]

    operations = [migrations.RunPython(give_kinds, migrations.RunPython.noop)]
