"""Every route, as every role and as nobody. A route that is not listed here fails the test."""

import re
from datetime import timedelta

import pytest
from django.db import transaction
from django.urls import URLResolver, get_resolver

from campaigns.models import Campaign, Delivery, Event, Fleet, Role, Rule, Scope, Stage, Variable
from campaigns.workflow import people
from tests.support.compared import red_run
from tests.support.staged import person
from tests.support.trials import trial_of

ROLES = [role.value for role in Role]
PUBLIC, ANYONE = {None, *ROLES}, set(ROLES)
AUDITOR, OPERATOR, APPROVER, ADMIN = {"auditor"}, {"operator"}, {"approver"}, {"admin"}

# Who gets past the access check, for each method and route. Any other method must be refused.
ROUTES = {
    "GET healthz": PUBLIC,
    "GET readyz": PUBLIC,
    "GET,POST accounts/login/": PUBLIC,
    "GET accounts/inactive/": PUBLIC,
    "POST accounts/oidc/<slug:provider_id>/login/": PUBLIC,
    "GET,POST accounts/oidc/<slug:provider_id>/login/callback/": PUBLIC,
    "GET,POST accounts/logout/": PUBLIC,
    "GET ": ANYONE,
    "GET overview/": ANYONE,
    "GET api/v1/overview": ANYONE,
    "GET campaigns/new/": OPERATOR,
    "GET campaigns/<int:pk>/": ANYONE,
    "GET campaigns/<int:pk>/revisions/<int:number>/": ANYONE,
    "GET,POST campaigns/<int:pk>/targets/": OPERATOR,
    "POST campaigns/<int:pk>/plan-again/": OPERATOR,
    "POST campaigns/<int:pk>/plan-all/": OPERATOR,
    "POST campaigns/<int:pk>/include/": OPERATOR,
    "POST campaigns/<int:pk>/reviews/<int:review>/end/": APPROVER,
    "POST api/v1/campaigns/<int:campaign_id>/include": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/reviews/<int:review_id>/end": APPROVER,
    "POST campaigns/<int:pk>/build-again/": OPERATOR,
    "POST campaigns/<int:pk>/fixes/use/": OPERATOR,
    "POST campaigns/<int:pk>/fixes/accept/": OPERATOR,
    "POST campaigns/<int:pk>/fixes/drop/": OPERATOR,
    "POST campaigns/<int:pk>/fixes/watch/": OPERATOR,
    "POST campaigns/<int:pk>/fixes/unwatch/": OPERATOR,
    "POST campaigns/<int:pk>/releases/find/": OPERATOR,
    "POST campaigns/<int:pk>/releases/use/": OPERATOR,
    "POST campaigns/<int:pk>/abandon/": OPERATOR,
    "POST campaigns/<int:pk>/runs/<int:run>/cancel/": OPERATOR,
    "POST campaigns/<int:pk>/deliveries/<int:delivery>/retry/": OPERATOR,
    "POST campaigns/<int:pk>/deliveries/<int:delivery>/withdraw/": OPERATOR,
    "POST campaigns/<int:pk>/reverse/": OPERATOR,
    "POST campaigns/<int:pk>/stages/<slug:stage>/promote/": OPERATOR,
    "POST campaigns/<int:pk>/stages/<slug:stage>/approve/": APPROVER,
    "POST campaigns/<int:pk>/stages/<slug:stage>/reject/": APPROVER,
    "POST campaigns/<int:pk>/stages/<slug:stage>/waive/": APPROVER,
    "POST campaigns/<int:pk>/stages/<slug:stage>/exclude/": APPROVER,
    "GET,POST fleets/new/": OPERATOR,
    "GET fleets/<int:pk>/": ANYONE,
    "GET fleets/<int:pk>/evidence/": AUDITOR,
    "GET,POST fleets/<int:pk>/targets/": OPERATOR,
    "POST fleets/<int:pk>/set-aside/": APPROVER,
    "POST fleets/<int:pk>/take-back/": APPROVER,
    "POST fleets/<int:pk>/abandon/": OPERATOR,
    "POST fleets/<int:pk>/stages/<slug:stage>/promote/": OPERATOR,
    "POST fleets/<int:pk>/stages/<slug:stage>/approve/": APPROVER,
    "POST fleets/<int:pk>/stages/<slug:stage>/reject/": APPROVER,
    "POST fleets/<int:pk>/stages/<slug:stage>/waive/": APPROVER,
    "GET api/v1/fleets": ANYONE,
    "POST api/v1/fleets": OPERATOR,
    "GET api/v1/fleets/<int:fleet_id>": ANYONE,
    "GET api/v1/fleets/<int:fleet_id>/evidence": AUDITOR,
    "POST api/v1/fleets/<int:fleet_id>/retarget": OPERATOR,
    "POST api/v1/fleets/<int:fleet_id>/abandon": OPERATOR,
    "POST api/v1/fleets/<int:fleet_id>/campaigns/<int:campaign_id>/set-aside": APPROVER,
    "POST api/v1/fleets/<int:fleet_id>/campaigns/<int:campaign_id>/take-back": APPROVER,
    "GET api/v1/fleets/<int:fleet_id>/stages/<slug:stage>": ANYONE,
    "POST api/v1/fleets/<int:fleet_id>/stages/<slug:stage>/promote": OPERATOR,
    "POST api/v1/fleets/<int:fleet_id>/stages/<slug:stage>/approve": APPROVER,
    "POST api/v1/fleets/<int:fleet_id>/stages/<slug:stage>/reject": APPROVER,
    "POST api/v1/fleets/<int:fleet_id>/stages/<slug:stage>/waive": APPROVER,
    "GET trials/": ANYONE,
    "GET,POST trials/new/": OPERATOR,
    "GET trials/<int:pk>/": ANYONE,
    "POST trials/<int:pk>/stop/": OPERATOR,
    "GET api/v1/trials": ANYONE,
    "POST api/v1/trials": OPERATOR,
    "GET api/v1/trials/<int:trial_id>": ANYONE,
    "POST api/v1/trials/<int:trial_id>/stop": OPERATOR,
    "GET,POST repositories/<int:pk>/connection/": ADMIN,
    "GET api/v1/repositories/<int:pk>/connection-test": ADMIN,
    "POST api/v1/repositories/<int:pk>/connection-test": ADMIN,
    "GET api/v1/environments/<int:pk>/readers": ANYONE,
    "GET runs/<int:pk>/": ANYONE,
    "GET runs/<int:pk>/log/": ANYONE,
    "GET repositories/<int:pk>/pull-requests/": ANYONE,
    "GET,POST repositories/<int:pk>/pull-requests/settings/": ADMIN,
    "GET pull-requests/<int:pk>/": ANYONE,
    "POST pull-requests/<int:pk>/roll-out/": OPERATOR,
    "POST webhooks/<int:pk>": PUBLIC,  # with the signature
    "GET api/v1/pull-requests": ANYONE,
    "GET api/v1/pull-requests/<int:pk>": ANYONE,
    "POST api/v1/pull-requests/<int:pk>/roll-out": OPERATOR,
    "GET api/v1/repositories/<int:pk>/pull-request-settings": ANYONE,
    "PATCH api/v1/repositories/<int:pk>/pull-request-settings": ADMIN,
    "GET comparisons/<int:pk>/": ANYONE,
    "POST comparisons/<int:pk>/plan-again/": OPERATOR,
    "POST comparisons/<int:pk>/allow/": OPERATOR,
    "GET comparisons/<int:pk>/diagnoses/<int:diagnosis>/fix/": OPERATOR,
    "GET comparisons/runs/<int:pk>/": ANYONE,
    "GET comparisons/runs/<int:pk>/log/": ANYONE,
    "GET api/v1/comparisons/<int:comparison_id>": ANYONE,
    "GET api/v1/comparisons/<int:comparison_id>/runs": ANYONE,
    "GET api/v1/comparisons/<int:comparison_id>/diagnoses/<int:diagnosis_id>/fix": OPERATOR,
    "POST api/v1/comparisons/<int:comparison_id>/plan": OPERATOR,
    "POST api/v1/comparisons/<int:comparison_id>/allow": OPERATOR,
    "GET inventory/": ANYONE,
    "POST inventory/refresh/": OPERATOR,
    "GET repositories/<int:pk>/source/": ANYONE,
    "GET repositories/": ANYONE,
    "GET,POST repositories/new/": ADMIN,
    "GET repositories/<int:pk>/": ANYONE,
    "GET,POST repositories/<int:pk>/edit/": ADMIN,
    "POST repositories/<int:pk>/scan/": ADMIN,
    "POST repositories/<int:pk>/workspaces/": ADMIN,
    "POST repositories/<int:pk>/archive/": ADMIN,
    "POST repositories/<int:pk>/restore/": ADMIN,
    "POST repositories/<int:pk>/remove/": ADMIN,
    "GET,POST repositories/<int:pk>/campaigns/new/": OPERATOR,
    "POST repositories/<int:pk>/environments/": ADMIN,
    "GET,POST repositories/<int:pk>/environments/new/": ADMIN,
    "GET,POST repositories/<int:pk>/environments/<int:environment>/": ADMIN,
    "POST repositories/<int:pk>/environments/<int:environment>/remove/": ADMIN,
    "GET,POST repositories/<int:pk>/variables/": ADMIN,
    "POST repositories/<int:pk>/variables/<int:variable>/remove/": ADMIN,
    "GET,POST repositories/<int:pk>/commands/": ADMIN,
    "POST repositories/<int:pk>/commands/<int:command>/remove/": ADMIN,
    "GET environments/<int:pk>/": ANYONE,
    "GET settings/workers/": ANYONE,
    "GET api/v1/metrics": ANYONE,
    "GET settings/stages/": ANYONE,
    "GET,POST settings/stages/new/": ADMIN,
    "GET,POST settings/stages/<int:pk>/": ADMIN,
    "POST settings/stages/<int:pk>/remove/": ADMIN,
    "GET settings/people/": ADMIN,
    "GET,POST settings/people/new/": ADMIN,
    "GET,POST settings/people/<int:pk>/": ADMIN,
    "GET,POST settings/password/": ANYONE,
    "GET,POST settings/tokens/": ANYONE,
    "POST settings/tokens/<int:pk>/revoke/": ADMIN,  # someone else's token
    "GET api/v1/": set(),
    "GET api/v1/openapi.json": ANYONE,
    "GET api/v1/campaigns": ANYONE,
    "GET api/v1/runs": ANYONE,
    "GET api/v1/events": ANYONE,
    "GET api/v1/<path:rest>": set(),
    "GET api/v1/docs": ANYONE,
    "POST api/v1/campaigns": OPERATOR,
    "GET api/v1/campaigns/<int:campaign_id>": ANYONE,
    "GET api/v1/campaigns/<int:campaign_id>/release-notes": ANYONE,
    "GET api/v1/campaigns/<int:campaign_id>/evidence": AUDITOR,
    "GET api/v1/campaigns/<int:campaign_id>/stages/<slug:stage>/gate": ANYONE,
    "POST api/v1/campaigns/<int:campaign_id>/retarget": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/plan": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/abandon": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/stages/<slug:stage>/promote": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/stages/<slug:stage>/approve": APPROVER,
    "POST api/v1/campaigns/<int:campaign_id>/stages/<slug:stage>/reject": APPROVER,
    "POST api/v1/campaigns/<int:campaign_id>/stages/<slug:stage>/waive": APPROVER,
    "POST api/v1/campaigns/<int:campaign_id>/stages/<slug:stage>/exclude": APPROVER,
    "GET api/v1/campaigns/<int:campaign_id>/diagnoses": OPERATOR,
    "GET api/v1/campaigns/<int:campaign_id>/fixes": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/fixes/use": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/fixes/watch": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/fixes/unwatch": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/fixes/accept": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/fixes/drop": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/deliveries/<int:delivery_id>/withdraw": OPERATOR,
    "GET api/v1/campaigns/<int:campaign_id>/reversals": OPERATOR,
    "POST api/v1/campaigns/<int:campaign_id>/reverse": OPERATOR,
    "POST api/v1/repositories": ADMIN,
    "PATCH,DELETE api/v1/repositories/<int:pk>": ADMIN,
    "POST api/v1/repositories/<int:pk>/scan": ADMIN,
    "POST api/v1/repositories/<int:pk>/workspaces": ADMIN,
    "POST api/v1/repositories/<int:pk>/archive": ADMIN,
    "POST api/v1/repositories/<int:pk>/restore": ADMIN,
    "GET,POST api/v1/repositories/<int:pk>/variables": ADMIN,
    "DELETE api/v1/repositories/<int:pk>/variables/<int:variable_id>": ADMIN,
    "GET,POST api/v1/repositories/<int:pk>/commands": ADMIN,
    "DELETE api/v1/repositories/<int:pk>/commands/<int:command_id>": ADMIN,
    "POST api/v1/environments": ADMIN,
    "PATCH,DELETE api/v1/environments/<int:pk>": ADMIN,
    "GET,POST api/v1/stages": ADMIN,
    "GET,PATCH,DELETE api/v1/stages/<slug:stage>": ADMIN,
    "GET rules/": ANYONE,
    "GET,POST rules/new/": OPERATOR,
    "POST rules/pause/": OPERATOR,
    "POST rules/resume/": OPERATOR,
    "GET rules/<int:pk>/": ANYONE,
    "GET,POST rules/<int:pk>/edit/": OPERATOR,
    "POST rules/<int:pk>/remove/": OPERATOR,
    "GET api/v1/campaigns/<int:campaign_id>/searches": OPERATOR,
    "GET api/v1/sources": ANYONE,
    "POST api/v1/sources/refresh": OPERATOR,
    "GET api/v1/rules": ANYONE,
    "POST api/v1/rules": OPERATOR,
    "POST api/v1/rules/preview": OPERATOR,
    "GET api/v1/rules/pause": ANYONE,
    "POST api/v1/rules/pause": OPERATOR,
    "POST api/v1/rules/resume": OPERATOR,
    "GET api/v1/rules/<int:pk>": ANYONE,
    "PATCH,DELETE api/v1/rules/<int:pk>": OPERATOR,
    "GET api/v1/repositories": ANYONE,
    "GET api/v1/repositories/<int:pk>": ANYONE,
    "GET api/v1/environments": ANYONE,
    "GET api/v1/environments/<int:pk>": ANYONE,
    "GET api/v1/pins": ANYONE,
    "GET api/v1/pins/<int:pk>": ANYONE,
    "GET api/v1/rollouts": ANYONE,
    "GET api/v1/rollouts/<int:pk>": ANYONE,
    "GET api/v1/runs/<int:pk>": ANYONE,
    "GET api/v1/reviews": ANYONE,
    "GET api/v1/reviews/<int:pk>": ANYONE,
    "GET api/v1/promotions": ANYONE,
    "GET api/v1/promotions/<int:pk>": ANYONE,
    "GET api/v1/events/<int:pk>": ANYONE,
    "GET api/v1/exports/events": AUDITOR,
    "GET api/v1/exports/changes": AUDITOR,
    "GET campaigns/<int:pk>/evidence/": AUDITOR,
    "GET audit/": ANYONE,
    "GET audit/key/": ANYONE,
    "GET audit/events/": AUDITOR,
    "GET audit/changes/": AUDITOR,
    "POST audit/check/": AUDITOR,
}
ALLOWED = {
    (method, key.partition(" ")[2]): who for key, who in ROUTES.items() for method in key.partition(" ")[0].split(",")
}
# A body that gets an API action past its schema, so that it is the access check that answers.
BODY = {"digest": "0" * 64, "comment": "Because"}


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        yield from routes(pattern.url_patterns, route) if isinstance(pattern, URLResolver) else [route]


