"""Environments whose plans a drill can stop halfway, and whose right verdict it decides.

Each reads a remote state from a loopback server. The module's next release replaces a resource where that state says
`fragile`, so an environment named red-anything must never pass.
"""

import json
import shutil
from collections import Counter
from threading import Condition

from tests.support.sandbox import Sandbox

MODULE = """variable "fragile" {}
resource "terraform_data" "server" {
  triggers_replace = %s
}
"""
ROOT = """data "terraform_remote_state" "network" {
  backend = "http"
  config  = { address = "%s", retry_max = 0 }
}
module "service" {
  source  = "%s?ref=v1.0.0"
  fragile = data.terraform_remote_state.network.outputs.fragile
}
"""


class Upstream:
    """Serves the remote states."""

    def __init__(self):
        self.fragile, self.failing, self.waiting = set(), Counter(), []
        self._held, self._changed = set(), Condition()

    def is_fragile(self, name):
        return name.startswith("red") or name in self.fragile

    def hold(self, *names):
        """Stops the next plan of each of these."""
        self._held |= set(names)

    def release(self):
        with self._changed:
            self.waiting.clear()
            self._changed.notify_all()

    def reset(self):
        for faults in self.fragile, self.failing, self._held:
            faults.clear()
        self.release()

    def __call__(self, request):
        name = request.path.strip("/")
        outputs = {"fragile": {"type": "bool", "value": self.is_fragile(name)}}
        if self.failing[name] > 0:
            self.failing[name] -= 1
            return 503, {}, b""
        with self._changed:
            if name in self._held:
                self._held.remove(name)
                self.waiting.append(name)
                self._changed.wait_for(lambda: name not in self.waiting)
        return 200, {}, json.dumps({"version": 4, "serial": 1, "lineage": "network", "outputs": outputs}).encode()


def build(box: Sandbox, url: str, names: list[str], *, provider: bool) -> str:
    """Commits the environments, and returns the upgrade. One is applied, and the others get a copy of its state."""
    box.release("service", "v1.0.0", {"main.tf": MODULE % '"old"'})
    source = box.release("service", "v2.0.0", {"main.tf": MODULE % 'var.fragile ? "new" : "old"'})
    box.root_module("green", ROOT % (f"{url}/green", source))
    backend = (box.repo / "green" / "backend.tf").read_text()
    for name in set(names) - {"green"}:
        own_backend = backend.replace(str(box.state("green")), str(box.state(name)))
        box.write({"main.tf": ROOT % (f"{url}/{name}", source), "backend.tf": own_backend}, box.repo / name)
        shutil.copy(box.state("green"), box.state(name))
    if provider:
        box.offer("hashicorp/local", "2.9.0")
        (box.root / "input").write_text("text")
        reads = f'data "local_file" "input" {{\n  filename = "{box.root / "input"}"\n}}\n'
        main = ROOT % (f"{url}/provider", source) + reads
        box.root_module("provider", main, providers={"hashicorp/local": "2.9.0"})
    box.commit()
    return f"{source}=v2.0.0"
