from typing import Any

from django.core.management import call_command
from django.db import migrations

APPROVALS = {"dev": 0, "preview": 0, "staging": 1, "prod": 1}

# SQLite loses its triggers whenever a migration rebuilds the table. Such a migration must create them again.
APPEND_ONLY = {
    "sqlite": [
        f"CREATE TRIGGER event_no_{verb} BEFORE {verb} ON campaigns_event "
        "BEGIN SELECT RAISE(ABORT, 'events are append-only'); END"
        for verb in ("update", "delete")
    ],
    "postgresql": [
        "CREATE FUNCTION event_is_append_only() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'events are append-only'; END $$",
        "CREATE TRIGGER event_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON campaigns_event "
        "FOR EACH STATEMENT EXECUTE FUNCTION event_is_append_only()",
    ],
}


def set_up(apps: Any, editor: Any) -> None:
    for number, (name, approvals) in enumerate(APPROVALS.items(), 1):
        apps.get_model("campaigns", "Stage").objects.create(name=name, position=10 * number, approvals=approvals)
    call_command("createcachetable", database=editor.connection.alias)
    for statement in APPEND_ONLY[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0001_initial")]
    operations = [migrations.RunPython(set_up)]
