"""The sink for HTTP, on the tests' own server."""

import os

import httpx

from benchmarks.cases.case import Case, Step, batches, begin, each_n, running, serving
from bolts import HttpPost
from tests.publish.web_server import WebServer

SERVER = serving(WebServer, lambda server: server.url)


def post(rows, size):
    with httpx.Client() as client:
        begin()
        for batch in batches(rows, size):
            records = [{"key": key, "n": n} for key, n in batch]
            client.post(os.environ["SERVER"], json=records if size > 1 else records[0]).raise_for_status()
            yield from each_n(batch)


def forget(_):
    running.server.requests, running.server.accepted = [], []


def http_case(name, records, size):
    return Case(
        name,
        records,
        lambda: [Step(HttpPost(os.environ["SERVER"], array=size > 1))],
        lambda rows: post(rows, size),
        prepare=forget,
        server=SERVER,
        stored=lambda: each_n(running.server.received()),
    )


CASES = [http_case("HttpPost", 2000, 1), http_case("HttpPost, arrays", 100_000, 100)]
