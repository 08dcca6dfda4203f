"""Java servers for the tests, from their jars on Maven Central."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

CACHE = Path(__file__).parents[2] / ".cache"
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>topology</groupId><artifactId>test-server</artifactId><version>0</version>
  <dependencies>{}</dependencies>
</project>"""
DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"


class MissingTool(Exception):
    pass


def classpath(*artifacts):
    """For artifacts given as "group:name:version", and all they need. The first call fetches them."""
    require("java")
    _, name, version = artifacts[0].split(":")
    jars = CACHE / f"{name}-{version}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(f"{jars}.lock"):
        if not jars.exists():
            fetch(artifacts, jars)
    return str(jars / "*")


def fetch(artifacts, jars):
    require("mvn")
    # The folder appears only when it is complete, so an interrupted fetch is begun again.
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        dependencies = "".join(DEPENDENCY.format(*artifact.split(":")) for artifact in artifacts)
        Path(scratch, "pom.xml").write_text(POM.format(dependencies))
        command = ["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        subprocess.run(command, cwd=scratch, check=True)
        Path(scratch, "jars").rename(jars)


def require(program):
    if not shutil.which(program):
        raise MissingTool(f"{program} is not installed. Get Java 25 and Maven 3.10, and put both on PATH.")
