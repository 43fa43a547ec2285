import pytest

from campaigns.models import Rule
from tests.support.rules import AWS
from tests.support.staged import person

FORM = {"name": "<b>aws</b>", "up_to": "minor", "min_age_hours": "0", "max_open": "5", "enabled": "on"}


@pytest.fixture(autouse=True)
def behind(it):
    for name in "ab":
        it.repository(name, {AWS: "5.0.0"})
    it.publish(AWS, "5.0.0", "5.1.0")


def test_the_form_previews_before_it_has_a_name_and_stores_nothing(web):
    response = web.post("/rules/new/", FORM | {"name": "", "sources": AWS}, headers={"HX-Request": "true"})
    assert "A fleet in a, b. It moves 4 environments." in " ".join(response.text.split())
    assert not Rule.objects.exists()


def test_a_rule_is_saved_from_pasted_text_and_its_page_lists_what_it_opened(web, it, read):
    pasted = {
        "sources": f"\ufeff {AWS},\r\n\r\n{AWS} , tofu\r\n",
        "repositories": "A\r\n",
        "schedule": "Mon \u2013 Sun  utc",
    }
    address = web.post("/rules/new/", FORM | pasted)["Location"]
    assert Rule.objects.get().sources == [AWS, "tofu"]
    it.evaluate()
    assert "hashicorp/aws 5.1.0 a" in read(address)
    assert "<b>aws" not in web.get(address).text + web.get("/rules/").text
    assert "1 of 5" in read("/rules/")


@pytest.mark.parametrize("together", [False, True])
def test_its_page_says_whether_its_sources_move_together(it, read, together):
    assert ("minor step, together" in read(it.rule(AWS, together=together).get_absolute_url())) == together


def test_a_name_that_is_taken_keeps_what_was_typed(web, it):
    it.rule(AWS, name=FORM["name"])
    response = web.post("/rules/new/", FORM | {"sources": "hashicorp/tls"})
    assert "There is a rule named" in response.text
    assert "hashicorp/tls" in response.text


def test_everyone_sees_who_paused_the_rules(web, read):
    web.post("/rules/pause/")
    seen = read("/rules/", by=person("auditor", "auditor"))
    assert "admin paused all rules" in seen
    assert "Resume" not in seen
