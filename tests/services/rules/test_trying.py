"""`topology rules try`, and reading files as people save them."""

import json
from pathlib import Path

import pytest

from cluster.services.rules.reading import read_ruleset
from cluster.services.rules.trying import rules_to_try, trial_lines
from tests.support.pool import cli
from topology.api.errors import BadSetting

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_example_on_its_samples():
    lines = cli("rules", "try", EXAMPLES / "rules.json", EXAMPLES / "rules_samples.jsonl").stdout.splitlines()
    assert lines[:2] == [
        'rule1: [{"temperature":26.1,"humidity":62}]',
        'rule1: [{"temperature":26.5,"humidity":62.3}]',
    ]
    assert lines[2].startswith('rule2: [{"avg_temperature":26,"avg_humidity":61.73,"ts":')


def test_a_message_that_would_be_a_dead_letter_is_named_by_its_line(tmp_path):
    (samples := tmp_path / "samples").write_text('{"t": 1}\n\n{"t": "hot"}\n{"t": 3}\n')
    done = cli("rules", "try", "SELECT t FROM s WHERE t > 0", samples, check=False)
    assert (done.returncode, done.stdout) == (1, '[{"t":1}]\n[{"t":3}]\n')
    assert done.stderr.startswith("line 3: ")


@pytest.mark.parametrize(
    "saved",
    [b'{"t": 1}\n{"t": 2}', b'\xef\xbb\xbf{"t": 1}\r\n\r\n{"t": 2}\r\n', b'[\n {"t": 1},\n {"t":\n 2}\n]\n'],
)
def test_samples_however_they_are_saved(tmp_path, saved):
    (samples := tmp_path / "samples").write_bytes(saved)
    ((spec, stream),) = rules_to_try("select t from s", None)
    assert list(trial_lines(spec, stream, samples)) == [('[{"t":1}]', False), ('[{"t":2}]', False)]
    samples.write_text('{"t": 1}', encoding="utf-16")
    with pytest.raises(BadSetting, match="Save it as UTF-8"):
        list(trial_lines(spec, stream, samples))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_ekuiper_exported(encoding):
    ours = read_ruleset("it", (EXAMPLES / "rules.json").read_bytes())
    exported = {
        "streams": {"demoMqttStream": ours.streams[0]},
        "tables": {},
        "rules": {rule["id"]: json.dumps(rule) for rule in ours.rules},
    }
    assert read_ruleset("it", json.dumps(exported).encode(encoding)) == ours
    with pytest.raises(BadSetting, match="'tables' is not supported"):
        read_ruleset("it", json.dumps(exported | {"tables": {"t": "CREATE TABLE ..."}}).encode(encoding))
