"""A worker, given the descriptor of its pipe. With no argument, the template that a host forks them from."""

import ctypes
import os
import signal
import sys
from contextlib import suppress

import numpy as np

from cluster.wire.control import Launch, WorkerNews
from cluster.wire.forks import await_fork
from cluster.wire.pipe import Pipe
from cluster.worker.output import redact_output
from cluster.worker.process import WorkerProcess
from topology.api.errors import BadSetting, GraphError
from topology.api.reports import Fault
from topology.engine.failures import reason_for, traceback_of

_PR_SET_PDEATHSIG = 1


def main() -> int:
    descriptor = int(sys.argv.pop()) if sys.argv[1:] else _as_a_fork()
    # A worker that is paused or busy would not notice that its host has died, and nobody would end it.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.set_inheritable(descriptor, False)
    pipe = Pipe(descriptor)
    redact_output()
    try:
        return WorkerProcess(pipe.receive(Launch), pipe).run()
    except BaseException as error:
        fault = Fault(reason_for(error), traceback_of(error), isinstance(error, BadSetting | GraphError))
        print(fault.traceback, file=sys.stderr)
        with suppress(OSError):
            pipe.send(WorkerNews(fault=fault))
        return 1


def _as_a_fork() -> int:
    pipe, output = await_fork()
    np.random.seed()  # Unlike Python's own generator, it would give every fork the same numbers.
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    return pipe


if __name__ == "__main__":
    code = main()
    sys.stdout.flush()
    # A thread that user code left behind must not keep the slot.
    os._exit(code)
