"""The other frameworks, each in an environment of its own, which is built on first use."""

import os
import subprocess
from functools import cache
from importlib.metadata import version

from benchmarks.harness import CACHE, JOBS, peer_python
from benchmarks.race import processes
from tests.support.maven import classpath
from tests.support.waiting import free_port

BYTEWAX, QUIX, PATHWAY, STORM = "Bytewax 0.21.1", "Quix Streams 3.28.1", "Pathway 0.33.0", "Storm 2.8.3"
BYTEWAX_PYTHON = os.environ.get("BYTEWAX_PYTHON", "python3.12")
"""It has no build for a later one."""


def _version(peer):
    return peer.split()[-1]


def _as_ours(*libraries):
    return [f"{name}=={version(name)}" for name in libraries]


def bytewax(flow, workers=1):
    """Its workers are processes, since threads would share the interpreter's lock."""
    requirements = [f"bytewax=={_version(BYTEWAX)}", *_as_ours("confluent-kafka", "msgspec")]
    python = peer_python("bytewax", *requirements, base=BYTEWAX_PYTHON)
    command = [python, "-m", "bytewax.run", flow]
    if workers == 1:
        return processes(command)
    addresses = ";".join(f"127.0.0.1:{free_port()}" for _ in range(workers))
    return processes(*([*command, "-i", str(index), "-a", addresses] for index in range(workers)))


def quix(job):
    python = peer_python("quixstreams", f"quixstreams[postgresql]=={_version(QUIX)}", *_as_ours("msgspec"))
    return processes([python, job])


def pathway(job):
    python = peer_python("pathway", f"pathway=={_version(PATHWAY)}", "opentelemetry-sdk<1.39")
    return processes([python, job])


@cache
def _storm_classpath():
    parts = (f"org.apache.storm:storm-{it}:{_version(STORM)}" for it in ("server", "client", "kafka-client"))
    jars = classpath(*parts, "org.apache.kafka:kafka-clients:4.4.0", "org.postgresql:postgresql:42.7.15")
    sources, classes = JOBS / "storm", CACHE / "peers" / "storm"
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", classes, *sources.glob("*.java")], check=True)
    return f"{classes}:{sources}:{jars}"


def storm(job):
    """With the heap that Storm gives a worker by default, and the collector with the best throughput."""
    jvm = ["java", "-Xmx768m", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={os.environ['FOLDER']}"]
    return processes([*jvm, f"-Dstorm.home={os.environ['FOLDER']}", "-cp", _storm_classpath(), job])
