"""Which changes wait for a stream to drain. The pool is a stand-in whose streams never do."""

from unittest.mock import Mock

import pytest

from cluster.services.definitions import Definitions
from cluster.services.rules.reading import Ruleset
from cluster.services.rules.service import RuleService
from cluster.services.runner import Runner
from topology import Unavailable
from topology.store.database import SqliteDatabase
from topology.store.schema import migrate

PLAIN, LAGGING = "SELECT n FROM demo", "SELECT lag(n) FROM demo"


@pytest.fixture
def service():
    database, runner = SqliteDatabase(None), Mock(Runner)
    migrate(database)
    runner.definitions = lambda *arguments: Definitions(database, *arguments)
    runner.pause.return_value = False
    yield RuleService(runner)
    database.close()


def put(service, sql):
    rule = {"id": "r", "sql": sql, "actions": [{"log": {}}]}
    streams = ['CREATE STREAM demo () WITH (DATASOURCE="demo")']
    service.put(Ruleset(streams=streams, rules=[rule]), replace=True)


@pytest.mark.parametrize(("old", "new"), [(PLAIN, LAGGING), (LAGGING, PLAIN)])
def test_a_rule_that_would_gain_or_lose_its_state_stays_and_its_stream_goes_on(service, old, new):
    put(service, old)
    service.runner.apply.reset_mock()
    with pytest.raises(Unavailable, match="topology status stream-demo"):
        put(service, new)
    [plan] = service.runner.apply.call_args.args
    assert (service.rule("r").spec.sql, plan.active) == (old, True)


@pytest.mark.parametrize("old", [PLAIN, LAGGING])
def test_other_changes_do_not_wait(service, old):
    put(service, old)
    put(service, new := f"{old} WHERE n > 0")
    assert service.rule("r").spec.sql == new
