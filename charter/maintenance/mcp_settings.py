"""Adds the MCP server to the settings of Claude Code or Codex, and removes it."""

import json
import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from charter.errors import InvalidError
from charter.files import write_atomically
from charter.git.write_journal import journal_writes
from charter.project.project import Project
from charter.runs.runners.files import get_config_dir, is_outside_tree
from charter.runs.runners.toml_text import remove_table, set_table_values
from charter.runs.runners.tool_server import CODEX_GRACE_KEY, SERVER_NAME, STARTUP_TIMEOUT, get_server_command

Agent = Literal["claude-code", "codex"]
Table = dict[str, Any]
PORTABLE_COMMAND = {"command": "charter", "args": ["mcp"]}
DEFAULT_SETTINGS: dict[Agent, dict[str, object]] = {
    "claude-code": {"type": "stdio"},
    # A report waits for the verify command, and a shared claim is pushed.
    "codex": {"startup_timeout_sec": STARTUP_TIMEOUT, "tool_timeout_sec": 1800, "env_vars": ["SSH_AUTH_SOCK"]},
}
CODEX_GRACE_LINE = f"{CODEX_GRACE_KEY} = 10000  # For the server {SERVER_NAME}, and removed with it.\n"


class SettingsLocation(NamedTuple):
    file: Path
    keys: tuple[str, ...]  # The key path of the server's entry.

    @property
    def is_toml(self) -> bool:
        return self.file.suffix == ".toml"


def add_server(project: Project, agent: Agent, shared: bool) -> tuple[Path, bool]:
    """Add or update the server's entry. Return the settings file, and whether it changed."""
    location = _locate_settings(project, agent, shared)
    text, settings, entry = _read_settings(location)
    expected = {**(PORTABLE_COMMAND if shared else get_server_command())}
    expected |= {key: value for key, value in DEFAULT_SETTINGS[agent].items() if key not in entry}
    if values := {key: value for key, value in expected.items() if entry.get(key) != value}:
        _write_settings(project, location, text, _replace_entry(settings, location.keys, entry | values), values)
    return location.file, bool(values)


def remove_server(project: Project, agent: Agent, shared: bool) -> tuple[Path, bool]:
    """Remove the server's entry. Return the settings file, and whether it changed."""
    location = _locate_settings(project, agent, shared)
    text, settings, entry = _read_settings(location)
    if entry:
        _write_settings(project, location, text, _replace_entry(settings, location.keys, {}), None)
    return location.file, bool(entry)


def _locate_settings(project: Project, agent: Agent, shared: bool) -> SettingsLocation:
    repo, keys = project.repo, ("mcp_servers" if agent == "codex" else "mcpServers", SERVER_NAME)
    if shared:
        name = ".codex/config.toml" if agent == "codex" else ".mcp.json"
        if is_outside_tree(repo.root_directory, name):
            raise InvalidError(f"{name} is a symlink to a path outside the working tree.", "Make it a plain file.")
        return SettingsLocation(repo.root_directory / name, keys)
    if agent == "codex":
        return SettingsLocation(get_config_dir(dict(os.environ), "CODEX_HOME", ".codex") / "config.toml", keys)
    # Claude Code stores the settings of every linked worktree under the main worktree's path.
    main_worktree = repo.common_dir.parent if repo.common_dir.name == ".git" else repo.root_directory
    directory = get_config_dir(dict(os.environ), "CLAUDE_CONFIG_DIR", "")
    return SettingsLocation(directory / ".claude.json", ("projects", str(main_worktree), *keys))


def _read_settings(location: SettingsLocation) -> tuple[str, Table, Table]:
    """Return the file's text, its parsed settings and the server's entry."""
    try:
        text = location.file.read_bytes().decode("utf-8-sig") if location.file.exists() else ""
        entry = settings = tomllib.loads(text) if location.is_toml else json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"{location.file} cannot be read: {error}.", "Correct it. Nothing was changed.") from None
    for key in location.keys:
        entry = entry.get(key, {}) if isinstance(entry, dict) else entry
    if not isinstance(entry, dict):
        raise InvalidError(f"{location.file} has no table at `{'.'.join(location.keys)}`.", "Correct it.")
    if entry and not re.search(r"charter\b.*\bmcp\b", f"{entry.get('command')} {entry.get('args')}"):
        raise InvalidError(f"{location.file} has another server named {SERVER_NAME}.", "Rename it or remove it.")
    return text, settings, entry


def _replace_entry(settings: Table, keys: Sequence[str], entry: Table) -> Table:
    """Return `settings` with `entry` at `keys`. An empty `entry` is removed, with any tables that this empties."""
    inner = _replace_entry(settings.get(keys[0], {}), keys[1:], entry) if keys[1:] else entry
    return {key: value for key, value in {**settings, keys[0]: inner}.items() if inner or key != keys[0]}


def _write_settings(
    project: Project, location: SettingsLocation, text: str, settings: Table, values: Table | None
) -> None:
    """Write `settings`. `values` holds the entry's changed keys, or is None if the entry is removed."""
    output = _edit_toml(location, text, settings, values) if location.is_toml else _format_json(text, settings)
    file, root = location.file.resolve(), project.repo.root_directory
    with journal_writes(project.repo, [str(file.relative_to(root))] if file.is_relative_to(root) else []):
        if output.strip() in ("", "{}") and not location.file.is_symlink():
            location.file.unlink()
        else:
            # A lone surrogate, which JavaScript produces when it truncates a string, must stay escaped.
            write_atomically(file, output.encode(errors="backslashreplace"))


def _format_json(text: str, settings: Table) -> str:
    indent = re.search(r"\n([ \t]+)", text)
    return json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"


def _edit_toml(location: SettingsLocation, text: str, settings: Table, values: Table | None) -> str:
    output = remove_table(text, location.keys) if values is None else set_table_values(text, location.keys, values)
    with suppress(tomllib.TOMLDecodeError):
        if {location.keys[0]: {}, **tomllib.loads(output)} == {location.keys[0]: {}, **settings}:
            return _set_grace_period(output, settings, is_enabled=values is not None)
    hint = f"Give each server a header of its own, such as [{'.'.join(location.keys)}]. Nothing was changed."
    raise InvalidError(f"{location.file} lists its servers in a form that Charter cannot edit.", hint)


def _set_grace_period(text: str, settings: Table, *, is_enabled: bool) -> str:
    """Add or remove `CODEX_GRACE_LINE`, preserving a value that the user has set."""
    line = CODEX_GRACE_LINE.replace("\n", "\r\n") if "\r\n" in text else CODEX_GRACE_LINE
    if not is_enabled:
        return text.replace(line, "")
    return text if CODEX_GRACE_KEY in settings else line + text
