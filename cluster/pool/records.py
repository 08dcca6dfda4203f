"""The coordinator's part of the store: each topology's record, and the projects that they run."""

from collections.abc import Collection, Sequence

import msgspec

from cluster.pool.job import FORMAT, Job, Positions
from topology.store import jobs, records
from topology.store.database import Database


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self) -> dict[str, Job]:
        with self._database.transaction(writes=False) as sql:
            bodies = records.bodies(sql, "job")
        for name, body in bodies.items():
            records.require_format(repr(name), body, FORMAT)
        return {name: msgspec.json.decode(body, type=Job) for name, body in bodies.items()}

    def save(self, job: Job, effects: Sequence[Positions]) -> None:
        """Also fences every earlier life of the job's workers."""
        actions = {
            Positions.SET_ASIDE: jobs.set_aside,
            Positions.RESTORE: jobs.restore,
            Positions.FORGET: jobs.reset_for_now if Positions.SET_ASIDE in effects else jobs.forget,
        }
        with self._database.transaction() as sql:
            jobs.set_lives(sql, job.name, [member.life for member in job.members])
            for effect in effects:
                actions[effect](sql, job.name)
            records.put(sql, "job", job.name, msgspec.json.encode(job))

    def check(self) -> None:
        """Raises if the store cannot be written, or if another pool has taken it over."""
        with self._database.transaction() as sql:
            records.delete(sql, "probe", "")

    def project(self, digest: str) -> bytes | None:
        with self._database.transaction(writes=False) as sql:
            return records.get(sql, "project", digest)

    def add_project(self, digest: str, archive: bytes, in_use: Collection[str]) -> None:
        """Deletes those that are not `in_use`."""
        with self._database.transaction() as sql:
            for unused in set(records.names(sql, "project")) - set(in_use):
                records.delete(sql, "project", unused)
            records.put(sql, "project", digest, archive)
