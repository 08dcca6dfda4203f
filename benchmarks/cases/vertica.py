"""The sink for Vertica, on its stand-in."""

import os

import vertica_python

from benchmarks.cases.case import Case, Step, batches, begin, each_n, place, running, serving
from bolts import SqlInsert
from tests.support.vertica import VerticaStandIn


def copy(rows):
    with vertica_python.connect(dsn=os.environ["SERVER"]) as connection:
        begin()
        for batch in batches(rows, 10_000):
            lines = "".join(f"{key}|{n}\n" for key, n in batch)
            connection.cursor().copy(f"COPY {place()} FROM STDIN NO COMMIT", lines)
            connection.commit()
            yield from each_n(batch)


CASES = [
    Case(
        "SqlInsert, the Vertica stand-in",
        300_000,
        lambda: [Step(SqlInsert(os.environ["SERVER"], place()))],
        copy,
        prepare=lambda _: running.server.create_table(f"public.{place()}", "key VARCHAR(20), n INT"),
        server=serving(VerticaStandIn, lambda server: server.url),
        stored=lambda: each_n(running.server.rows(f"public.{place()}")),
    )
]
