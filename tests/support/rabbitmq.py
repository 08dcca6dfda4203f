"""A real RabbitMQ, from the system's package. It and its port mapper listen on loopback alone."""

import json
import os
import subprocess
import uuid
import warnings
from contextlib import contextmanager
from pathlib import Path

import pika
import pytest
import trustme

from tests.support.servers import Server, is_listening
from tests.support.waiting import free_port, wait_until

# Debian's /usr/sbin/rabbitmq-server would switch to the system's user and folders.
SERVER = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")
PASSWORD = "s3cret-of-the-test-rabbit"
PERMISSIONS = {"etl": (".*", ".*", ".*"), "reader": ("^$", "^$", ".*"), "stranger": ("^$", "^$", "^$")}
"""What each user may configure, write and read."""
MAX_MESSAGE_BYTES = 4 << 20
SETTINGS = """
listeners.tcp.1 = 127.0.0.1:{port}
listeners.ssl.1 = 127.0.0.1:{tls_port}
ssl_options.certfile = {home}/server.pem
ssl_options.keyfile = {home}/server.pem
ssl_options.cacertfile = {home}/ca.pem
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
load_definitions = {home}/definitions.json
max_message_size = {max_message_bytes}
"""


class RabbitMq(Server):
    """`with RabbitMq() as rabbit:` gives a running broker, and removes it and its data afterwards."""

    def __init__(self):
        if not SERVER.exists():
            pytest.skip("RabbitMQ is missing. Get it with: sudo apt-get install rabbitmq-server")
        super().__init__("rabbitmq")
        home = self.home
        self.port, self.tls_port, self._node_port, self._mapper_port = (free_port() for _ in range(4))
        self._cookie = uuid.uuid4().hex
        self._environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "ERL_EPMD_PORT": str(self._mapper_port),
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} "
            "+sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(self._node_port),
            "RABBITMQ_CONFIG_FILE": str(home / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(home / "advanced.config"),
            "RABBITMQ_CONF_ENV_FILE": str(home / "none"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(home / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(home / "data"),
            "RABBITMQ_LOG_BASE": str(home),
            "RABBITMQ_LOGS": "-",
            "RUNNING_UNDER_SYSTEMD": "true",  # The script then becomes the broker, so one kill ends it.
        }
        self._write_files()

    def __enter__(self):
        self._mapper = self._run("epmd", "-address", "127.0.0.1", "-port", str(self._mapper_port))
        return super().__enter__()

    def __exit__(self, *_):
        self._mapper.kill()
        self._mapper.wait()
        super().__exit__()

    def url(self, user="etl", password=PASSWORD, port=None):
        return f"amqp://{user}:{password}@127.0.0.1:{port or self.port}"

    def tls_url(self, host="127.0.0.1"):
        """This port wants a client's certificate too."""
        files = f"cacertfile={self.home}/ca.pem&certfile={self.home}/client.pem"
        return f"amqps://etl:{PASSWORD}@{host}:{self.tls_port}?{files}"

    def evaluate(self, expression):
        """Runs Erlang in the broker, as `rabbitmqctl eval` does, but in milliseconds."""
        command = ["erl_call", "-address", f"127.0.0.1:{self._node_port}", "-c", self._cookie, "-e"]
        done = subprocess.run(command, input=f"{expression}.\n", capture_output=True, text=True, check=True)
        assert done.stdout.startswith("{ok, "), done.stdout + done.stderr
        return done.stdout.strip().removeprefix("{ok, ").removesuffix("}")

    def drop_connections(self):
        self.evaluate('rabbit_networking:close_all_connections("dropped by a test")')

    def connection_states(self):
        return self.evaluate("rabbit_networking:connection_info_all([state])")

    @contextmanager
    def memory_alarm(self):
        self.evaluate("vm_memory_monitor:set_vm_memory_high_watermark(0.0)")
        try:
            wait_until(lambda: "running" not in self.connection_states(), "the alarm to reach connections")
            yield
        finally:
            self.evaluate("vm_memory_monitor:set_vm_memory_high_watermark(0.4)")

    @contextmanager
    def consumer_timeout(self, milliseconds):
        """Holds for the channels that are opened meanwhile."""
        self.evaluate(f"application:set_env(rabbit, consumer_timeout, {milliseconds})")
        try:
            yield
        finally:
            self.evaluate("application:set_env(rabbit, consumer_timeout, 1800000)")

    @contextmanager
    def channel(self):
        """A channel of pika's own, which shares no code with the connectors."""
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            connection = pika.BlockingConnection(pika.URLParameters(self.url()))
        with connection:
            yield connection.channel()

    def create_queue(self, name=None, durable=True, **options):
        with self.channel() as channel:
            return channel.queue_declare(name or new_name(), durable=durable, **options).method.queue

    def publish(self, routing_key, bodies, exchange="", **properties):
        """Returns once all are stored."""
        properties = pika.BasicProperties(**{"delivery_mode": 2} | properties)
        with self.channel() as channel:
            channel.tx_select()
            for number, body in enumerate(bodies, 1):
                channel.basic_publish(exchange, routing_key, body, properties)
                if number % 5000 == 0:
                    channel.tx_commit()
            channel.tx_commit()

    def take_all(self, queue):
        """Empties the queue. Returns each message's method, properties and body."""
        with self.channel() as channel:
            return list(iter(lambda: channel.basic_get(queue, auto_ack=True), (None, None, None)))

    def describe(self, queue, item):
        """One of the columns of `rabbitmqctl list_queues`, as text."""
        found = f'{{ok, Q}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"{queue}">>))'
        return self.evaluate(f"{found}, [{{_, It}}] = rabbit_amqqueue:info(Q, [{item}]), It")

    def unacked(self, queue):
        return int(self.describe(queue, "messages_unacknowledged"))

    def await_empty(self, queue):
        """Until nothing is ready or unacked. A quorum queue's count is late, so this is for classic ones."""
        wait_until(lambda: self.describe(queue, "messages") == "0", f"{queue} to be empty")

    def _write_files(self):
        home, authority = self.home, trustme.CA()
        authority.cert_pem.write_to_path(home / "ca.pem")
        for name, subject in {"server.pem": "127.0.0.1", "client.pem": "etl"}.items():
            authority.issue_cert(subject).private_key_and_cert_chain_pem.write_to_path(home / name)
        definitions = {
            "vhosts": [{"name": "/"}],
            "users": [{"name": user, "password": PASSWORD, "tags": ""} for user in PERMISSIONS],
            "permissions": [
                {"user": user, "vhost": "/", "configure": configure, "write": write, "read": read}
                for user, (configure, write, read) in PERMISSIONS.items()
            ],
        }
        (home / "definitions.json").write_text(json.dumps(definitions))
        (home / "rabbitmq.conf").write_text(
            SETTINGS.format(**vars(self), max_message_bytes=MAX_MESSAGE_BYTES)
        )
        # How often a channel looks for deliveries that have timed out.
        (home / "advanced.config").write_text("[{rabbit, [{channel_tick_interval, 200}]}].")
        (home / "plugins").write_text("[].")
        (home / ".erlang.cookie").write_text(self._cookie)
        (home / ".erlang.cookie").chmod(0o400)

    def _run(self, *command):
        return self._spawn(*command, cwd=self.home, env=self._environment)

    def _launch(self):
        return self._run(SERVER)

    def _answers(self):
        return is_listening(self.tls_port) and self.evaluate("rabbit:is_running()") == "true"


def new_name():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def rabbit():
    """One broker for the whole run. A test makes its own queues, and leaves the broker running."""
    with RabbitMq() as broker:
        yield broker
