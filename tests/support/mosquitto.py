"""A real Mosquitto, from the system's binaries, and plain paho clients to put beside ours."""

import getpass
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.servers import Server
from tests.support.waiting import free_port


def _program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")
    if not found:
        pytest.skip("Mosquitto is missing. Get it with: sudo apt-get install mosquitto")
    return found


class Mosquitto(Server):
    """`with Mosquitto(*lines):` has the default settings, but for these lines of mosquitto.conf.

    They follow the first listener, at `port`. With `passwords`, nobody else may connect.
    """

    def __init__(self, *lines, passwords=None):
        self.port = free_port()
        self._program = _program("mosquitto")
        self._login = next(iter((passwords or {}).items()), None)
        super().__init__("mosquitto")
        home = self.home
        access = f"password_file {home / 'passwords'}" if passwords else "allow_anonymous true"
        if passwords:
            (home / "passwords").write_text("".join(f"{user}:{it}\n" for user, it in passwords.items()))
            subprocess.run([_program("mosquitto_passwd"), "-U", home / "passwords"], check=True)
        own = [f"user {getpass.getuser()}", f"persistence_location {home}/", access]
        (home / "conf").write_text("\n".join([*own, f"listener {self.port} 127.0.0.1", *lines, ""]))

    def url(self, version="5"):
        return f"mqtt://127.0.0.1:{self.port}" + "?version=3.1.1" * (version != "5")

    @contextmanager
    def client(self):
        """Connected, as the first of the users."""
        client, connected = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5), threading.Event()
        client.on_connect = lambda *_: connected.set()
        if self._login:
            client.username_pw_set(*self._login)
        client.connect("127.0.0.1", self.port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()
        try:
            assert connected.wait(30), self.log
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def publish(self, topic, payloads, qos=1, **how):
        """Returns when the broker has them all. `topic` may be a function of a message's place."""
        topic_at = topic if callable(topic) else lambda _: topic
        with self.client() as client:
            for receipt in [client.publish(topic_at(at), it, qos, **how) for at, it in enumerate(payloads)]:
                receipt.wait_for_publish(60)
                assert receipt.is_published(), self.log

    def flood(self, topic, payloads, rate=None):
        """At QoS 1 and `rate` a second, or as fast as the broker reads. Returns the rate that it reached.

        It writes ready-made packets of under 128 bytes, since paho is slower than what is being tested.
        """
        head = len(topic).to_bytes(2) + topic.encode()
        packets = [
            bytes([0x32, len(head) + 2 + len(it)]) + head + (at % 65535 + 1).to_bytes(2) + it
            for at, it in enumerate(payloads)
        ]
        with socket.create_connection(("127.0.0.1", self.port)) as link, link.makefile("rb") as answers:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
            assert answers.read(4) == b"\x20\x02\x00\x00"
            reader = threading.Thread(target=answers.read, args=[4 * len(packets)])
            reader.start()
            began = due = time.monotonic()
            for at in range(0, len(packets), 20):
                link.sendall(b"".join(packets[at : at + 20]))
                if rate:  # It makes up for little lost time, or a pause would end in a faster burst.
                    due = max(due + 20 / rate, time.monotonic() - 0.005)
                    time.sleep(max(due - time.monotonic(), 0))
            reader.join()
        return len(packets) / (time.monotonic() - began)

    @contextmanager
    def listening(self, filter):
        """Gives the list that paho's messages are added to."""
        messages, subscribed = [], threading.Event()
        with self.client() as client:
            client.on_message = lambda _client, _data, message: messages.append(message)
            client.on_subscribe = lambda *_: subscribed.set()
            client.subscribe(filter, 1)
            assert subscribed.wait(30), self.log
            yield messages

    def _launch(self):
        return self._spawn(self._program, "-c", self.home / "conf")

    def _end(self):
        """With persistence on, it saves its sessions first."""
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def mosquitto():
    """With default settings."""
    with Mosquitto() as broker:
        yield broker
