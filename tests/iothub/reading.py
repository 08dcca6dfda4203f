from contextlib import contextmanager

from local_cluster import LocalCluster
from spouts.iothub.events import Row
from tests.spouts.contract import reading
from tests.support.waiting import wait_until


@contextmanager
def running(spout, parallelism=1, step=None, **config):
    """The job, and the list that its rows go to."""
    rows = []

    def keep(tup):
        if step:
            step(tup)
        rows.append(Row(*tup))

    with LocalCluster() as cluster:
        yield cluster.submit(reading(spout, keep, parallelism, **config)), rows


def first_rows(spout, count):
    with running(spout) as (job, rows):
        wait_until(lambda: len(rows) >= count, lambda: f"more than {rows}")
        job.kill()
    return rows


def source_of(job):
    return job.status().components["source"]


def values(rows):
    return [row.value for row in rows]
