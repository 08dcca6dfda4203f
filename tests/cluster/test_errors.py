"""What a beginner meets: one message with the remedy, and exit code 1."""

import http.server
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

import bolts
import spouts
from tests.support.pool import cli, refusal, write_project
from tests.support.waiting import free_port

LOCAL_RUN = "from local_cluster import LocalCluster; LocalCluster().run(job)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "jbo.py"], "Did you mean 'job.py'?"),
        (["run", "."], "no Python file '.'. Known: 'job.py'"),
        (["run", "job.py:jb"], "Did you mean 'job'?"),
        (["run", "job.py:time"], "gives a module, not a topology"),
        (["run", "job.py", "--set", "workers"], "KEY=VALUE"),
        (["run", "job.py", "--set", "worker=2"], "Did you mean 'workers'?"),
        (["run", "job.py", "--set", "workers=0"], "1 or more"),
        (["run", "job.py", "--set", "guarantee=once"], "at_least_once"),
        (["run", "job.py", "--name", "a/b"], "'a/b' will not do"),
        (["status", "job"], "Start one with: topology pool"),
        (["status", "./job.py"], "'./job.py' will not do"),
        (["rebalance", "job", "-e", "work=many"], "whole number"),
        (["dead-letters", "job"], "No topology 'job' has run locally"),
        (["pool", "--state", "mysql://db"], "postgresql://"),
    ],
)
def test_a_slip_on_the_command_line(numbers, arguments, message):
    assert message in refusal(*arguments, cwd=numbers.write(1).parent)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (LOCAL_RUN, 'starts a LocalCluster when it is imported. Put that under `if __name__ == "__main__":`'),
        ("raise SystemExit(0)", "exits when it is imported"),
        ("other = builder.create_topology()", "Choose one: job.py:job, job.py:other"),
        ("del job, builder", "no topology at its top level"),
        ("builder.set_bolt('work', Work())", "Two components are named 'work'"),
    ],
)
def test_a_slip_in_the_file(numbers, ending, message):
    job = numbers.write()
    job.write_text(job.read_text() + ending)
    assert message in refusal("submit", job)
    assert numbers.stored() == []


@pytest.mark.parametrize("source", ["def broken(:", "import no_such_module", "1 / 0"])
def test_a_traceback_shows_only_the_users_own_lines(tmp_path, source):
    done = cli("run", write_project(tmp_path, source), check=False)
    assert done.returncode == 1
    assert done.stderr.count('File "') == 1
    assert 'job.py", line 1' in done.stderr


def test_a_failed_run_shows_where_and_exits_with_1(numbers):
    done = cli("run", numbers.write(prepare="{}['key']"), check=False)
    assert done.returncode == 1
    assert "in prepare" in done.stderr
    assert done.stderr.endswith("Error: Topology 'job': 'work' stopped: KeyError: 'key'\n")


def test_a_home_that_cannot_be_made(numbers):
    job = numbers.write(1)
    assert "Not a directory" in refusal("run", job, env={"TOPOLOGY_HOME": f"{job}/home"})


def test_an_address_with_no_pool_behind_it():
    def status_at(port):
        return refusal(
            "status", "job", env={"TOPOLOGY_POOL": f"127.0.0.1:{port}", "TOPOLOGY_TOKEN": "abcdef"}
        )

    assert "No pool answers" in status_at(free_port())
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert "is not a pool" in status_at(server.server_port)


def test_a_file_outside_the_project_is_not_on_the_pool(pool, tmp_path):
    (tmp_path / "readings.jsonl").write_text("1")
    (job := tmp_path / "project/job.py").parent.mkdir()
    job.write_text(
        "from spouts import FileSpout\n"
        "from topology import TopologyBuilder\n"
        "builder = TopologyBuilder('outside')\n"
        "builder.set_spout('lines', FileSpout('../readings.jsonl'))\n"
        "job = builder.create_topology()\n"
    )
    assert "Workers run in a copy of the project" in refusal("submit", "job.py", cwd=job.parent)


def test_a_second_pool_in_one_home_or_on_one_port(pool, tmp_path):
    assert "Another pool is running" in refusal("pool")
    port = (pool.home / "pool" / "address").read_text().rpartition(":")[2]
    assert "Check --host and --port" in refusal(
        "pool", "--port", port, env={"TOPOLOGY_HOME": f"{tmp_path}/b"}
    )


def test_help_and_status_load_nothing_slow(pool, numbers):
    cli("submit", numbers.write())
    for arguments in (["--help"], ["status", "job"]):
        command = [sys.executable, "-X", "importtime", "-m", "topology", *arguments]
        trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
        assert "typer" in imported
        assert not imported & {"numpy", "fastapi", "zmq"}


def test_a_job_imports_only_the_spouts_and_bolts_that_it_names():
    program = "import sys; from bolts import Filter; from spouts import FileSpout; print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "bolts.filter" in imported
    assert not imported & {"bolts.rules", "bolts.windows", "confluent_kafka"}


@pytest.mark.parametrize("package", [bolts, spouts])
def test_a_package_has_each_name_that_it_lists_and_no_other(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    assert set(package.__all__) <= set(dir(package))
    assert not hasattr(package, "Missing")


AS_ANOTHER_USER = """
import os, pathlib, pathspec
from cluster.client import Client
from cluster.project import archive, loading
from cluster.wire import keys
if not os.getuid():
    os.setuid(65534)
"""


@pytest.mark.parametrize(
    "call",
    [
        "loading.split_target('closed/job.py')",
        "archive.files_of(pathlib.Path.cwd())",
        "keys.find_token()",
        "Client().get('topologies')",
    ],
)
def test_a_file_in_a_forbidden_folder_is_not_taken_to_be_missing(call):
    with tempfile.TemporaryDirectory() as name:  # Another user cannot enter tmp_path.
        (closed := Path(name, "closed")).mkdir()
        (closed / "job.py").touch()
        closed.chmod(0o444)
        os.chmod(name, 0o755)
        command = [sys.executable, "-c", AS_ANOTHER_USER + call]
        environment = {"TOPOLOGY_HOME": str(closed)}
        said = subprocess.run(command, cwd=name, env=environment, stderr=subprocess.PIPE, text=True).stderr
    assert f"Permission denied: '{closed.name}/" in said.replace(f"{name}/", "")
