"""The New campaign page with its preview, and changing a campaign's targets."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from campaigns.access import Action
from campaigns.models import Campaign, Job, Preview, Repository
from campaigns.queries import previews, workers
from campaigns.web.forms.upgrades import CampaignForm, UpgradesForm
from campaigns.web.pages import Request, page, posted, refusal_on, show
from campaigns.workflow import campaigns


@page(Action.OPERATE, ("GET", "HEAD"))
def choose_repository(request: Request) -> HttpResponse:
    repositories = list(Repository.objects.all())
    if len(repositories) == 1:
        return redirect("new_campaign", repositories[0].pk)
    return render(request, "campaigns/choose_repository.html", {"repositories": repositories})


@page(Action.OPERATE)
def new_campaign(request: Request, pk: int) -> HttpResponse:
    repository = get_object_or_404(Repository, pk=pk)
    asked = request.GET.get("preview", "")
    preview = Preview.objects.filter(repository=repository, pk=asked if asked.isdecimal() else 0).first()
    form = CampaignForm(repository, posted(request), current=preview.targets() if preview else ())
    if preview:
        form.initial["environments"] = preview.environments
    if form.is_valid():
        chosen = form.cleaned_data["environments"]
        with refusal_on(form):
            if "start" in request.POST and not request.htmx:
                title = form.cleaned_data["title"]
                return redirect(campaigns.create(repository, form.upgrades, chosen, title=title, by=request.user))
            preview = campaigns.preview(repository, form.upgrades, chosen, by=request.user)
    context: dict[str, Any] = {"repository": repository, "form": form, "preview": None if form.errors else preview}
    if preview:
        context["summary"] = previews.summary(preview)
        context["unserved"] = workers.unserved(Job.objects.filter(kind=Job.Kind.PREVIEW))
    return show(request, "campaigns/new.html", context)


@page(Action.OPERATE)
def retarget(request: Request, pk: int) -> HttpResponse:
    campaign = get_object_or_404(Campaign, pk=pk)
    form = UpgradesForm(campaign.repository, posted(request), current=campaign.targets())
    if form.is_valid():
        with refusal_on(form):
            campaigns.retarget(campaign, form.upgrades, by=request.user)
            return redirect(campaign)
    return render(request, "campaigns/retarget.html", {"campaign": campaign, "form": form})