def test_every_route_is_listed():
    assert set(routes(get_resolver().url_patterns)) == {route for _, route in ALLOWED}


@pytest.fixture
def address(staged, operator):
    """Fills a route with things that exist. A placeholder is looked up by the word before it."""
    it = staged().walk_to("staging")
    people.issue_token("other", [Scope.READ], timedelta(days=1), by=operator)
    rollout = it.rollout("dev")
    compared = red_run(rollout.environment, pk=rollout.run_id)
    fleet = Fleet.objects.create(upgrades=it.campaign.upgrades, created_by=operator)
    Campaign.objects.filter(pk=it.pk).update(fleet=fleet)
    values = {
        "campaigns": it.pk,
        "revisions": 1,
        "rollouts": rollout.pk,
        "runs": rollout.run_id,
        "promotions": rollout.passage.promotion_id,
        "reviews": it.approve("staging").pk,
        "events": Event.objects.first().pk,
        "deliveries": Delivery.objects.first().pk,
        "repositories": it.repository.pk,
        "environments": rollout.environment_id,
        "pins": rollout.environment.pins.create(kind="provider", source="hashicorp/random", locked="3.6.3").pk,
        "variables": Variable.objects.create(repository=it.repository, name="TF_VAR_region").pk,
        "commands": it.repository.commands.create(text="make").pk,
        "people": operator.pk,
        "tokens": operator.tokens.get().pk,
        "rules": Rule.objects.create(name="patches", sources=["*"], created_by=operator).pk,
        "oidc": "sso",
        "requests": it.repository.pull_requests.create(number=1).pk,
        "comparisons": compared.comparison_id,
        "diagnoses": compared.diagnosis_id,
        "trials": trial_of(compared, operator).pk,
        "fleets": fleet.pk,
    }

    def fill(route):
        stage = Stage.objects.first().pk if route.startswith("settings") else "staging"
        return "/" + re.sub(r"(\w+)/<[^>]+>", lambda found: f"{found[1]}/{values.get(found[1], stage)}", route)

    return fill


def ask(client, method, path, user, token):
    """Each request starts from the same database."""
    with transaction.atomic():
        client.cookies.clear()
        if path.startswith("/api/"):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            body = {"data": BODY, "content_type": "application/json"} if method in ("POST", "PATCH") else {}
            response = getattr(client, method.lower())(path, headers=headers, **body)
        else:
            if user:
                client.force_login(user)
            response = client.generic(method, path)
        transaction.set_rollback(True)
    return response


def is_turned_away(response):
    return response.status_code in (401, 403, 404, 405) or response.get("Location", "").startswith("/accounts/login/")


@pytest.mark.not_fast
@pytest.mark.parametrize("role", [None, *ROLES])
def test_each_role_reaches_only_its_routes(client, address, role):
    user = role and person("someone", role)
    token = user and people.issue_token("all", list(Scope), timedelta(days=1), by=user)
    wrong = []
    for route in {route for _, route in ALLOWED}:
        for method in {"GET", "POST"} | {listed for listed, other in ALLOWED if other == route}:
            who = ALLOWED.get((method, route), set())
            response = ask(client, method, address(route), user, token)
            if who is not PUBLIC and is_turned_away(response) == (role in who):
                wrong.append((method, route, response.status_code))
    assert wrong == []
