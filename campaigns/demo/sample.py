"""Builds the sample repositories and applies them. This is the only `apply` in Lockstep, and only of its own files."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from campaigns.demo import sources
from runners.engine.install import find_engine
from runners.engine.mirror import add_provider, write_cli_configuration
from runners.engine.terragrunt_install import find_terragrunt
from runners.errors import RunnerError
from runners.host import Host
from runners.spec import DEFAULT_TERRAGRUNT, Engine

ENGINE = Engine("tofu", "1.11.5")
_GIT = ("git", "-c", "user.name=Lockstep demo", "-c", "user.email=demo@example.invalid")


@dataclass(frozen=True)
class Sample:
    folder: Path

    @property
    def remote(self) -> Path:
        return self.folder / "platform.git"

    @property
    def service(self) -> str:
        return f"git::{(self.folder / 'service').as_uri()}"

    @property
    def queue(self) -> str:
        return f"git::{(self.folder / 'queue').as_uri()}"

    @property
    def labels(self) -> str:
        return f"git::{(self.folder / 'labels').as_uri()}"

    @property
    def shop_remote(self) -> Path:
        return self.folder / "shop.git"

    @property
    def live_remote(self) -> Path:
        return self.folder / "live.git"

    @property
    def catalog(self) -> str:
        return f"git::{(self.folder / 'catalog').as_uri()}"

    @property
    def cli_configuration(self) -> Path:
        return self.folder / "cli.tfrc"

    def state(self, name: str) -> str:
        """Its path, quoted for HCL."""
        return json.dumps(str(self.folder / "states" / f"{name}.tfstate"), ensure_ascii=False)


def build(folder: Path, host: Host) -> Sample:
    """Builds the sample repositories, unless they are there.

    The remote appears last, so a build that was interrupted starts over.
    """
    sample = Sample(folder)
    if sample.remote.exists():
        host.progress(f"Using the sample repositories in {folder}")
        return sample
    shutil.rmtree(folder, ignore_errors=True)
    host.progress(f"Fetching {ENGINE}")
    engine = find_engine(ENGINE, host)
    write_cli_configuration(sample.cli_configuration, folder / "mirror")
    for source, versions in sources.PROVIDERS.items():
        for version in versions:
            host.progress(f"Fetching {source} {version}")
            add_provider(folder / "mirror", source, version, host)
    _release(sample, folder / "service", sources.SERVICE_RELEASES)
    _release(sample, folder / "queue", sources.QUEUE_RELEASES)
    _release(sample, folder / "labels", sources.LABELS_RELEASES)
    work = folder / "platform"
    _write(work, {".gitignore": ".terraform/\n", ".opentofu-version": f"{ENGINE.version}\n"})
    for name in sources.ENVIRONMENTS:
        host.progress(f"Applying the sample's {name} environment")
        main = sources.MAIN.substitute(
            service=sample.service, queue=sample.queue, labels=sample.labels, environment=name
        )
        backend = sources.VERSIONS.substitute(state=sample.state(name))
        _apply(sample, engine, work / "envs" / name, {"versions.tf": backend, "main.tf": main})
    _commit(sample, work, "Describe the four environments")
    _publish(sample, work, sample.remote)
    return sample


def add_shop(sample: Sample, host: Host) -> None:
    """Adds the repository that reads the platform's outputs, unless it is there."""
    if sample.shop_remote.exists():
        return
    work, engine = sample.folder / "shop", find_engine(ENGINE, host)
    shutil.rmtree(work, ignore_errors=True)
    if not (sample.folder / "labels").exists():  # a sample that an earlier release built
        _release(sample, sample.folder / "labels", sources.LABELS_RELEASES)
    _write(work, {".gitignore": ".terraform/\n", ".opentofu-version": f"{ENGINE.version}\n"})
    host.progress("Applying the sample's shop")
    for name in sources.ENVIRONMENTS:
        states = {"state": sample.state(f"shop-{name}"), "platform_state": sample.state(name)}
        main = sources.SHOP.substitute(states, labels=sample.labels, environment=name)
        _apply(sample, engine, work / "envs" / name, {"main.tf": main})
    _commit(sample, work, "Describe the shop")
    _publish(sample, work, sample.shop_remote)


