import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n(.*?)```", (ROOT / "docs/windows.md").read_text(), re.DOTALL), ids=len
)
def test_an_example_in_the_manual_holds(code):
    assert "assert" in code
    exec(code, {"__name__": "example"})


def test_the_rooms_example_reports_every_reading(capsys):
    runpy.run_path(str(ROOT / "examples/rooms.py"), run_name="__main__")
    report = capsys.readouterr().out
    counts = list(map(int, re.findall(r"of (\d+)", report)))
    assert (len(counts), sum(counts), report.count("too late")) == (6, 350, 1)
