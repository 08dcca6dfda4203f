"""Real Apache Cassandra: one node on loopback. `python -m tests.support.cassandra` fetches its jars."""

import json
import sys
import uuid
from pathlib import Path

from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.policies import RoundRobinPolicy
from cassandra.query import tuple_factory

from tests.support.maven import MissingTool, classpath
from tests.support.servers import QUICK_JVM, Server, is_listening, write_java_certificates
from tests.support.waiting import free_port

ARTIFACT = "org.apache.cassandra:cassandra-all:5.0.9"
SUPERUSER = "cassandra"
"""Its password too."""

_INTERNALS = {
    "java.base": "java.io java.lang java.lang.module java.lang.ref java.lang.reflect java.math java.net "
    "java.nio java.util java.util.concurrent java.util.concurrent.atomic jdk.internal.loader "
    "jdk.internal.math jdk.internal.misc jdk.internal.module jdk.internal.ref jdk.internal.reflect "
    "jdk.internal.util sun.nio.ch",
    "java.management.rmi": "com.sun.jmx.remote.internal.rmi",
    "java.rmi": "sun.rmi.registry sun.rmi.server",
    "jdk.management": "com.sun.management.internal",
}
_PROPERTIES = {
    "cassandra-foreground": "yes",
    "cassandra.skip_wait_for_gossip_to_settle": 0,
    "cassandra.ring_delay_ms": 0,
    "cassandra.superuser_setup_delay_ms": 0,
}
QUICK_START = (*QUICK_JVM, "-XX:+UseSerialGC", "-Xms512m", "-Xmx512m")
_LOGGING = """<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%r %level %logger{0} %msg%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="out"/></root>
</configuration>"""


def _java_17():
    """Cassandra 5.0 installs a security manager, which later versions of Java refuse."""
    for java in sorted(Path("/usr/lib/jvm").glob("*17*/bin/java")):
        return java
    raise MissingTool("Cassandra 5.0 needs Java 17: `apt-get install openjdk-17-jre-headless`.")


class CassandraNode(Server):
    """`with CassandraNode() as cassandra:` gives a running node, and removes it and its data afterwards.

    A `secure` one wants a login, and offers TLS for the name localhost, signed by `ca_file`.
    With another node as its `seed`, it joins that one's cluster.
    """

    def __init__(self, *, secure=False, seed=None, jvm_options=QUICK_START, settings=()):
        self._java, self._jars = _java_17(), classpath(ARTIFACT)
        self._jvm_options = jvm_options
        super().__init__("cassandra")
        self.session = None
        self.port, self.storage_port = free_port(), free_port()
        self.url = f"cassandra://127.0.0.1:{self.port}"
        self.ca_file = str(self.home / "ca.pem")
        chosen = self._settings(seed or self) | (self._security() if secure else {}) | dict(settings)
        (self.home / "cassandra.yaml").write_text(json.dumps(chosen))
        (self.home / "logback.xml").write_text(_LOGGING)

    def execute(self, cql, parameters=None):
        return list(self.session.execute(cql, parameters))

    def new_keyspace(self, create=True):
        name = f"test_{uuid.uuid4().hex[:12]}"
        if create:
            replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
            self.execute(f"CREATE KEYSPACE {name} WITH replication = {replication}")
        return name

    def _settings(self, seed):
        seeds = [{"seeds": f"127.0.0.1:{seed.storage_port}"}]
        return {
            "listen_address": "127.0.0.1",
            "rpc_address": "127.0.0.1",
            "storage_port": self.storage_port,
            "native_transport_port": self.port,
            "seed_provider": [
                {"class_name": "org.apache.cassandra.locator.SimpleSeedProvider", "parameters": seeds}
            ],
            "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
            "endpoint_snitch": "SimpleSnitch",
            "num_tokens": 1,
            "auto_bootstrap": False,
            # By default a write is confirmed up to 10 s before it is synced, and one node has no other copy.
            "commitlog_sync": "batch",
            "auto_snapshot": False,
            "write_request_timeout": "20s",
            "crypto_provider": [{"class_name": "org.apache.cassandra.security.JREProvider"}],
        }

    def _security(self):
        write_java_certificates(self.home, "localhost")
        return {
            "authenticator": "PasswordAuthenticator",
            "authorizer": "CassandraAuthorizer",
            "client_encryption_options": {
                "enabled": True,
                "optional": True,
                "keystore": str(self.home / "server.pem"),
                "ssl_context_factory": {
                    "class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory"
                },
            },
        }

    def _launch(self):
        properties = _PROPERTIES | {
            "cassandra.config": (self.home / "cassandra.yaml").as_uri(),
            "cassandra.storagedir": self.home,
            "cassandra.triggers_dir": self.home,
            "logback.configurationFile": self.home / "logback.xml",
            "java.io.tmpdir": self.home,
        }
        (jamm,) = Path(self._jars).parent.glob("jamm-*.jar")
        opened = [f"{module}/{package}" for module, each in _INTERNALS.items() for package in each.split()]
        return self._spawn(
            self._java,
            *self._jvm_options,
            f"-javaagent:{jamm}",
            *(f"--add-opens={package}=ALL-UNNAMED" for package in opened),
            *(f"-D{name}={value}" for name, value in properties.items()),
            *("-cp", self._jars, "org.apache.cassandra.service.CassandraDaemon"),
            cwd=self.home,
        )

    def _end(self):
        if self.session:
            self.session.cluster.shutdown()
        super()._end()

    def _answers(self):
        self.session = is_listening(self.port) and self._connect()
        return self.session

    def _connect(self):
        profile = ExecutionProfile(RoundRobinPolicy(), request_timeout=60, row_factory=tuple_factory)
        cluster = Cluster(
            ["127.0.0.1"],
            self.port,
            protocol_version=4,
            auth_provider=PlainTextAuthProvider(SUPERUSER, SUPERUSER)
            if Path(self.ca_file).exists()
            else None,
            execution_profiles={EXEC_PROFILE_DEFAULT: profile},
            schema_metadata_enabled=False,
            monitor_reporting_enabled=False,
        )
        try:
            return cluster.connect()
        except NoHostAvailable:
            return None


if __name__ == "__main__":
    try:
        print(classpath(ARTIFACT))
    except MissingTool as missing:
        sys.exit(str(missing))
