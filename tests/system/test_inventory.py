import pytest
from playwright.sync_api import expect

from tests.support.samples import BACKEND, calls, lock, requires


@pytest.mark.slow
def test_from_the_inventory_to_a_preview_without_conflicts(sandbox, offer, installation, sign_in):
    offer("hashicorp/random", "3.1.0", "3.6.3")
    sandbox.release("app", "v1.0.0", {"main.tf": ""})
    app = sandbox.release("app", "v2.0.0", {"versions.tf": requires(">= 3.6.0")})
    main = BACKEND + requires("~> 3.1.0") + calls(f"{app}?ref=v1.0.0")
    sandbox.write({"dev/main.tf": main, "dev/.terraform.lock.hcl": lock("3.1.0")})
    sandbox.commit()
    installation.create_admin()
    installation.serve()
    admin = sign_in(installation.url, "admin")
    admin.add_repository(sandbox.repo)
    admin.follow("Inventory")
    admin.press("Check for new versions")
    admin.sees("1 behind, major")
    admin.follow(f"Upgrade {app}")
    admin.sees("1 constraint stands in the way")
    admin.press("Add hashicorp/random 3.6.3")
    admin.sees('version = "~> 3.6.3"')
    expect(admin.page.get_by_label("Target for hashicorp/random")).to_have_value("3.6.3")
    expect(admin.page.get_by_text("in the way")).to_have_count(0)
