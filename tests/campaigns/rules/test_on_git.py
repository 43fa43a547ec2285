"""A rule on real repositories and tags. The test supplies the plans' results."""

from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db.models import F

from campaigns.models import Campaign, Job, Release, ReleaseSearch, Repository, Rule, Run
from campaigns.worker.handlers import versions as listing
from campaigns.workflow import campaigns, diagnoses, rules, versions
from runners.diagnosis.advice import TriedRelease
from runners.result import Verdict
from tests.support.staged import destructive


@pytest.fixture
def team(estate):
    it = estate()
    list_releases(it)
    three_days_pass()
    return it


def list_releases(it):
    versions.request(Repository.objects.all(), by=it.admin)
    Job.objects.filter(kind=Job.Kind.VERSIONS).delete()
    listing.perform(it.repository.pk, it.box.host)()


def three_days_pass():
    Release.objects.update(seen_at=F("seen_at") - timedelta(days=3))


def add_rule(it, **terms):
    rules.create(Rule(name="weekly", sources=[it.source], up_to="minor", **terms), by=it.admin)
    it.work()
    return Campaign.objects.get()


def test_a_tag_that_moved_after_the_last_list_is_not_planned_until_it_has_aged(team):
    moved = team.box.git("rev-parse", "v1.1.0^{commit}", cwd=team.source.removeprefix("git::file://")).strip()
    team.box.git("tag", "-f", "v1.3.0", moved, cwd=team.source.removeprefix("git::file://"))
    campaign = add_rule(team)
    assert f"is now at {moved[:10]}, which Lockstep has not seen there for the 72 hours" in campaign.revision_error
    list_releases(team)
    for passes, runs in (lambda: None, 0), (three_days_pass, 1):
        passes()
        campaigns.build_again(campaign, by=team.admin)
        team.work()
        assert Run.objects.count() == runs


def test_only_a_person_has_a_skipped_or_young_release_planned(team, settings):
    settings.SUGGEST = True
    team.box.release("app", "v1.4.0", {"main.tf": "# newer\n"})
    list_releases(team)
    team.results["dev"] = destructive()

    def passing(trials, upgrade, version):
        return TriedRelease(version=version, verdict=Verdict.NO_CHANGES, passes=True, summary="")

    with patch("runners.diagnosis.safe_release.try_release", passing):
        campaign = add_rule(team, skip=["1.2.0"])
        search = ReleaseSearch.objects.get()
        assert (search.versions, search.nearest_safe()) == (["v1.1.0"], "v1.1.0")
        assert "leaves v1.4.0 and v1.2.0 to a person" in search.note
        diagnoses.search(campaign, search.run_id, 0, by=team.admin)
        team.work()
    assert ReleaseSearch.objects.get().versions == ["v1.4.0", "v1.2.0", "v1.1.0"]
