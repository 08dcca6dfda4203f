"""Tells the owners of trees which of their tuples have failed."""

from collections.abc import Sequence

import numpy as np

from topology.engine.failures import Failed, cause_of, letter_for
from topology.engine.host import Host
from topology.engine.ledger import owners_of
from topology.engine.messages import Cause, Failures
from topology.engine.record import TaskRecord
from topology.engine.table import groups_of, ints, select_items


def report_failures(
    host: Host, record: TaskRecord, failures: Sequence[Failed], component: str, task_index: int
) -> None:
    letters = [letter_for(each.tup, each.error, component, task_index) for each in failures]
    for letter in letters:
        record.failed(letter)
    causes = ints([cause_of(each.error) for each in failures])
    record.counters.timed_out += (timeouts := int((causes == Cause.TIMEOUT).sum()))
    record.counters.failed += len(failures) - timeouts
    roots, edges = ints([it.root for it in failures]), np.array([it.edge for it in failures], np.uint64)
    for cause, where in groups_of(causes):
        send_failures(host, Failures(Cause(cause), roots[where], edges[where], select_items(letters, where)))


def send_failures(host: Host, failures: Failures) -> None:
    for owner, where in owners_of(failures.roots):
        letters = select_items(failures.letters, where) if failures.letters else []
        host.send(owner, Failures(failures.cause, failures.roots[where], failures.edges[where], letters))
