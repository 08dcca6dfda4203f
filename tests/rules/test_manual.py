"""docs/rule-language.md says what the code does."""

import re
from pathlib import Path

import pytest

from bolts import Rule
from bolts.rules.errors import SqlError
from bolts.rules.language.calls import FUNCTION_NAMES

MANUAL = (Path(__file__).parents[2] / "docs/rule-language.md").read_text()


def test_it_lists_every_function_and_no_other():
    listed = set(re.findall(r"`([a-z_0-9]+)\(", MANUAL)) - {"f"}
    assert listed == set(FUNCTION_NAMES)


def test_its_example_runs_and_its_stream_gives_its_refusal():
    [example], [stream] = (
        re.findall(f"```{kind}\n(.*?)```", MANUAL, re.DOTALL) for kind in ("python", "sql")
    )
    exec(example, {})
    with pytest.raises(SqlError) as refusal:
        Rule("SELECT uper(id) FROM demo", stream=stream)
    assert str(refusal.value) in MANUAL
