"""Stores each change to streams and rules, and returns once the pool has applied it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bolts.rules.streams import StreamDefinition, parse_stream
from cluster.pool.refusals import Conflict, NotFound
from cluster.services.rules import passwords
from cluster.services.rules.catalog import FORMAT, StoredRule, StoredStream, new_token, require_fit
from cluster.services.rules.changes import Catalog, checked_change, streams_to_drain
from cluster.services.rules.graph import SOURCE, bury_unsent, plan_for, topology_name
from cluster.services.rules.reading import Ruleset
from cluster.services.rules.sources import source_of
from cluster.services.runner import Runner
from topology.api.errors import BadSetting, GraphError, TopologyError, Unavailable, suggest
from topology.api.secrets import redact
from topology.store.scope import Scope

log = logging.getLogger("topology.pool")


class RuleService:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._stored_streams = runner.definitions("stream", StoredStream, FORMAT)
        self.rules = runner.definitions("rule", StoredRule, FORMAT)
        self.conf_keys = runner.definitions("conf key", dict[str, Any], FORMAT)
        self.streams = {name: parse_stream(it.sql) for name, it in self._stored_streams.items()}
        self.faults: dict[str, str] = {}
        """By stream: why this pool could not start it, such as a variable that it lacks."""
        self._lock = threading.Lock()
        for name in self.streams:
            self._deploy(name)

    def stream(self, name: str) -> StreamDefinition:
        if not (stream := self.streams.get(name)):
            raise NotFound(f"Stream {name} is not found. {suggest(name, self.streams)}")
        return stream

    def rule(self, id: str) -> StoredRule:
        if not (rule := self.rules.get(id)):
            raise NotFound(f"Rule {id} is not found. {suggest(id, self.rules)}"[:1000])
        return rule

    def check(self, ruleset: Ruleset, *, replace: bool) -> Catalog:
        change = checked_change(ruleset, self._catalog(), replace)
        for name in {*change.streams, *(rule.stream for rule in change.rules.values())}:
            self.runner.require_free(topology_name(name))
        return change

    def put(self, ruleset: Ruleset, *, replace: bool) -> Catalog:
        with self._changing() as touched:
            change = self.check(ruleset, replace=replace)
            for name in streams_to_drain(change, self._catalog()):
                touched.add(name)
                self._drain(name)
            for key, section in change.conf_keys.items():
                self.conf_keys.put(key, section)
            for name, stream in change.streams.items():
                self._stored_streams.put(name, StoredStream(stream.sql, self._token(name)))
                self.streams = self.streams | {name: stream}
            touched.update(self.streams if change.conf_keys else change.streams)
            for rule in change.rules.values():
                self._store(rule, touched)
        return change

    def start(self, id: str, *, afresh: bool = False) -> None:
        with self._changing() as touched:
            rule = self.rule(id)
            require_fit(rule.spec, rule.stream, self.streams)
            self._store(rule if rule.is_started and not afresh else rule.started(), touched)

    def stop(self, id: str) -> None:
        with self._changing() as touched:
            self._store(self.rule(id).stopped(), touched)

    def delete_rule(self, id: str) -> None:
        with self._changing() as touched:
            touched.add(self.rule(id).stream)
            self.rules.delete(id)

    def drop_stream(self, name: str, *, force: bool) -> None:
        """With `force`, its rules stay, stopped."""
        with self._lock:
            stream, token, users = self.stream(name), self._token(name), self._rules_on(name)
            if users and not force:
                ids = ", ".join(rule.spec.id for rule in users[:10])
                raise BadSetting(f"Stream {name} is used by {ids}. Delete its rules, or add ?force=true.")
            for rule in users:
                self._store(rule.stopped(), set())
            topology, directory = topology_name(name), self.runner.launch_directory(topology_name(name))
            has_run = self.runner.has(topology)
            self.runner.remove(topology, journals=[SOURCE])
            bury_unsent(Scope(self.runner.database, topology))
            self._stored_streams.delete(name)
            self.faults.pop(name, None)
            self.streams = {other: it for other, it in self.streams.items() if other != name}
        try:
            if has_run:
                source_of(stream, token, self.conf_keys.snapshot()).read().leave(token, directory)
        except TopologyError as error:
            log.warning("%s: its broker may go on keeping messages for it: %s", topology, error)

    @contextmanager
    def _changing(self) -> Iterator[set[str]]:
        """The block names the streams that it touches. Other changes need not wait for their workers."""
        touched: set[str] = set()
        with self._lock:
            try:
                yield touched
            finally:
                deployed = [name for name in sorted(touched & self.streams.keys()) if self._deploy(name)]
        self.runner.await_applied(*map(topology_name, deployed))

    def _drain(self, name: str) -> None:
        if not self.runner.pause(topology := topology_name(name)):
            raise Unavailable(
                f"Stream {name} has yet to finish what it has read, as it must before a rule gains or loses "
                f"its window or analytic function. See `topology status {topology}`, and try again."
            )

    def _deploy(self, name: str) -> bool:
        """A stream has no worker until a rule on it is started."""
        rules, stream = self._rules_on(name), self.streams[name]
        if not self.runner.has(topology_name(name)) and not any(rule.is_started for rule in rules):
            return False
        try:
            source = source_of(stream, self._token(name), self.conf_keys.snapshot())
            plan = plan_for(name, stream.sql, source, rules, self.runner.has_shared_store)
            if not plan.active:  # Or what has been read would meet no rule, and the broker would forget it.
                self.runner.pause(topology_name(name))
            self.runner.apply(plan)
        except (BadSetting, GraphError, Conflict) as error:
            self.faults[name] = passwords.hide(redact(str(error)))
            log.error("%s: %s", topology_name(name), self.faults[name])
            self.runner.stop(topology_name(name))  # Or it would go on with rules that have since changed.
            return False
        self.faults.pop(name, None)
        return True

    def _store(self, rule: StoredRule, touched: set[str]) -> None:
        old = self.rules.get(rule.spec.id)
        if rule != old:
            self.rules.put(rule.spec.id, rule)
        touched.update({rule.stream, (old or rule).stream})

    def _catalog(self) -> Catalog:
        return Catalog(self.conf_keys.snapshot(), self.streams, self.rules.snapshot())

    def _rules_on(self, stream: str) -> list[StoredRule]:
        return [rule for rule in self.rules.snapshot().values() if rule.stream == stream]

    def _token(self, stream: str) -> str:
        return self._stored_streams[stream].token if stream in self._stored_streams else new_token()
