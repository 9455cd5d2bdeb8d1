"""The manual's examples run as written."""

import re
import shlex
import shutil

import pytest

from scenes.sources import SAMPLES
from tests.cli.commands import run
from tests.scenes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for code in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if "Live(" not in code:  # those need a sound card, and tests/cli/test_live.py has one
            exec(code, names)
    for command in re.findall(r"^(?:    |\$ )?adaptive ((?!live)[^|\n]*samples/[^|\n]*)$", text, re.MULTILINE):
        status, _, said = run(*shlex.split(command, comments=True), "--force")
        assert status == 0, said


@every_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
