import pytest

from campaigns.models import Campaign, Event, Job, Rule
from tests.support.rules import AWS
from tests.support.story import script


@pytest.fixture
def ask(it):
    client = script(it.operator)
    for name in "ab":
        it.repository(name, {AWS: {"dev": "5.0.1", "prod": "5.0.0"}})
    it.publish(AWS, "5.0.0", "5.0.1", "5.1.0")

    def send(method, path, status, /, **body):
        options = {} if method == "get" else {"data": body, "content_type": "application/json"}
        response = getattr(client, method)(f"/api/v1/{path}", **options)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    return send


def test_a_rule_is_added_changed_paused_and_removed(ask, it):
    made = ask("post", "rules", 201, name="aws", sources=[AWS])
    defaults = {"up_to": "patch", "min_age_hours": 72, "repositories": [], "schedule": "", "enabled": True}
    assert made.items() >= defaults.items()
    ask("post", "rules", 422, name="nowhere", sources=[AWS], repositories=[" "])
    ask("post", "rules", 409, name="aws", sources=[AWS])
    path, changes = f"rules/{made['id']}", {"up_to": "minor", "min_age_hours": 0}
    assert ask("patch", path, 200, **changes) == made | changes
    assert ask("post", "rules/pause", 200) == ask("get", "rules/pause", 200) == {"paused": True}
    assert it.evaluate() == []
    ask("post", "rules/resume", 200)
    assert it.evaluate() == ["a: hashicorp/aws 5.1.0", "b: hashicorp/aws 5.1.0"]
    assert "is open as fleet" in ask("get", path, 200)["reasons"][0]
    ask("delete", path, 204)
    assert ask("get", "rules", 200)["items"] == []
    assert ask("get", "campaigns", 200)["items"][0]["created_by"] == "rule:aws"
    kinds = Event.objects.filter(kind__startswith="rule", actor="operator").order_by("pk").values_list("kind")
    assert [kind for (kind,) in kinds] == [
        "rule.created",
        "rule.changed",
        "rules.paused",
        "rules.resumed",
        "rule.removed",
    ]


def test_a_preview_says_what_would_open_and_stores_nothing(ask):
    (would,) = ask("post", "rules/preview", 200, sources=[AWS], min_age_hours=0)["opens"]
    assert (would["title"], would["repositories"], would["environments"]) == ("hashicorp/aws 5.0.1", ["a", "b"], 2)
    assert Rule.objects.count() == Campaign.objects.count() == 0


@pytest.mark.parametrize(
    ("terms", "complaint"),
    [
        ({"sources": []}, "sources: Name at least one"),
        ({"sources": ["hashicorp/aws=5.1.0"]}, "names a release"),
        ({"sources": ["https://["]}, "sources:"),
        ({"sources": ["a\0"]}, "sources:"),
        ({"sources": [f"a/b{n}" for n in range(201)]}, "at most 200"),
        ({"up_to": "latest"}, "up_to:"),
        ({"min_age_hours": -1}, "min_age_hours:"),
        ({"min_age_hours": 10**30}, "min_age_hours:"),
        ({"max_open": 0}, "max_open:"),
        ({"schedule": "Mon 09:00-12:00"}, "time zone"),
        ({"skip": ["latest"]}, "skip:"),
        ({"init_upgrade": True}, "sources: Leave this empty"),
        ({"init_upgrade": True, "sources": [], "schedule": "Mon-Sun UTC"}, "once in each window"),
        ({"source": AWS}, "source:"),
    ],
)
def test_bad_terms_are_refused_with_their_cause(ask, terms, complaint):
    assert complaint in ask("post", "rules", 422, **({"name": "aws", "sources": [AWS]} | terms))["detail"]


def test_a_source_is_one_item_across_repositories_and_can_be_checked_again(ask):
    listed = ask("get", "sources?limit=1&offset=1", 200)
    (item,) = listed["items"]
    assert (item["source"], item["latest"], item["newer"], listed["checking"]) == (
        AWS,
        "5.1.0",
        ["5.0.1", "5.1.0"],
        False,
    )
    assert [each["repository"] for each in item["repositories"]] == ["a", "b"]
    assert {use["stage"]: use["version"] for use in item["repositories"][0]["uses"]} == {
        "dev": "5.0.1",
        "prod": "5.0.0",
    }
    assert ask("get", "sources?limit=1", 200)["next"].endswith("offset=1")
    assert ask("post", "sources/refresh", 202) == {"checking": True}
    assert Job.objects.filter(kind="versions").count() == 2
    ask("post", "sources/refresh", 404, repository_id=999)
