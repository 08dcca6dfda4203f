"""`topology tables` in a process of its own, called over HTTP as a user would."""

import json

import httpx

from tests.support.pool import Background, Pool
from tests.support.waiting import wait_until


def spec(table, keyspace="site", **more):
    """A table with a row for each message."""
    columns = [
        {"name": "id", "type": "text", "source": "MessageId", "key": "Partition"},
        {"name": "content", "type": "text", "source": "Content"},
    ]
    return {"keyspace": keyspace, "table": table, "columns": columns} | more


def hub_variables(hub):
    return {
        "IOTHUB_EVENTHUB_ENDPOINT": f"{hub.endpoint};UseDevelopmentEmulator=true",
        "IOTHUB_EVENTHUB_NAME": hub.name,
        "IOTHUB_ACCESS_POLICY": hub.policy,
        "IOTHUB_ACCESS_KEY": hub.key,
    }


class Service:
    def __init__(self, home, file, env=None):
        self.pool = Pool(home)
        self._file = file
        self._env = env

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.pool.destroy()

    @property
    def output(self):
        return self._verb.output

    def start(self, *arguments):
        home = self.pool.home
        self._verb = Background(
            home.with_name("tables.out"), "tables", self._file, "--port", 0, *arguments, env=self._env
        )
        self.pool.process = self._verb.process
        self._verb.await_output("is ready")
        self.url = (home / "pool" / "address").read_text()
        self._headers = {"Authorization": f"Bearer {(home / 'token').read_text().strip()}"}

    def stop(self):
        self._verb.process.terminate()
        assert self._verb.process.wait(120) == 0, self.output

    def call(self, method, path, **options):
        return httpx.request(
            method, self.url + path, headers=self._headers, timeout=120, trust_env=False, **options
        )

    def change(self, method, path, **options):
        """Asks again after a 202, which a slow machine may give, until the change is in force."""

        def call():
            reply = self.call(method, path, **options)
            assert reply.is_success, reply.text
            return reply.status_code == 200 and reply

        return wait_until(call, self.health, patience=120)

    def tables(self):
        return [each["table"] for each in self.call("GET", "/api/tables").json()]

    def health(self):
        return self.call("GET", "/status").json()["streaming"]

    def await_health(self, **wanted):
        def check():
            health = self.health()
            return health.items() >= wanted.items() and health

        return wait_until(check, lambda: f"{wanted} in {json.dumps(self.health())}", patience=120)
