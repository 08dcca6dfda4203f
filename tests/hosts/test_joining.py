import sys

from cluster.client import Client
from cluster.wire.control import PROTOCOL
from tests.hosts.site import JOINED
from tests.support.pool import TOPOLOGY, cli
from tests.support.postgres import Postgres
from topology.store.schema import VERSION

ANOTHER_RELEASE = [
    sys.executable,
    "-c",
    f"import sys, cluster.wire.control as it; it.PROTOCOL += 1; del sys.argv[1:{len(TOPOLOGY) + 1}]; "
    "from topology.__main__ import main; main()",
]


def slots():
    return sum(host["slots"] for host in Client().get("hosts"))


def test_a_host_is_told_why_a_pool_refuses_it(site):
    site.start_pool(state=None)

    no_shared_state = site.add_machine()
    wrong_token = site.add_machine(env={"TOPOLOGY_TOKEN": "some-other-token-of-enough-length"})
    other_release = site.add_machine(prefix=ANOTHER_RELEASE)

    assert "topology pool --state postgresql://" in no_shared_state.refusal()
    assert "Check TOPOLOGY_TOKEN" in wrong_token.refusal()
    assert (
        f"protocol version {PROTOCOL}, and this installation version {PROTOCOL + 1}"
        in other_release.refusal()
    )
    assert Client().get("hosts") == []


def test_a_host_offers_slots_only_if_it_can_use_the_state_store(site, database):
    site.start_pool(
        database.url().replace(database.password, "${STATE_PASSWORD}"),
        env={"STATE_PASSWORD": database.password},
    )

    no_password = site.add_machine()
    wrong_password = site.add_machine(env={"STATE_PASSWORD": "not-the-password"})
    wrong_port = site.add_machine("--state", database.url().replace(f":{database.port}", ":1"))

    assert "STATE_PASSWORD" in no_password.refusal()
    assert "authentication failed" in wrong_password.refusal()
    wrong_port.await_output("offers no slots yet")
    assert database.password not in wrong_port.output
    assert slots() == 0

    site.add_machine("--state", database.url()).await_output(JOINED)
    assert slots() == 1

    database.execute(f"INSERT INTO topology_format VALUES ({VERSION + 1})")
    assert f"has format {VERSION + 1}" in site.add_machine("--state", database.url()).refusal()


def test_a_state_store_beyond_loopback_needs_tls(head):
    with Postgres(head.address, tls=False) as plain:
        done = cli("pool", "--workers", 0, "--port", 0, "--state", plain.url(), check=False)

    assert done.returncode and "Turn TLS on there" in done.stderr
