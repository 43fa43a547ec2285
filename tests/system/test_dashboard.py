"""Every page in a browser, on the showroom's database. `make screenshots` has this write the manual's pictures."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from django.urls import resolve
from playwright.sync_api import expect

from tests.campaigns.web.test_routes import ALLOWED
from tests.support.servers import PASSWORD, Installation
from tests.support.showroom import MARKUP, PLAIN_PAGES

LOOKS = {"light": {"width": 1280, "height": 800}, "dark": {"width": 390, "height": 800}}
PICTURES = {"campaign": 1030, "fleet": 624, "/overview/": 854}  # the height of each
NOT_PAGES = {
    "healthz",
    "readyz",
    "accounts/oidc/<slug:provider_id>/login/callback/",
    "runs/<int:pk>/log/",
    "comparisons/runs/<int:pk>/log/",
    "comparisons/<int:pk>/diagnoses/<int:diagnosis>/fix/",
    "campaigns/<int:pk>/evidence/",
    "fleets/<int:pk>/evidence/",
    *(f"audit/{name}/" for name in ("key", "events", "changes")),
}
EXAMINE = """async () => {
  // A rule's findings have the rule's own impact, so the mild rules need not run.
  const mild = axe._audit.rules.filter((rule) => ["minor", "moderate"].includes(rule.impact));
  const rules = Object.fromEntries(mild.map((rule) => [rule.id, { enabled: false }]));
  const { violations } = await axe.run({ rules, resultTypes: ["violations"] });
  const grave = violations.filter((found) => ["serious", "critical"].includes(found.impact));
  const faults = grave.map((found) => `${found.id}: ${found.nodes[0].html.slice(0, 200)}`);
  if (document.documentElement.scrollWidth > innerWidth) faults.push("it scrolls sideways");
  if (window.canary || document.querySelector(".canary")) faults.push("markup was parsed");
  return faults;
}"""


@pytest.fixture(scope="module")
def showroom(tmp_path_factory):
    """Its jobs are held and its repositories are never due a look, so the server runs neither git nor an engine."""
    folder = tmp_path_factory.mktemp("showroom")
    (folder / "no-providers").mkdir()
    mirror = f'provider_installation {{\n  filesystem_mirror {{ path = "{folder}/no-providers" }}\n}}\n'
    (folder / "cli.tfrc").write_text(mirror)
    quiet = {"LOCKSTEP_FOLLOW_SECONDS": "86400", "TF_CLI_CONFIG_FILE": str(folder / "cli.tfrc")}
    site = Installation(folder, dict(os.environ) | quiet)
    site.pages = json.loads(site.python("import json, tests.support.showroom as s; print(json.dumps(s.build()))"))
    site.serve()
    yield site
    site.close()


class Tour:
    def __init__(self):
        self.routes, self.faults = set(), []

    def visit(self, page, name, address, status=200):
        page.set_viewport_size(LOOKS["light"])
        assert page.goto(address).status == status, name
        self.routes.add(resolve(urlsplit(page.url).path).route if status == 200 else "")
        page.emulate_media(color_scheme="light")
        if (folder := os.environ.get("LOCKSTEP_SCREENSHOTS")) and name in PICTURES:
            clip = {"x": 0, "y": 0, "width": 1280, "height": PICTURES[name]}
            page.screenshot(path=Path(folder, f"{name.strip('/')}.png"), full_page=True, clip=clip)
        page.evaluate(AXE_SCRIPT)
        page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true })")
        for scheme, size in LOOKS.items():
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size(size)
            self.faults += [f"{name}, {scheme}: {fault}" for fault in page.evaluate(EXAMINE)]


def forgive(person, status):
    """The browser logs every answer that is not a success, and so does htmx."""
    person.faults[:] = [fault for fault in person.faults if status not in str(fault)]


def test_every_page_is_accessible_fits_a_phone_and_keeps_markup_as_text(showroom, sign_in):
    operator, approver, tour = sign_in(showroom.url, "operator"), sign_in(showroom.url, "approver"), Tour()
    for name, address in (showroom.pages | dict(zip(PLAIN_PAGES, PLAIN_PAGES, strict=True))).items():
        tour.visit(operator.page, name, address)
        if name.endswith("-markup"):
            assert operator.page.locator("main").inner_text().count(MARKUP) >= 5
    for name in "campaign-planning", "campaign-approval":
        tour.visit(approver.page, f"{name} to an approver", showroom.pages[name])
    tour.visit(approver.page, "not allowed", "/settings/people/", 403)
    tour.visit(approver.page, "not found", "/nowhere/", 404)
    forgive(approver, "403")
    forgive(approver, "404")
    approver.page.context.clear_cookies()
    tour.visit(approver.page, "signing in", "/audit/")

    assert tour.faults == []
    shown = {route for method, route in ALLOWED if method == "GET" and not route.startswith("api/")}
    assert shown - NOT_PAGES == tour.routes


def change(showroom, code):
    names = "from campaigns.models import *; from campaigns.workflow import runs; from tests.support.staged import *"
    showroom.python(f"{names}\nlive = Run.objects.filter(status__in=Run.LIVE).order_by('name')\n{code}")


def polls(page, seconds):
    """How many updates the page asks for in this much of its own time."""
    page.evaluate("window.asked = 0; document.body.addEventListener('htmx:beforeSend', () => window.asked++)")
    page.clock.run_for(seconds * 1000)
    return page.evaluate("window.asked")


def test_a_live_page_keeps_the_readers_place_and_evidence_and_says_when_it_is_cut_off(showroom, sign_in):
    approver = sign_in(showroom.url, "approver")
    page = approver.page
    page.clock.install()
    page.goto(showroom.pages["run-live"])
    change(showroom, "LogChunk.objects.create(run=live[0], text='A line\\n' * 100_000)")
    approver.sees("Lines 99005 to 100004")
    page.locator("#log-lines").evaluate("(box) => { box.scrollTop = 500 }")
    line = page.locator("#L99040").bounding_box()
    change(showroom, "LogChunk.objects.create(run=live[0], text='Another\\n' * 5)")
    approver.sees("Lines 99010 to 100009")
    assert page.locator("#L99040").bounding_box()["y"] == pytest.approx(line["y"], abs=1)
    page.goto(showroom.pages["run-live"] + "#L3")
    expect(page.locator("#L3.bad:target")).to_be_in_viewport()

    page.goto(showroom.pages["campaign-planning"])
    page.get_by_text("Latest activity").click()
    page.get_by_text("Exclude an environment").click()
    page.get_by_label("Environment", exact=True).select_option(label="dev-api")
    page.locator("#findings [name=findings]").check()
    comment = page.get_by_label("Comment")
    comment.fill("Half a thought")
    comment.evaluate("(field) => field.setSelectionRange(4, 4)")
    place = comment.bounding_box()
    assert page.evaluate("scrollY") > 0
    change(showroom, "runs.finish(live[0].pk, destructive('random_pet.other'))")
    approver.sees("random_pet.other")
    page.keyboard.type(" of")
    expect(comment).to_have_value("Half of a thought")
    assert comment.bounding_box()["y"] == pytest.approx(place["y"], abs=1)
    assert [box.is_checked() for box in page.locator("#findings [name=findings]").all()] == [True, False]
    assert page.locator("#exclude-which :checked").inner_text() == "dev-api"
    expect(page.locator("#activity[open], #exclude[open]")).to_have_count(2)

    page.context.set_offline(True)
    approver.sees("Lockstep is not answering")
    page.context.set_offline(False)
    expect(page.locator("#offline")).to_be_hidden()
    page.route("**/*version=*", lambda route: route.fulfill(status=500))
    approver.sees("Lockstep failed to update this page")
    page.unroute_all(behavior="wait")
    page.context.clear_cookies(name="sessionid")
    with page.context.expect_page() as opened:
        approver.follow("Sign in again in a new tab")
    opened.value.get_by_label("Username").fill("approver")
    opened.value.get_by_label("Password").fill(PASSWORD)
    opened.value.keyboard.press("Enter")
    expect(page.locator("#expired")).to_be_hidden()
    # Closing a tab in the middle of a navigation can leave the other one without answers.
    expect(opened.value.get_by_role("button", name="Sign out")).to_be_visible()
    opened.value.wait_for_load_state()
    opened.value.close()
    for expected in "500", "ERR_INTERNET_DISCONNECTED", "htmx:sendError", "htmx:afterRequest":
        forgive(approver, expected)

    page.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
    assert polls(page, 5) == 0
    page.evaluate("delete document.hidden")
    change(showroom, "for run in live: runs.finish(run.pk, CLEAN)\nJob.objects.all().delete()")
    approver.sees("not every plan reached a verdict")
    expect(page.locator("#live[hx-trigger*='every 5s']")).to_have_count(1)
    # The comment was begun on other evidence, so the form holds on to that until its author has read the new.
    digests = page.locator("#reviewing [name=digest], #promotion [name=digest]")
    assert len({field.input_value() for field in digests.all()}) == 2
    page.locator("#reviewing").get_by_role("button", name="I have read it").click()
    assert len({field.input_value() for field in digests.all()}) == 1
    approver.press("Reject")
    approver.sees(": Half of a thought")


def test_a_link_to_a_line_opens_its_folds_and_the_keyboard_reaches_the_search(showroom, sign_in):
    operator = sign_in(showroom.url, "operator")
    page = operator.page
    page.goto(showroom.pages["run"])
    line = page.locator("#patch .added").get_attribute("id")
    page.goto("/")
    page.goto(f"{showroom.pages['run']}#{line}")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.locator(":target")).to_contain_text('52+      version = "~> 3.9.0"')

    page.goto(showroom.pages["campaign"])
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.id") == "find-text":
            break
    page.keyboard.type("staging-API\n")
    operator.sees("1 of 60 environments")


def test_a_double_click_shows_its_one_token_and_revoking_it_asks_first(showroom, sign_in):
    operator = sign_in(showroom.url, "operator")
    page = operator.page
    page.goto("/settings/tokens/")
    operator.fill({"Name": "ci"})
    page.get_by_role("button", name="Create").dblclick()
    operator.sees("Copy this token now")
    page.reload()
    operator.sees("That form was sent already")
    operator.press("Revoke")  # this fails if there are two
    operator.sees("Revoke operator's token ci?")
    page.evaluate(AXE_SCRIPT)
    assert page.evaluate(EXAMINE) == []
    operator.press("Revoke")
    operator.sees("Revoked")
