"""Installs the last commit into clean environments outside the checkout, and uses it from there.

TOPOLOGY_TEST_PYTHONS lists the interpreters to try, separated as in PATH. The default is this one.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from tests.support.servers import is_listening
from tests.support.waiting import free_port, wait_until

pytestmark = pytest.mark.soak

ROOT = Path(__file__).parents[2]
PYTHONS = os.environ.get("TOPOLOGY_TEST_PYTHONS", sys.executable).split(os.pathsep)
PACKAGES = ["topology", "spouts", "bolts", "cluster"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """With a wheel and an sdist in dist/."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, ".", cwd=folder)
    run(sys.executable, "-m", "build", "--sdist", "--wheel", cwd=folder)
    return folder


@pytest.fixture(params=PYTHONS)
def python(request):
    return request.param


@pytest.fixture(params=["wheel", "sdist", "git"])
def environment(request, python, clone, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    sources = {
        "wheel": next(clone.glob("dist/*.whl")),
        "sdist": next(clone.glob("dist/*.tar.gz")),
        "git": f"git+{clone.as_uri()}",
    }
    folder = tmp_path / "environment"
    run(python, "-m", "venv", folder, cwd=tmp_path)
    run(folder / "bin/pip", "install", "--no-compile", sources[request.param], cwd=tmp_path)
    yield folder
    shutil.rmtree(folder)


def test_an_installed_copy_is_whole_and_works(environment, clone, tmp_path, topology_home):
    (installed,) = environment.glob("lib/*/site-packages")
    tracked = run("git", "ls-files", *PACKAGES, "local_cluster.py", cwd=clone).splitlines()
    assert {f"{package}/py.typed" for package in PACKAGES} <= set(tracked)
    assert [file for file in tracked if not (installed / file).exists()] == []

    examples = shutil.copytree(clone / "examples", tmp_path / "examples")
    assert re.search(r"^lost +0$", run(environment / "bin/python", "demo.py", cwd=examples), re.MULTILINE)

    topology, project, port = environment / "bin/topology", tmp_path / "damp", free_port()
    run(topology, "new", "damp", cwd=tmp_path)
    run(topology, "run", "job.py", cwd=project)
    with subprocess.Popen([topology, "pool", "--workers", "1", "--port", str(port)], cwd=tmp_path) as pool:
        try:
            wait_until(lambda: is_listening(port), "the pool")
            run(topology, "submit", "job.py", "--wait", cwd=project)
            assert "finished" in run(topology, "status", "damp", cwd=project)
            assert_dashboard_is_served(port, (topology_home / "token").read_text().strip())
        finally:
            pool.terminate()


def assert_dashboard_is_served(port, token):
    def get(path):
        request = Request(f"http://127.0.0.1:{port}{path}", headers={"Authorization": f"Bearer {token}"})
        with urlopen(request) as reply:
            return reply.read().decode()

    assets = re.findall(r'"(/static/[^"]+)"', get("/"))
    assert assets
    assert all(map(get, assets))
