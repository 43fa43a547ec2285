"""What a rule does about a red run: it looks for a safe release, and tells people. It decides nothing."""

from collections.abc import Sequence

from django.conf import settings

from campaigns.models import Campaign, ReleaseSearch, Run
from campaigns.models.diagnosis import standing
from campaigns.workflow.steps import notices, searches
from runners.diagnosis.advice import Advice
from runners.source.addresses import short_name

_LONGEST_CAUSE = 300  # so that what follows it fits in a notification


def follow(campaign: Campaign) -> None:
    """Takes the next step, for one red run of the campaign. Called when a run, a diagnosis or a search ends."""
    if campaign.rule is None or not settings.SUGGEST:
        return
    red = standing(Run.objects.filter(rollout__campaign=campaign, passes=False, confirms=False).exclude(verdict=""))
    run = red.filter(searches__isnull=False).first() or red.first()
    if run is None:
        return
    diagnosis = run.diagnoses.order_by("pk").last()
    advice = diagnosis.advice() if diagnosis else Advice()
    if advice is None:
        return
    found = list(run.searches.order_by("pk"))
    if not found and not advice.blames_the_surroundings:
        targets = filter(searches.has_releases, run.revision.targets())
        found = [searches.start(run, upgrade, by=campaign.rule) for upgrade in targets]
    if all(search.ended for search in found):
        _tell(campaign, run, advice, found)


def _tell(campaign: Campaign, run: Run, advice: Advice, found: Sequence[ReleaseSearch]) -> None:
    cause = advice.diagnosis.message if advice.diagnosis else run.summary
    lines = [f"{run.name} is red. {cause[:_LONGEST_CAUSE]}"]
    proven = [suggestion for suggestion in advice.suggestions if suggestion.proven]
    lines.append(f"Proven fix: {proven[0].summary}" if proven else "No fix was proven.")
    lines += filter(None, map(_outcome, found))
    lines.append(f"{campaign.rule} leaves the decision to a person.")
    detail = "\n".join(lines)
    stage, trouble = run.stage_name, notices.trouble([run.pk])
    notices.announce(campaign, "Advice on a red run", detail, stage, detail, stage=stage, fleet_occasion=trouble)


def _outcome(search: ReleaseSearch) -> str:
    name = short_name(search.target().source)
    if nearest := search.nearest_safe():
        return f"Nearest release of {name} that passes there: {nearest}."
    return f"No release of {name} that was tried passes there. {search.note}".strip() if search.tried else search.note
