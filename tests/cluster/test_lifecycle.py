"""The coordinator's decisions, with made-up hosts and no I/O."""

from collections import Counter
from random import Random

import pytest
from msgspec import structs

from cluster.pool import lifecycle, placement
from cluster.pool.job import Job, Member, Phase, Positions
from cluster.pool.views import view_of
from cluster.wire.control import HostReport, Peer, Recipe, Sighting, Version
from topology.api.reports import Counters, Fault, TaskReport, WorkerReport

WRONG_SETTING = Fault("no such table", "", permanent=True)


def version(project="v1", workers=2, local_files=False):
    graph = {
        "config": {"workers": workers, "guarantee": "at_least_once"},
        "components": [{"name": "a", "parallelism": 8, "local_files": local_files}],
    }
    return Version(project=project, recipe=Recipe(file="job.py"), graph=graph, launch_directory="/")


def host(id, slots=2, is_beside_pool=False, leaving=False):
    return HostReport(
        id=id, name=id, slots=slots, is_beside_pool=is_beside_pool, leaving=leaving, sightings=[]
    )


class Scene:
    """One job, just submitted. Each method changes what the hosts see, and advances the job."""

    def __init__(self):
        hosts = {id: host(id) for id in "xy"}
        self.world = lifecycle.World(0.0, hosts, frozenset(), {}, Counter(), Random(1))
        self.job = Job(name="job", version=version())
        self.change(version())

    def wait(self, seconds=0):
        self.world.now += seconds
        lifecycle.advance(self.job, self.world)

    def change(self, new, reset=False):
        lifecycle.change(self.job, new, self.world.now, reset=reset)
        self.wait()

    def kill(self, wait=30):
        lifecycle.kill(self.job, self.world.now, wait)
        self.wait()

    def report(self, drained=False, exhausted=False, acked=0, started=True):
        for index, member in enumerate(self.job.members):
            task = TaskReport(
                task=index,
                component="a",
                is_spout=True,
                counters=Counters(acked=acked),
                pending=0,
                queued=0,
                gauges={},
            )
            report = WorkerReport(
                epoch=self.job.epoch,
                started=started,
                drained=drained,
                exhausted=exhausted,
                fault=None,
                tasks=[task],
            )
            peer = Peer(member.life, "", 1)
            self.world.sightings[member.life] = Sighting(life=member.life, peer=peer, report=report)
        self.wait()

    def exit(self, index, code, fault=None):
        life = self.job.members[index].life
        sighting = self.world.sightings.get(life, Sighting(life=life))
        self.world.sightings[life] = structs.replace(sighting, exit_code=code, fault=fault)
        self.wait()

    def stop_workers(self):
        assert self.job.phase is Phase.STOPPING
        self.world.sightings.clear()
        self.wait()

    def drain(self, exhausted=False):
        self.report(drained=True, exhausted=exhausted)
        self.stop_workers()

    @property
    def view(self):
        return view_of(self.job, self.world.hosts, self.world.sightings, None, self.world.now)


@pytest.fixture
def running():
    scene = Scene()
    scene.report()
    assert scene.job.phase is Phase.RUNNING
    return scene


def test_a_job_runs_only_once_every_task_has_started():
    scene = Scene()
    scene.report(started=False)
    scene.wait(3600)
    assert scene.job.phase is Phase.STARTING


def test_a_first_start_that_the_system_keeps_killing_is_given_up():
    scene = Scene()
    for _ in range(3):
        scene.exit(0, -9, Fault("its process was killed", "", permanent=False))
    assert (scene.view.state, scene.view.problems) == ("failed", ["its process was killed"])


def test_a_worker_that_never_gets_past_its_import_is_named():
    scene = Scene()
    assert scene.view.healthy
    scene.wait(30)
    assert scene.view.problems[0] == "slow start: worker 0 has not finished importing job.py"


@pytest.mark.parametrize(
    ("is_killed", "exhausted", "phase", "effects"),
    [
        (False, True, Phase.FINISHED, [Positions.FORGET]),
        (True, True, Phase.KILLED, [Positions.FORGET]),
        (True, False, Phase.KILLED, []),
    ],
)
def test_positions_are_forgotten_only_if_the_sources_ended(running, is_killed, exhausted, phase, effects):
    if is_killed:
        running.kill()
    running.drain(exhausted)
    assert (running.job.phase, running.world.effects) == (phase, effects)


def test_a_rebalance_at_the_sources_end_does_not_start_over(running):
    running.change(version(workers=3))
    running.drain(exhausted=True)
    assert len(running.job.members) == 3
    assert Positions.FORGET not in running.world.effects


def test_a_drain_ends_at_its_earliest_deadline(running):
    running.kill(wait=10)
    running.kill(wait=100)
    running.wait(9)
    assert running.job.phase is Phase.DRAINING
    running.wait(1)
    assert running.job.phase is Phase.STOPPING


def test_the_last_counters_include_a_worker_that_left_first(running):
    running.report(drained=True, exhausted=True, acked=5)
    del running.world.sightings[running.job.members[0].life]
    running.wait()
    running.stop_workers()
    assert running.view.components["a"].counters.acked == 10


def test_counters_go_on_across_a_workers_lives(running):
    running.report(acked=5)
    running.exit(0, -9)
    running.report(acked=7)
    assert running.view.components["a"].counters.acked == 5 + 7 + 7


