"""Runs a pool in the foreground, until it is told to stop."""

import logging
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

import filelock

from cluster.client import address_file
from cluster.pool.coordinator import Coordinator
from cluster.pool.fleet import Fleet
from cluster.pool.logbook import Logbook
from cluster.pool.operations import Operations
from cluster.pool.records import Records
from cluster.services.runner import Runner
from cluster.web.app import make_app
from cluster.web.dashboard.logins import Logins
from cluster.web.listeners import serving
from cluster.web.metrics.monitor import Monitor, observe_pool
from cluster.web.stopping import on_stop_request
from cluster.wire.keys import establish_token, token_file, write_privately
from topology.api.errors import BadSetting, Unavailable
from topology.connect.url import is_loopback
from topology.store.home import home, private_folder
from topology.store.opening import is_shared, open_database, sqlite_url
from topology.store.schema import migrate

log = logging.getLogger("topology.pool")


def serve(
    fleet: Fleet,
    host: str,
    port: int | None,
    state_url: str | None,
    on_listening: Callable[[], None],
) -> None:
    folder = private_folder("pool")
    if state_url and not is_shared(state_url):
        raise BadSetting("--state takes a URL of the form postgresql://USER:PASSWORD@HOST/DATABASE.")
    state_url = state_url or sqlite_url(folder / "state.db")
    stop_requests: list[float] = []
    on_stop_request(lambda: stop_requests.append(time.monotonic()))
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / "pool.lock").acquire(timeout=0))
        except filelock.Timeout:
            raise BadSetting(
                f"Another pool is running in {home()}. Set TOPOLOGY_HOME for a second."
            ) from None
        token = establish_token()
        database = open_database(state_url, as_coordinator=True)
        stack.callback(database.close)
        migrate(database)
        records = Records(database)
        coordinator = Coordinator(records, Logbook(private_folder("pool", "logs")), state_url, host)
        deciding = stack.enter_context(ThreadPoolExecutor(1, "coordinator")).submit(coordinator.run)
        stack.callback(coordinator.close)
        operations = Operations(coordinator, records, database)
        monitor, logins = stack.enter_context(Monitor(lambda: observe_pool(operations))), Logins(token)
        app = make_app(operations, Runner(operations, database), monitor, logins, is_shared(state_url))
        url = stack.enter_context(serving(app, host, port, token))
        stack.callback(coordinator.close)  # Again, to end the hosts' long polls before the server stops.
        write_privately(address_file(), url.encode())
        on_listening()
        fleet.start(url, token)
        is_announced = False
        while not stop_requests:
            if deciding.done():
                deciding.result()
            fleet.keep_running()
            if not is_announced and sum(it.slots for it in coordinator.hosts.values()) >= fleet.slots:
                is_announced = True
                _announce_dashboard(url, host, logins)
                log.info(
                    "The pool is ready at %s with %d slots. Its token is in %s",
                    url,
                    fleet.slots,
                    token_file(),
                )
            time.sleep(0.2 if is_announced else 0.02)
        log.info("Draining, unless Ctrl-C comes again. What ran here resumes when the pool starts again.")
        stopping = stack.enter_context(ThreadPoolExecutor(1)).submit(fleet.stop)
        while wait([stopping], 0.1).not_done:
            if len(stop_requests) > 1:
                with suppress(Unavailable):
                    operations.cut_drains_short()
        stopping.result()
        coordinator.settle()


def _announce_dashboard(url: str, host: str, logins: Logins) -> None:
    """Output that is not a terminal is a log, whose readers could use a link if they can reach the pool."""
    if sys.stdout.isatty() or is_loopback(host):
        log.info("Dashboard: %s%s", url, logins.new_link())
    else:
        log.info("For a link that logs in to the dashboard, run: topology dashboard")
