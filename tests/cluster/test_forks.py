"""Processes that are forked from a template."""

import os
import signal
from contextlib import closing

import psutil
import pytest

from cluster.wire.forks import Template

# A fork writes how many descriptors it has, and exits with the byte that it then reads.
PROGRAM = """
import os
from cluster.wire.forks import await_fork
orders, answers = await_fork()
os.write(answers, b"%d" % len(os.listdir("/proc/self/fd")))
os._exit(ord(os.read(orders, 1)))
"""


@pytest.fixture
def start():
    """Gives a fork that has begun, its count of descriptors, and where to write its exit code."""
    opened = []

    def start():
        (orders, ordering), (answered, answers) = os.pipe(), os.pipe()
        opened.extend([ordering, answered])
        fork = template.fork(orders, answers)
        os.close(orders)
        os.close(answers)
        return fork, int(os.read(answered, 9)), ordering

    with closing(Template(["-c", PROGRAM], os.environ)) as template:
        yield start
    for descriptor in opened:
        os.close(descriptor)


def test_each_fork_ends_by_itself_and_holds_nothing_of_the_others(start):
    (first, first_count, ordering), (second, second_count, _) = start(), start()
    assert first_count == second_count == 6  # The standard three, its own two, and the listing's.
    assert os.getsid(second.pid) == second.pid

    second.send_signal(signal.SIGTERM)
    os.write(ordering, bytes([7]))

    assert (first.wait(), second.wait()) == (7, -signal.SIGTERM)


def test_a_paused_template_is_woken(start):
    fork, _, ordering = start()
    psutil.Process(fork.pid).parent().suspend()
    os.write(ordering, bytes([0]))
    assert fork.wait() == 0


def test_a_template_that_is_told_to_stop_lets_its_forks_finish(start):
    fork, _, ordering = start()
    (template := psutil.Process(fork.pid).parent()).terminate()
    later, _, _ = start()
    assert psutil.Process(later.pid).ppid() == template.pid

    later.send_signal(signal.SIGTERM)
    os.write(ordering, bytes([7]))

    assert (fork.wait(), later.wait()) == (7, -signal.SIGTERM)


def test_a_template_that_cannot_import_is_an_error():
    with closing(Template(["-c", "1 / 0"], os.environ)) as template, pytest.raises(OSError):
        template.fork()
