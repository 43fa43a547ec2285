"""A bot's pull request, from turning judging on to a merge or a campaign: in a browser, on real Gitea and engines."""

import pytest

from tests.support import gitea
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow
SECRET = "webhook-secret-5up3r"
PET = 'resource "random_pet" "%s" {}\n'
MERGED_BY = {"v1.2.0": "merge", "v1.3.0": "squash", "v1.4.0": "rebase"}


@pytest.fixture
def source(sandbox):
    sandbox.offer("hashicorp/random", "3.6.3")
    releases = {"v1.0.0": PET % "name", "v1.1.0": "# Tidier.\n" + PET % "name", "v2.0.0": PET % "this"}
    releases |= {tag: f"# {tag}\n" + PET % "name" for tag in MERGED_BY}
    return {sandbox.release("app", tag, {"main.tf": text}) for tag, text in releases.items()}.pop()


def test_a_required_status_blocks_a_bots_request_and_then_allows_it(source, sandbox, installation, sign_in, tmp_path):
    def calling(tag):
        return f'module "app" {{\n  source = "{source}?ref={tag}"\n}}\n'

    def status(commit, state, words=""):
        def shown():
            found = project.statuses(commit).get("lockstep")
            return found if found and found["status"] == state and words in found["description"] else None

        return wait_for(shown, f"the status {state} {words}", 180)

    for name in "dev", "prod":
        sandbox.root_module(f"envs/{name}", calling("v1.0.0"), providers={"hashicorp/random": "3.6.3"})
    sandbox.write({".terraform-version": f"{sandbox.engine.version}\n"})
    sandbox.commit()
    states = {name: sandbox.state(f"envs/{name}").read_bytes() for name in ("dev", "prod")}
    project = gitea.server().project()
    project.push(sandbox.repo)
    project.protect(checks=["lockstep"])

    # No poll comes by itself, so all that follows was woken by webhooks.
    installation.env |= {
        "LOCKSTEP_URL": installation.url,
        "LOCKSTEP_FOLLOW_SECONDS": "3600",
        "LOCKSTEP_SUGGEST": "true",
    }
    installation.serve()
    installation.create_admin()
    admin = sign_in(installation.url, "admin")
    admin.follow("Add a repository")
    admin.fill(
        {"Git address": project.url, "HTTPS username": project.lockstep.name, "HTTPS token": project.lockstep.token}
    )
    admin.page.get_by_label("Delivery mode", exact=True).select_option("gitea")
    admin.press("Add and scan")
    admin.sees("· scanned")
    admin.follow("Connection")
    admin.press("Test the connection")
    admin.sees("The test found no missing right")
    admin.page.screenshot(path=tmp_path / "connection.png")
    admin.page.locator("h1 a").click()
    admin.follow("Pull requests")
    admin.follow("Turn it on")
    project.hook(admin.page.locator("#webhook").inner_text(), SECRET)
    admin.fill({"Judge pull requests": True, "Webhook secret": SECRET})
    admin.page.screenshot(path=tmp_path / "settings.png")
    admin.press("Save")
    admin.sees("No pull request is open")
    listing = admin.page.url

    both = ["envs/dev/main.tf", "envs/prod/main.tf"]
    number = project.propose(dict.fromkeys(both, calling("v2.0.0")), title="Update app <b>@everyone</b>")
    link = status(project.head("renovate/update"), "failure", "2 of 2 environments")["target_url"]
    assert project.try_merge(number).status_code == 405
    admin.page.goto(link)
    admin.sees("#1 Update app <b>@everyone</b>")
    admin.sees("Download the fix")
    admin.page.screenshot(path=tmp_path / "red.png", full_page=True)
    wait_for(lambda: "Proven fix" in project.comments(number)[0]["body"], "the fix in the comment", 60)
    (tmp_path / "comment.md").write_text(project.comments(number)[0]["body"])
    admin.page.locator("#runs a").first.click()
    admin.sees("Caused by the change: 2")
    admin.page.screenshot(path=tmp_path / "run.png", full_page=True)

    clean = project.commit(dict.fromkeys(both, calling("v1.1.0")), "renovate/update", by=project.bot)
    status(clean, "success", "Passes in 2 environments.")
    wait_for(lambda: "passes" in project.comments(number)[0]["body"], "the comment to follow", 60)
    assert len(project.comments(number)) == 1

    forked = project.propose_from_fork({"envs/dev/notes.tf": "# A note.\n"})
    head = project.pull(forked)["head"]["sha"]
    admin.page.goto(status(head, "pending", "An operator must allow")["target_url"])
    assert project.try_merge(forked).status_code == 405
    admin.page.screenshot(path=tmp_path / "waiting.png", full_page=True)
    admin.press(f"Allow {head[:12]}")
    status(head, "success", "Passes in 1 environment.")
    admin.page.goto(listing)
    admin.sees("last webhook")
    admin.page.screenshot(path=tmp_path / "list.png")

    # The merge moves a file that the fork's request was planned with.
    project.merge(number, "squash")

    def history():
        return [each["status"] for each in sorted(project.call("GET", f"statuses/{head}"), key=lambda each: each["id"])]

    wait_for(lambda: history()[-3:] == ["success", "pending", "success"], "the other request's new verdict", 180)
    assert project.statuses(clean)["lockstep"]["status"] == "success"
    project.close(forked)

    # A bot's request becomes a campaign, whose own request gets past the same required check.
    for tag, method in MERGED_BY.items():
        bots = project.propose({both[0]: calling(tag)}, f"renovate/{tag}")
        head = project.head(f"renovate/{tag}")
        admin.page.goto(status(head, "success")["target_url"])
        admin.press("Roll this out in stages")
        admin.press("Start the campaign")
        status(head, "pending", "is rolling it out in stages")
        assert project.try_merge(bots).status_code == 405
        admin.press("Promote dev")
        admin.sees(f"Pull request #{bots + 1}")
        status(project.pull(bots + 1)["head"]["sha"], "success", "dev passed its gate.")
        project.close(bots)
        project.merge(bots + 1, method)
        admin.press("Promote prod")  # the request left it alone, so it delivers nothing
        admin.sees("This campaign is complete")
    assert states == {name: sandbox.state(f"envs/{name}").read_bytes() for name in states}
