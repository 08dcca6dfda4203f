import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cluster.cli.new import new
from tests.support.pool import cli
from topology import BadSetting, GraphError


@pytest.fixture
def project(tmp_path):
    new(tmp_path / "damp")
    return tmp_path / "damp"


def test_the_launch_configuration_runs_the_job(tmp_path):
    assert "cd damp" in cli("new", "damp", cwd=tmp_path).stdout
    project = tmp_path / "damp"
    (launch,) = json.loads((project / ".vscode/launch.json").read_text())["configurations"]
    assert (launch["name"], launch["cwd"]) == ("Run damp", "${workspaceFolder}")
    subprocess.run([sys.executable, "-m", launch["module"], *launch["args"]], cwd=project, check=True)
    with closing(sqlite3.connect(project / "peaks.db")) as database:
        peaks = dict(database.execute("SELECT * FROM peaks"))
    assert peaks == {"attic": 48.25, "cellar": 72.0, "kitchen": 63.75}


def test_the_projects_own_tests_pass(project):
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=project, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout + done.stderr


def test_nothing_is_written_where_a_file_would_be_overwritten(tmp_path):
    (tmp_path / "damp").mkdir()
    (tmp_path / "damp/README.md").write_text("mine")
    with pytest.raises(BadSetting, match=r"would overwrite .*README\.md"):
        new(tmp_path / "damp")
    assert [(file.name, file.read_text()) for file in (tmp_path / "damp").iterdir()] == [
        ("README.md", "mine")
    ]


def test_a_folder_that_cannot_name_a_topology_is_not_made(tmp_path):
    with pytest.raises(GraphError, match="'my app' will not do"):
        new(tmp_path / "my app")
    assert not (tmp_path / "my app").exists()
