"""What takes back a run where the repository's files do not tell all."""

import pytest
from msgspec import structs

from runners import revision
from runners.spec import EngineOrigin
from tests.support.runs import DATA, call, environment, revision_spec

BACKEND = 'terraform {\n backend "local" {}\n}\n'


@pytest.fixture
def footprint(box):
    """Of prod, which calls no module."""
    for tag in "v1.0.0", "v2.0.0":
        source = box.release("app", tag, {"main.tf": DATA})
    box.write({"dev/main.tf": BACKEND + call(f"{source}?ref=v1.0.0"), "prod/main.tf": BACKEND})

    def after(files, **settings):
        box.write(files)
        spec = revision_spec(box, "dev", environment(box, "prod", **settings), modules=[f"{source}=v2.0.0"])
        return revision.preview(structs.replace(spec, edit_everything=True), box.host).footprints[1]

    after.call = call(f"{source}?ref=v1.0.0")
    return after


def test_a_prepare_command_may_read_any_edit_and_another_roots_data(footprint):
    assert not footprint({"common/app.tf": footprint.call}).affected
    first = footprint({}, prepare_command="make")
    assert (first.affected, first.files) == (True, ("common/app.tf",))
    assert footprint({"dev/more.tf": DATA}, prepare_command="make").digest == first.digest
    assert footprint({"dev/sizes.txt": "1"}, prepare_command="make").digest != first.digest


def test_a_new_range_for_the_engine_changes_the_digest(footprint):
    steps = {}, {".terraform-version": "latest:^1.9"}, {".terraform-version": "latest:^1.15"}
    assert len({footprint(files, engine_origin=EngineOrigin.STATE).digest for files in steps}) == 3


def test_a_file_or_a_submodule_that_only_a_remote_module_reads_changes_the_digest(box):
    box.release("app", "v1.0.0", {"main.tf": 'locals {\n a = file("${path.root}/../shared/old.json")\n}\n'})
    reading = 'locals {\n a = [file("../shared/new.json"), fileexists("../vendor/a"), file("../prod/main.tf")]\n}\n'
    source = box.release("app", "v2.0.0", {"main.tf": reading})
    box.write({f"{name}/main.tf": BACKEND + call(f"{source}?ref=v1.0.0") for name in ("dev", "prod")})

    def after(files, submodule="1" * 40):
        box.write(files)
        box.git("update-index", "--add", "--cacheinfo", f"160000,{submodule},vendor")
        (box.repo / "vendor").mkdir(exist_ok=True)
        spec = revision_spec(box, "dev", "prod", modules=[f"{source}=v2.0.0"])
        return revision.build(spec, box.host).footprints[0]

    first = after({"shared/old.json": "1"})
    assert (first.files, first.error) == (("dev/main.tf",), "")
    assert after({"shared/other.json": "1"}).digest == first.digest
    later = after({"shared/old.json": "2"}), after({"shared/new.json": "1"}), after({}, "2" * 40)
    assert len({each.digest for each in (first, *later)}) == 4
