import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, *MANUAL]


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(examples_in, PAGES)), ids=lambda it: it.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    """A connector connects only when its topology runs, so those examples need no server."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for code in examples_in(page):
        exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target), f"{target.name} has no #{anchor}"


def test_the_manual_adds_an_extra_as_the_error_does_and_with_no_clone():
    assert [page.name for page in MANUAL if re.search(r"pip install .?\.\[", page.read_text())] == []


def test_the_readme_leads_to_every_page():
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in README.read_text()] == []
