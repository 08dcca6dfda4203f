"""What is shipped, how it is imported, and what becomes of it on a host."""

import os
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from cluster.project import archive, workspace
from tests.support.pool import cli, refusal, write_project
from tests.support.waiting import wait_until
from topology import BadSetting

PRINTS_ITS_ROWS = """
from spouts import FileSpout, IterableSpout
from topology import Bolt, TopologyBuilder

class Show(Bolt):
    def execute(self, tup):
        print("got", tup.value)

builder = TopologyBuilder("job")
builder.set_spout("rows", {spout})
builder.set_bolt("show", Show()).shuffle_grouping("rows")
"""


def write_files(folder, files):
    for name, text in files.items():
        write_project(folder, text, name)
    return folder


def job(imports, spout="IterableSpout([WORD])"):
    return imports + PRINTS_ITS_ROWS.format(spout=spout)


def shipped(root):
    return {path.relative_to(root).as_posix() for path in archive.files_of(root)}


def test_environments_version_control_and_secrets_stay_behind(tmp_path, monkeypatch):
    kept = ["job.py", "lib/__init__.py", "data/in put é.csv", "data/token"]
    left = [".env", "prod.env", "lib/.env.local", ".git/config", ".hg/store", "lib/__pycache__/a.pyc"]
    left += [
        "env/pyvenv.cfg",
        "env/lib/a.py",
        "conda/conda-meta/history",
        "state/token",
        "state/local/state.db",
    ]
    left += ["other-home/token", "other-home/pool/address"]
    write_files(tmp_path, dict.fromkeys(kept + left, ""))
    (tmp_path / "link").symlink_to(tmp_path / "state" / "token")
    (tmp_path / "data" / "loop").symlink_to(tmp_path)
    monkeypatch.setenv("TOPOLOGY_HOME", str(tmp_path / "state"))
    assert shipped(tmp_path) == set(kept)


def test_the_ignore_file_leaves_out_and_lets_in(tmp_path):
    write_files(tmp_path, dict.fromkeys(["job.py", "dumps/a.bin", ".settings"], ""))
    (tmp_path / ".topologyignore").write_text("dumps/\r\n!.settings\r\n", encoding="utf-8-sig")
    assert shipped(tmp_path) == {"job.py", ".settings", ".topologyignore"}
    (tmp_path / ".topologyignore").write_text("dumps/", encoding="utf-16")
    with pytest.raises(BadSetting, match="must be UTF-8"):
        shipped(tmp_path)


def test_a_file_that_vanishes_meanwhile_is_left_out(tmp_path):
    root = write_files(tmp_path / "project", {"job.py": "", "out.db-journal": ""})
    files = archive.files_of(root)
    (root / "out.db-journal").unlink()
    assert archive.check(archive.pack(root, files)) == ["job.py"]


def test_an_oversized_project_is_refused_before_it_is_read(numbers):
    file = numbers.write()
    with (file.parent / "dump.bin").open("wb") as dump:
        dump.truncate(1 << 40)
    assert "over the limit of 128 MiB in 20,000 files. Its largest file so far is dump.bin" in refusal(
        "submit", file
    )


LAYOUTS = {
    "a module and a package beside it": (
        "job.py",
        {"job.py": job("from a import WORD"), "a.py": "from b.c import WORD", "b/c.py": "WORD = 'it'"},
    ),
    "relative imports": (
        "app/jobs/job.py",
        {
            "app/__init__.py": "",
            "app/bolts.py": "WORD = 'it'",
            "app/jobs/__init__.py": "",
            "app/jobs/job.py": job("from ..bolts import WORD\nfrom bolts import Filter"),
        },
    ),
    "a script in a package": (
        "app/job.py",
        {"app/__init__.py": "", "app/words.py": "WORD = 'it'", "app/job.py": job("from words import WORD")},
    ),
    "a root that is marked": (
        "jobs/job.v2.py",
        {".topologyignore": "", "words.py": "WORD = 'it'", "jobs/job.v2.py": job("from words import WORD")},
    ),
    "a data file": ("job.py", {"job.py": job("", "FileSpout('data/*.txt')"), "data/in.txt": "it"}),
    "its own bolts.py": ("job.py", {"job.py": job("from bolts import WORD"), "bolts.py": "WORD = 'it'"}),
    "a spouts folder": (
        "job.py",
        {"job.py": job("from spouts.words import WORD"), "spouts/words.py": "WORD = 'it'"},
    ),
    "a bolts package": (
        "job.py",
        {"job.py": job("from bolts.a import WORD"), "bolts/__init__.py": "", "bolts/a.py": "WORD = 'it'"},
    ),
    "files named like ours": (
        "cluster.py",
        {"cluster.py": job("WORD = 'it'"), "local_cluster.py": "1 / 0", "secrets.py": "1 / 0"},
    ),
    "topology.py": ("topology.py", {"topology.py": job("WORD = 'it'")}),
    "a package named topology": (
        "topology/job.py",
        {"topology/__init__.py": "WORD = 'it'", "topology/job.py": job("from . import WORD")},
    ),
}


