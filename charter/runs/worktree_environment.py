"""Redirects a runner's search paths from the user's tree to a worktree, so that it tests the worktree's code."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

SEARCH_PATH_VARIABLES = ("PATH", "PYTHONPATH")


def redirect_environment(env: dict[str, str], origin: Path, worktree: Path, commands: Iterable[str]) -> dict[str, str]:
    """Return `env` with each directory of `origin` replaced by its copy in `worktree`, where there is one.

    The directories of Python's editable installs, which import from `origin`, go first on PYTHONPATH.
    """

    def redirect_path(path: str) -> str:
        if not (os.path.isabs(path) and (resolved := Path(path).resolve()).is_relative_to(origin)):
            return path
        copy = worktree / resolved.relative_to(origin)
        return str(copy) if copy.exists() else path

    redirected = dict(env)
    for name in {*SEARCH_PATH_VARIABLES, "VIRTUAL_ENV"}.intersection(env):
        redirected[name] = os.pathsep.join(map(redirect_path, env[name].split(os.pathsep)))
    programs = [shlex.split(command)[0] for command in commands]
    prefixes = {
        *(Path(entry).parent for entry in env["PATH"].split(os.pathsep)),
        *((worktree / program).parent.parent for program in programs if "/" in program),
        *(Path(env[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in env),
        *(root / name for root in (origin, worktree) for name in (".venv", "venv")),
        *Path(env.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/*"),
        Path.home() / ".local",
    }
    import_paths = [copy for path in _find_editable_paths(sorted(prefixes)) if (copy := redirect_path(path)) != path]
    if import_paths:
        entries = [*import_paths, redirected.get("PYTHONPATH")]
        redirected["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, entries)))
    return redirected


def _find_editable_paths(prefixes: Iterable[Path]) -> Iterator[str]:
    """Yield the directories from which the editable installs under `prefixes` import."""
    for site_packages in (directory for prefix in prefixes for directory in prefix.glob("lib/python*/*-packages")):
        for file in site_packages.glob("*.pth"):
            yield from file.read_text(errors="replace").splitlines()
        # The import hooks of setuptools and of the editables library map each package to its own directory.
        for file in site_packages.glob("_*editable*.py"):
            yield from map(os.path.dirname, re.findall(r"'(/[^']+)'", file.read_text(errors="replace")))
