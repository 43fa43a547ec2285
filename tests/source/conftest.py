import pytest


@pytest.fixture
def repo(tmp_path):
    """Writes files from a mapping, in which `-> target` makes a symlink, and returns their folder."""
    root = tmp_path / "repo"
    root.mkdir()

    def write(files):
        for name, content in files.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str) and content.startswith("-> "):
                path.symlink_to(content[3:])
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return root

    return write