@pytest.mark.parametrize("how", ["wrong setting", "crashes", "too slow"])
def test_a_version_that_does_not_start_is_undone_with_its_reset(running, how):
    running.change(version("v2"), reset=True)
    running.drain()
    assert running.job.version.project == "v2"
    running.report(started=False)
    if how == "wrong setting":
        running.exit(0, 1, WRONG_SETTING)
    elif how == "crashes":
        for _ in range(3):
            running.exit(0, 1)
    else:
        running.wait(lifecycle.START_SECONDS)
    running.stop_workers()
    running.report()
    assert (running.job.phase, running.job.version.project) == (Phase.RUNNING, "v1")
    assert running.job.fault
    assert not running.job.is_changing
    assert running.world.effects == [Positions.SET_ASIDE, Positions.FORGET, Positions.RESTORE]


def test_killing_a_version_that_has_not_started_undoes_its_reset(running):
    running.change(version("v2"), reset=True)
    running.drain()
    running.kill()
    assert running.job.phase is Phase.KILLED
    assert running.world.effects[-1] is Positions.RESTORE


def test_a_wrong_setting_in_a_running_job_fails_it_and_keeps_its_positions(running):
    running.exit(1, 1, WRONG_SETTING)
    running.stop_workers()
    assert (running.view.state, running.view.problems) == ("failed", ["no such table"])
    assert running.world.effects == []
    running.kill()
    assert (running.view.state, running.view.fault) == ("killed", None)


def test_crashes_back_off_up_to_a_limit_and_a_steady_life_clears_them(running):
    def crash():
        running.exit(0, 1)
        running.wait(delay := running.job.members[0].start_at - running.world.now)
        return delay

    assert [crash() for _ in range(9)] == [0, 0.5, 1, 2, 4, 8, 16, 30, 30]
    assert running.view.problems[0].startswith("crash loop: worker 0")
    running.report()
    running.wait(61)
    assert running.view.healthy
    assert crash() == 0


def kill_after(scene, seconds, code=-9, ended_by_host=False):
    """Returns how long the worker then waited to start."""
    scene.report()
    scene.wait(seconds)
    scene.world.sightings[scene.job.members[0].life].ended_by_host = ended_by_host
    scene.exit(0, code)
    scene.wait(delay := scene.job.members[0].start_at - scene.world.now)
    return delay


@pytest.mark.parametrize("code", [-9, -15, 0])
def test_kills_soon_after_each_start_are_a_crash_loop(running, code):
    assert [kill_after(running, 0.5, code) for _ in range(10)] == [0] * 4 + [0.5] * 6
    assert running.view.problems[0].startswith("crash loop: worker 0 has crashed 10 times")
    running.report()
    running.wait(61)
    assert running.view.healthy
    assert kill_after(running, 0, code) == 0


def test_a_slow_loop_of_kills_shows_throughout_and_does_not_wait(running):
    assert not any(kill_after(running, 40) for _ in range(10))
    running.report()
    running.wait(39)
    assert not running.view.healthy


@pytest.mark.parametrize(("seconds", "ended_by_host"), [(61, False), (0, True)], ids=["occasional", "chaos"])
def test_other_kills_recover_at_once_and_are_no_crash_loop(running, seconds, ended_by_host):
    for _ in range(10):
        assert kill_after(running, seconds, ended_by_host=ended_by_host) == 0
        assert running.view.healthy


def test_the_search_for_a_deadly_message_backs_off_less(running):
    for _ in range(9):
        running.report()
        running.world.sightings[running.job.members[0].life].died_in_a_call = True
        running.exit(0, 1)
    assert running.job.members[0].start_at == running.world.now + 2


def test_a_lost_hosts_worker_moves_under_a_new_life_and_epoch(running):
    moved, stays = (structs.replace(member) for member in running.job.members)
    del running.world.hosts[moved.host]
    running.wait()
    assert [member.host for member in running.job.members] == 2 * [stays.host]
    assert [
        member.life == old.life for member, old in zip(running.job.members, (moved, stays), strict=True)
    ] == [False, True]
    assert running.job.epoch == 2


def test_with_no_host_left_it_waits_and_says_so(running):
    running.world.hosts.clear()
    running.wait()
    assert running.view.problems[0] == "worker 0 waits for a slot on any host"


def test_a_job_is_spread_over_hosts_and_overfills_one_only_if_it_must():
    hosts = [host("x", 4), host("y", 1)]
    assert placement.choose_host(hosts, Counter(x=1), Counter(x=1)) == "y"
    assert placement.choose_host(hosts, Counter(x=1, y=1), Counter(x=1)) == "x"
    assert placement.choose_host(hosts, Counter(x=4, y=1), Counter(x=1)) == "y"


def test_a_job_that_writes_local_files_stays_beside_the_pool():
    hosts = [host("x", is_beside_pool=True), host("y"), host("z", leaving=True)]
    assert placement.free_slots(hosts, [], version()) == 4
    assert placement.free_slots(hosts, [], version(local_files=True)) == 2


def test_slots_that_a_rebalance_will_take_are_not_free():
    other = Job(
        name="other", version=version(workers=1), phase=Phase.DRAINING, members=[Member(life=1, host="x")]
    )
    assert placement.free_slots([host("x", 4)], [other], version()) == 3
    other.successor = version(workers=3)
    assert placement.free_slots([host("x", 4)], [other], version()) == 1
