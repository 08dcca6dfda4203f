"""A real pool with a Mosquitto and a web server, called over HTTP as an eKuiper user would."""

import json
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import httpx

from tests.publish.web_server import WebServer
from tests.support.mosquitto import Mosquitto
from tests.support.pool import Pool
from tests.support.waiting import wait_until


class Site:
    def __init__(self, pool, broker, web):
        self.pool, self.broker, self.web = pool, broker, web
        self.server = f"tcp://127.0.0.1:{broker.port}"
        self._http = httpx.Client(trust_env=False, timeout=120)

    def call(self, method, path, body=None):
        """With the content type that curl gives by default."""
        headers = {
            "Authorization": f"Bearer {(self.pool.home / 'token').read_text().strip()}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        content = body if isinstance(body, str | bytes | None) else json.dumps(body)
        url = (self.pool.home / "pool" / "address").read_text() + path
        return self._http.request(method, url, content=content, headers=headers)

    def ok(self, method, path, body=None):
        answer = self.call(method, path, body)
        assert answer.is_success, answer.text
        return answer

    def stream(self, columns="", **options):
        """Returns its name, which is its topic too unless the options say otherwise."""
        name = f"s{uuid4().hex[:8]}"
        written = ", ".join(f"{key}={json.dumps(it)}" for key, it in ({"DATASOURCE": name} | options).items())
        self.ok("POST", "/streams", {"sql": f"CREATE STREAM {name} ({columns}) WITH ({written})"})
        return name

    def rule(self, sql, *actions, **more):
        id = f"r{uuid4().hex[:8]}"
        self.ok("POST", "/rules", {"id": id, "sql": sql, "actions": actions, **more})
        return id

    def rest(self, path, **properties):
        """It is patient, since a request that timed out on a busy machine would be sent twice."""
        usual = {"url": self.web.url + path, "method": "post", "sendSingle": True, "timeout": "2m"}
        return {"rest": usual | properties}

    def mqtt(self, topic, **properties):
        return {"mqtt": {"server": self.server, "topic": topic, "sendSingle": True, **properties}}

    def send(self, topic, *records):
        self.broker.publish(topic, map(json.dumps, records))

    def posted(self, path):
        return [it for request in self.web.accepted if request.path == path for it in request.records]

    def await_posted(self, path, count):
        wait_until(lambda: len(self.posted(path)) >= count, lambda: (self.posted(path)[-9:], self.describe()))
        return self.posted(path)

    def status(self, id):
        return self.ok("GET", f"/rules/{id}/status").json()

    def await_status(self, id, condition):
        return wait_until(lambda: condition(status := self.status(id)) and status, lambda: self.status(id))

    def topology(self, stream):
        return self.ok("GET", f"/api/topologies/stream-{stream}").json()

    def letters(self, stream):
        return self.ok("GET", f"/api/topologies/stream-{stream}/dead-letters").json()

    def logs(self, stream):
        return self.ok("GET", f"/api/topologies/stream-{stream}/logs").text

    def describe(self):
        return json.dumps(self.ok("GET", "/api/topologies").json(), indent=1) + self.pool.output

    def clear(self):
        for rule in self.ok("GET", "/rules").json():
            self.ok("DELETE", f"/rules/{rule['id']}")
        for stream in self.ok("GET", "/streams").json():
            self.ok("DELETE", f"/streams/{stream}")


@contextmanager
def new_site(home, *arguments):
    with ExitStack() as stack:
        broker, web = (
            stack.enter_context(Mosquitto("max_queued_messages 0")),
            stack.enter_context(WebServer()),
        )
        env = {
            "MQTT_SOURCE__DEFAULT__SERVER": f"tcp://127.0.0.1:{broker.port}",
            "ALERT_URL": f"{web.url}/alerts",
        }
        pool = Pool(home, "--workers", 1, "--port", 0, *arguments, env=env)
        stack.callback(pool.destroy)
        yield Site(pool.start(), broker, web)