def add_live(sample: Sample, host: Host) -> None:
    """Adds the repository of Terragrunt units, unless it is there."""
    if sample.live_remote.exists():
        return
    work, catalog, states = (sample.folder / name for name in ("live", "catalog", "live-states"))
    for folder in work, catalog, states:
        shutil.rmtree(folder, ignore_errors=True)
    host.progress(f"Fetching Terragrunt {DEFAULT_TERRAGRUNT}")
    terragrunt, engine = find_terragrunt(DEFAULT_TERRAGRUNT, host), find_engine(ENGINE, host)
    _release(sample, catalog, sources.CATALOG_RELEASES)
    files = {
        ".gitignore": ".terragrunt-cache/\n",
        ".tool-versions": f"opentofu {ENGINE.version}\nterragrunt {terragrunt.version}\n",
        "root.hcl": sources.TERRAGRUNT_ROOT.substitute(states=json.dumps(str(states), ensure_ascii=False)),
    }
    for environment in sources.UNIT_ENVIRONMENTS:
        files[f"{environment}/env.hcl"] = sources.TERRAGRUNT_ENVIRONMENT.substitute(name=environment)
        for name, inputs in sources.UNIT_INPUTS.items():
            unit = sources.UNIT.substitute(catalog=sample.catalog, name=name, inputs=inputs)
            files[f"{environment}/{name}/terragrunt.hcl"] = unit
    _write(work, files)
    host.progress("Applying the sample's Terragrunt units")
    options = "--all", "--non-interactive", "--no-color", "--no-auto-provider-cache-dir", f"--tf-path={engine}"
    _run(sample, work, str(terragrunt.program), "run", *options, "--", "apply")
    _commit(sample, work, "Describe the units")
    _run(sample, work, *_GIT, "clean", "-fdqX")
    _publish(sample, work, sample.live_remote)


def _release(sample: Sample, folder: Path, releases: dict[str, dict[str, str]]) -> None:
    for tag, files in releases.items():
        _write(folder, files)
        _commit(sample, folder, f"Release {tag}")
        _run(sample, folder, *_GIT, "tag", tag)


def _publish(sample: Sample, work: Path, remote: Path) -> None:
    incoming = sample.folder / "incoming.git"
    shutil.rmtree(incoming, ignore_errors=True)
    _run(sample, sample.folder, *_GIT, "clone", "-q", "--bare", str(work), str(incoming))
    _run(sample, work, *_GIT, "remote", "add", "origin", str(remote))
    incoming.rename(remote)


def _apply(sample: Sample, engine: Path, root: Path, files: dict[str, str]) -> None:
    _write(root, files)
    _run(sample, root, str(engine), "init", "-input=false", "-no-color")
    _run(sample, root, str(engine), "apply", "-input=false", "-no-color", "-auto-approve")
    shutil.rmtree(root / ".terraform")


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def _commit(sample: Sample, folder: Path, message: str) -> None:
    _run(sample, folder, *_GIT, "init", "-q", "--initial-branch=main")
    _run(sample, folder, *_GIT, "add", "-A")
    _run(sample, folder, *_GIT, "commit", "-q", "-m", message)


def _run(sample: Sample, folder: Path, *command: str) -> None:
    # Nothing of the caller's is passed on: no credentials, no TF_ options, no git hooks or signing.
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(sample.folder),
        "TF_CLI_CONFIG_FILE": str(sample.cli_configuration),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    try:
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise RunnerError(f"The demo needs {command[0]}. Install it and run the demo again.") from error
    except subprocess.CalledProcessError as error:
        raise RunnerError(f"The sample could not be built in {folder}:\n{error.stderr}") from error
