"""The first process of a worker's container. When it ends, the kernel ends all the others there."""

import json
import os
import signal
import socket
import sys
import threading


def main() -> None:
    line = socket.socket(socket.AF_UNIX)
    line.connect(sys.argv[1])
    _, (pipe, output), _, _ = socket.recv_fds(line, 1, 2)
    environment = os.environ | json.loads(line.makefile("rb").readline())
    worker = os.posix_spawn(
        sys.executable,
        [sys.executable, "-P", "-m", "cluster.worker", str(pipe)],
        environment,
        file_actions=[(os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)],
    )
    signal.signal(signal.SIGTERM, lambda *_: os.kill(worker, signal.SIGTERM))
    threading.Thread(target=_end_with_the_host, args=[line], daemon=True).start()
    while (ended := os.wait())[0] != worker:  # The container's orphans come here.
        pass
    line.sendall(b"%d" % os.waitstatus_to_exitcode(ended[1]))


def _end_with_the_host(line: socket.socket) -> None:
    try:
        line.recv(1)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
