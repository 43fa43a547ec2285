from pathlib import Path

import pytest


@pytest.mark.parametrize("vendor", ["sqlite", "postgresql"])
def test_triggers_snapshots_and_bad_input_on_each_database(installation, request, vendor):
    if vendor == "postgresql":
        installation.for_a_team(request.getfixturevalue("postgres"))
    installation.env["PYTHONPATH"] = str(Path(__file__).parents[2])
    installation.create_admin("first")
    assert installation.python("from tests.audit.on_a_database import check; check()") == vendor
