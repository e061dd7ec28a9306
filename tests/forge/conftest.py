import os
import shutil
from pathlib import Path

import pytest

from tests.forge.gitea import start_gitea
from tests.forge.mock_forge import MockForge

TOOLS = Path(__file__).parents[2] / ".tools/forge/bin"


def find_tool(name):
    path = shutil.which(name, path=TOOLS)
    if not path:
        pytest.skip(f"{name} is not in .tools/forge; `just test-forge` installs it")
    return Path(path)


@pytest.fixture(autouse=True)
def non_ci_environment(isolated_environment, monkeypatch):
    """Hide the forge and token of any CI job that runs these tests."""
    for name in list(os.environ):
        if name.startswith(("CI_", "GH_", "GITHUB_", "GITLAB_", "GITEA_", "FORGEJO_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def actionlint():
    return find_tool("actionlint")


@pytest.fixture(scope="session")
def gitea():
    with start_gitea(find_tool("gitea")) as server:
        yield server


@pytest.fixture
def forge():
    with MockForge() as server:
        yield server
