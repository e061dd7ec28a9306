"""Consistency checks of Charter's own docs and specs."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

from charter import api

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("spec/**/*.md")])


def test_the_cli_reference_is_current():
    reference = runpy.run_path(str(ROOT / "scripts/reference.py"))["build_reference"]
    assert (ROOT / "docs/cli.md").read_text() == reference(), "Run `just docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_example_runs_and_every_operation_is_listed(repo, monkeypatch):
    page = (ROOT / "docs/scripting.md").read_text()
    monkeypatch.chdir(repo.root)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert [item["status"] for item in repo.list_work()] == ["done"]
    assert [name for name in api.__all__ if f"`{name}`" not in page] == []


def test_charters_own_specs_and_settings_pass_its_check(empty_repo):
    for directory in ("spec", ".charter"):
        shutil.copytree(ROOT / directory, empty_repo.root / directory)
    assert empty_repo.run_json("check")["checked"] > 5