def script(*arguments, cwd):
    """The installed command, which unlike `python -m topology` cannot be hidden by a topology.py."""
    command = [Path(sys.executable).with_name("topology"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


ALIKE_LAYOUTS = ("a script in a package", "a spouts folder", "a bolts package", "a package named topology")


@pytest.mark.parametrize(
    "layout", [pytest.param(it, marks=[pytest.mark.soak] * (it in ALIKE_LAYOUTS)) for it in LAYOUTS]
)
def test_a_project_runs_alike_here_and_on_a_pool(pool, tmp_path, layout):
    file, files = LAYOUTS[layout]
    folder = write_files(tmp_path / "project", files)
    line = script("run", file, cwd=folder)
    assert line in ("got it\n", "got b'it'\n")
    script("submit", file, "--wait", cwd=folder)
    assert line in cli("logs", "job").stdout


def test_each_worker_draws_its_own_random_numbers(pool, tmp_path):
    file = write_project(
        tmp_path / "job", job("import numpy", "IterableSpout(lambda: [numpy.random.rand()])")
    )
    for _ in range(2):
        cli("submit", file, "--wait")
    draws = {line.split("got")[1] for line in cli("logs", "job").stdout.splitlines() if " got " in line}
    assert len(draws) == 2


def test_python_m_is_not_misled_by_a_cluster_py(tmp_path):
    write_files(tmp_path, {"job.py": job("WORD = 'it'"), "cluster.py": "1 / 0"})
    assert cli("run", "job.py", cwd=tmp_path, fresh=True).stdout == "got it\n"


@pytest.mark.parametrize(
    ("own", "imports"),
    [
        ("bolts.py", "from bolts import Filter"),
        ("spouts/__init__.py", ""),
        ("spouts/file.py", "from spouts.file import WORD"),
        ("cluster.py", "from cluster import WORD"),
        ("cluster.py", "import cluster; WORD = cluster.WORD"),
        ("cluster/words.py", "from cluster.words import WORD"),
        ("topology.py", "from topology import WORD"),
        ("secrets.py", "from secrets import WORD"),
    ],
)
def test_a_clash_is_told_by_name(tmp_path, own, imports):
    write_files(tmp_path, {"job.py": job(imports), own: "WORD = 'it'"})
    assert f"Your {own} clashes with" in refusal("run", tmp_path / "job.py", fresh=True)


@pytest.mark.parametrize("files", [["bolts/words.py"], ["bolts/words.py", "bolts/__init__.py"]])
def test_a_misspelt_name_is_no_clash(tmp_path, files):
    write_files(tmp_path, {"job.py": job("from bolts.words import WROD"), **dict.fromkeys(files, "")})
    errors = cli("run", tmp_path / "job.py", check=False, fresh=True).stderr
    assert "cannot import name 'WROD'" in errors
    assert "clashes" not in errors


def test_what_differs_on_a_worker_is_refused_by_name(pool, numbers, tmp_path):
    elsewhere = write_files(tmp_path / "site", {"only_here.py": ""})
    importing = numbers.write(top="import only_here")
    lacking = refusal("submit", importing, env={"PYTHONPATH": str(elsewhere)}, fresh=True)
    assert "lacks the module 'only_here'" in lacking
    file = numbers.write(3, top="Work.outputs = ['n', str(os.getpid())]")
    assert "built another graph" in refusal("submit", file)

    file, staging = (
        numbers.write(3, top="URL = os.environ.get('DATABASE', 'production')"),
        {"DATABASE": "test"},
    )
    assert "Pass it with --set DATABASE=VALUE" in refusal("submit", file, env=staging)
    assert numbers.stored() == []
    cli("submit", file, "--set", "DATABASE=test", "--wait", env=staging)


def test_a_data_file_resumes_and_the_jobs_own_files_stay_across_versions(pool, tmp_path):
    source = """
        import time
        from pathlib import Path
        from spouts import FileSpout
        from topology import Bolt, Config, TopologyBuilder

        class Copy(Bolt):
            def execute(self, tup):
                time.sleep(0.005)
                with open("out.txt", "ab") as file:
                    file.write(tup.value + b" ")

        builder = TopologyBuilder("job", Config(max_pending=10))
        builder.set_spout("lines", FileSpout(Path(__file__).with_name("in.txt")))
        builder.set_bolt("copy", Copy()).shuffle_grouping("lines")
        """
    folder = write_files(tmp_path / "project", {"in.txt": "\n".join(map(str, range(100_000)))})

    def copied():
        return [int(it) for path in pool.home.rglob("out.txt") for it in path.read_text().split()]

    for version in range(2):
        goal = len(copied()) + 20
        cli("submit", write_project(folder, f"{source}# version {version}"), "--replace")
        wait_until(lambda goal=goal: len(copied()) > goal)
        cli("kill", "job")
    assert copied() == list(range(len(copied())))
    assert len(list(pool.home.rglob("job.py"))) == 1


class TestWorkspace:
    @pytest.fixture(autouse=True)
    def folders(self, tmp_path_factory):
        self.make_folder = tmp_path_factory.mktemp
        self.folder = self.make_folder("host") / "project"

    def ship(self, files):
        root = write_files(self.make_folder("version"), files)
        for path in root.rglob("*.sh"):
            path.chmod(0o755)
        packed = archive.pack(root, archive.files_of(root))
        return workspace.update(self.folder, sha256(packed).hexdigest(), lambda: packed)

    def contents(self):
        files = filter(Path.is_file, self.folder.rglob("*"))
        return {path.relative_to(self.folder).as_posix(): path.read_text() for path in files}

    def test_an_old_versions_files_go(self):
        self.ship({"job.py": "1", "old/a.py": "", "becomes_a_folder": ""})
        write_files(self.folder, {"old/__pycache__/a.pyc": "", "__pycache__/job.pyc": ""})
        assert self.ship(new := {"job.py": "2", "becomes_a_folder/run.sh": ""}) == []
        assert self.contents() == new
        assert not (self.folder / "old").exists()
        assert os.access(self.folder / "becomes_a_folder/run.sh", os.X_OK)

    def test_what_the_job_wrote_stays(self):
        self.ship({"job.py": "1", "same.db": "shipped", "dropped.db": "shipped"})
        written = {"same.db": "grown", "dropped.db": "grown", "out/new.txt": "made"}
        write_files(self.folder, written)
        assert self.ship({"job.py": "2", "same.db": "shipped"}) == []
        assert self.contents() == {"job.py": "2", **written}

    def test_what_is_in_the_way_is_kept_aside_with_a_note(self):
        self.ship({"a.db": "1"})
        write_files(self.folder, {"a.db": "grown", "b": "made", "c/d": "made"})
        notes = self.ship(new := {"a.db": "2", "b/e": "2", "c": "2"})
        assert self.contents() == {**new, "a.db.kept-1": "grown", "b.kept-1": "made", "c.kept-1/d": "made"}
        assert len(notes) == 3

    def test_a_deleted_copy_is_made_again_for_the_same_version(self):
        root = write_files(self.make_folder("version"), {"job.py": "1"})
        packed = archive.pack(root, archive.files_of(root))
        workspace.update(self.folder, "same", lambda: packed)
        shutil.rmtree(self.folder)
        workspace.update(self.folder, "same", lambda: packed)
        assert self.contents() == {"job.py": "1"}

    def test_the_same_version_is_not_fetched_again(self):
        root = write_files(self.make_folder("version"), {"job.py": "1"})
        archives = [archive.pack(root, archive.files_of(root))]
        for _ in range(2):
            workspace.update(self.folder, "digest", archives.pop)
        assert self.contents() == {"job.py": "1"}


@pytest.mark.parametrize("choice", ["", ":job"])
def test_a_topology_that_is_imported_lazily_is_found(numbers, choice):
    """Before Python 3.15, this import is an ordinary one."""
    job = numbers.write(3)
    main = write_project(job.parent, '__lazy_modules__ = ["job"]\nfrom job import job', "main.py")
    cli("run", f"{main}{choice}")
    assert sorted(numbers.stored()) == [0, 1, 2]
