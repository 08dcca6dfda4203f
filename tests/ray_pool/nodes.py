"""Real Ray nodes. Each has a network namespace with no route out, since Ray probes its surroundings."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.pool import processes_of
from tests.support.servers import Server

SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_TOKEN": "ray-t0ken-of-the-test-cluster"}
_TUNING = {
    # A dead node is missed sooner, and a busy machine gets longer for all else.
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 3,
    "worker_register_timeout_seconds": 300,
    "enable_worker_prestart": False,
}


class Node(Server):
    def __init__(self, machine, cpus, head=None):
        super().__init__("ray")
        self.machine, self.address = machine, f"{machine.address}:6379"
        self._options = [f"--num-cpus={cpus}", f"--node-ip-address={machine.address}", "--num-gpus=0"]
        if head:
            self._options += [f"--address={head.address}"]
        else:
            self._options += [
                "--head",
                "--include-dashboard=false",
                "--no-monitor",
                f"--temp-dir={self.home}",
            ]
            self._options += [f"--system-config={json.dumps(_TUNING)}"]

    def start(self):
        """Ray gives a node's agent a fixed 15 s to import itself, which a very busy machine can miss."""
        for _ in range(2):
            with suppress(AssertionError):
                return super().start()
            self.stop()
        return super().start()

    def processes(self, word=""):
        """Those of Ray, and the workers that its actors started."""
        with_word = []
        for process in processes_of(self.home):
            with suppress(psutil.NoSuchProcess):
                if word in " ".join(process.cmdline()):
                    with_word.append(process)
        return with_word

    def _launch(self):
        ray = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"]
        environment = SETTINGS | {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TOPOLOGY_HOME": str(self.home),
            "RAY_raylet_start_wait_time_s": "45",
            "PYTHONUNBUFFERED": "1",
            "SPT_NOENV": "1",  # Or a process's title would overwrite the environment by which we find it.
        }
        command = [*ray, *self._options, f"--object-store-memory={80 << 20}"]
        with self.machine.entered():
            # Linux shares the CPU out by session, so the tests' own load cannot starve the node.
            return self._spawn(*command, env=environment, start_new_session=True)

    def _answers(self):
        return "Ray runtime started" in self.log

    def _end(self):
        """As a power cut would."""
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
