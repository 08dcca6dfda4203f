"""One topology's excesses do not harm the host, or the other topologies on it."""

from tests.support.pool import cli, write_project

NOISY = """
    from topology import Spout, TopologyBuilder

    class Noisy(Spout):
        outputs = ["nothing"]

        def open(self, context):
            context.gauges.update(ratio=float("nan"), limit=float("inf"))
            for _ in range(5000):
                print("\\0" * 16_000)

        def next_tuple(self):
            pass

    builder = TopologyBuilder("noisy")
    builder.set_spout("noise", Noisy())
"""


def test_a_flood_of_output_and_gauges_that_are_not_numbers(pool, new_flow, tmp_path):
    flow = new_flow(pool, workers=1).submit().feed()
    pids = flow.pids()

    cli("submit", write_project(tmp_path / "noisy", NOISY))

    assert pool.await_status("noisy", lambda it: it["state"] == "active")["workers"][0]["restarts"] == 0
    assert flow.pids() == pids
    flow.finish()


def test_an_error_whose_text_is_not_unicode_fails_only_its_tuple(pool, tmp_path):
    job = """
        from bolts import Filter
        from spouts import IterableSpout
        from topology import Config, TopologyBuilder

        def check(tup):
            raise ValueError(b"caf\\xe9".decode(errors="surrogateescape"))

        builder = TopologyBuilder("odd", Config(workers=2, max_attempts=1))
        builder.set_spout("names", IterableSpout([[1]], outputs=["n"]))
        builder.set_bolt("check", Filter(check)).shuffle_grouping("names")
    """
    done = cli("submit", write_project(tmp_path / "odd", job), "--wait", timeout=30, check=False)

    assert "has drained" in done.stdout
    assert [letter["reason"] for letter in pool.dead_letters("odd")] == [r"ValueError: caf\udce9"]


def test_a_worker_that_its_host_cannot_start_fails_its_topology_with_the_reason(pool, new_flow, tmp_path):
    (pool.home / "pool/projects/noisy").write_text("a file, where the topology's folder should go")

    done = cli("submit", write_project(tmp_path / "noisy", NOISY), check=False)

    assert done.returncode and "cannot start it" in done.stderr and "Not a directory" in done.stderr
    flow = new_flow(pool, workers=1).submit()
    flow.send(10)
    flow.finish()
