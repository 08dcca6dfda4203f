"""Hosts as network namespaces on one bridge, which has a namespace too. None has a route to the outside.

The namespaces have no names, so the kernel removes them with the last process that uses them.
"""

import ctypes
import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import pytest

_CLONE_NEWNET = 0x40000000
_EVERY_PROTOCOL = 3
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextmanager
def _away(*move):
    origin = _current()
    _call(*move, _CLONE_NEWNET)
    try:
        yield
    finally:
        _call("setns", origin, _CLONE_NEWNET)
        os.close(origin)


class Namespace:
    def __init__(self, address=None):
        self.address = address
        with _away("unshare"):
            self.descriptor = _current()
        self.run("ip link set lo up")

    def entered(self):
        """This thread is inside, and so are the threads and processes that it starts."""
        return _away("setns", self.descriptor)

    def run(self, *commands):
        with self.entered():
            for command in commands:
                subprocess.run(command.split(), check=True, env={"PATH": _PATH})


class Network:
    def __init__(self):
        if not (shutil.which("ip", path=_PATH) and shutil.which("nft", path=_PATH)):
            pytest.skip("Test hosts need ip and nft. Get them with: sudo apt-get install iproute2 nftables")
        try:
            self._switch = Namespace()
        except PermissionError:
            pytest.skip("Test hosts need network namespaces. Run as root, and in Docker with --privileged.")
        self._hosts = []
        self._switch.run("ip link add name switch up type bridge")

    def add_host(self):
        self._hosts.append(host := Namespace(f"192.0.2.{len(self._hosts) + 1}"))
        port, inside = f"port{len(self._hosts)}", f"/proc/{os.getpid()}/fd/{host.descriptor}"
        self._switch.run(f"ip link add name {port} up master switch type veth peer name eth0 netns {inside}")
        host.run(f"ip address add {host.address}/24 dev eth0", "ip link set eth0 up")
        return host

    @contextmanager
    def cut(self, host, *others):
        """Silently drops what passes between `host` and the `others`, or else all other hosts."""
        others = ",".join(it.address for it in others or self._hosts if it is not host)
        self._switch.run(
            "nft add table bridge cut",
            "nft add chain bridge cut passing { type filter hook forward priority 0 ; }",
            f"nft add rule bridge cut passing ip saddr {host.address} ip daddr {{ {others} }} drop",
            f"nft add rule bridge cut passing ip daddr {host.address} ip saddr {{ {others} }} drop",
        )
        try:
            yield
        finally:
            self._switch.run("nft delete table bridge cut")

    @contextmanager
    def recording(self):
        """Gives a list, which fills with the packets that cross the bridge."""
        packets, done = [], threading.Event()

        def record():
            while not done.is_set():
                with suppress(TimeoutError):
                    packets.append(tap.recv(1 << 17))

        with self._switch.entered():
            tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_EVERY_PROTOCOL))
        with tap:
            tap.settimeout(0.05)
            (thread := threading.Thread(target=record)).start()
            try:
                yield packets
            finally:
                done.set()
                thread.join()

    def close(self):
        for namespace in (self._switch, *self._hosts):
            os.close(namespace.descriptor)


@pytest.fixture
def network():
    with closing(Network()) as network:
        yield network
