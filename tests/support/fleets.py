"""A fleet whose revisions and results the test supplies."""

from campaigns.models import Fleet, Job
from campaigns.workflow import fleets
from campaigns.workflow.steps import progress
from campaigns.workflow.steps.fleets import Part
from campaigns.workflow.transaction import change
from tests.support.staged import RANDOM, Staged


class Member(Staged):
    def begin(self, chosen):
        self.part = Part(self.repository, [RANDOM], chosen)


class StagedFleet:
    """Each of `layouts` names one repository's environments, as `Staged` takes them."""

    def __init__(self, operator, approver, *layouts, build=True, member=Member, **options):
        self.members = [member(operator, approver, names) for names in layouts]
        self.pk = fleets.create([each.part for each in self.members], by=operator, **options).pk
        for each in self.members:
            each.pk = each.repository.campaigns.get().pk
        for each in self.members if build else ():
            each.build()

    def __iter__(self):
        return iter(self.members)

    @property
    def fleet(self) -> Fleet:
        return Fleet.objects.get(pk=self.pk)

    def plan(self, results=None):
        for member in self:
            member.plan(results)

    def seen(self, stage, *members) -> dict[int, str]:
        return {member.pk: member.gate(stage).digest for member in members or self}

    def wake(self) -> int:
        """Does the jobs that move campaigns on, and counts them."""
        count = 0
        while job := Job.objects.filter(kind=Job.Kind.ADVANCE).order_by("pk").first():
            job.delete()
            with change():
                progress.advance(job.subject_id)
            count += 1
        return count
