"""Started by a host, with the descriptor of its pipe as the one argument."""

import ctypes
import os
import signal
import sys
from contextlib import suppress

from cluster.wire.control import Launch, WorkerNews
from cluster.wire.pipe import Pipe
from cluster.worker.output import redact_output
from cluster.worker.process import WorkerProcess
from topology.api.errors import BadSetting, GraphError
from topology.api.reports import Fault
from topology.engine.failures import reason_for, traceback_of

_PR_SET_PDEATHSIG = 1


def main() -> int:
    # A worker that is paused or busy would not notice that its host has died, and nobody would end it.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.set_inheritable(descriptor := int(sys.argv.pop()), False)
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


if __name__ == "__main__":
    code = main()
    sys.stdout.flush()
    # A thread that user code left behind must not keep the slot.
    os._exit(code)
