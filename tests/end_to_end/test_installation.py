"""Installed outside the checkout. The dependencies are borrowed from this environment, to spare gigabytes."""

import json
import re
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support import ROOT, command, commit, git


@pytest.fixture
def source(project):
    """The working tree's files, committed to a new repository."""
    for name in command("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            project.write(f"source/{name}", (ROOT / name).read_bytes())
    git("init", cwd="source")
    commit(cwd="source")
    return project.folder / "source"


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.extended)])
def test_the_demo_runs_from_an_installed_copy(project, source, tiny, origin):
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        command(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", source)
        (requirement,) = Path("dist").glob("*.whl")
    environment = project.folder / "environment"
    venv.create(environment, symlinks=True)
    command(sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--no-deps", requirement)
    source.rename("gone")
    (packages,) = environment.glob("lib/*/site-packages")
    # A path in a .pth file is searched, but its own .pth files, which lead to the checkout, are not run.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = command(environment / "bin/python", "-c", "import benchlock_runner as r; print(r.__file__)").stdout
    assert where.startswith(str(packages))
    arguments = ["--model", tiny.folder(), "--limit", "2", "--set", "shots.count=1", "--json"]
    arguments += ["--set", "scenarios.recall.overflow=skip"]  # the tiny model's window is too short for it
    scores = json.loads(command(environment / "bin/benchlock", "run", "demo", *arguments).stdout)
    assert scores["aggregates"]["overall"]["n"] == 8


def test_the_lock_file_holds_pins_and_no_addresses():
    for line in (ROOT / "requirements.lock").read_text().splitlines():
        assert re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line), line
