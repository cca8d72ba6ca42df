"""The examples in the docs run."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") or blocks(page, "sh")], ids=lambda page: page.name
)
def test_examples_run(page, run, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    commands = [part.strip() for block in blocks(page, "sh") for part in re.split(r"&&|\n", block.replace("\\\n", ""))]
    for command in commands:
        if command.startswith("sepfit "):
            code, _, notes = run(*shlex.split(command)[1:])
            assert code == 0, notes
    names = {"__name__": "docs"}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
