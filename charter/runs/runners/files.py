"""Reads the instruction and settings files of the vendors' CLIs."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from charter.runs.runners.base import RunnerUnavailableError

INSTRUCTION_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
MAX_INSTRUCTION_BYTES = 32 * 1024  # Per file. All files must fit in one argument, which Linux limits to 128 KiB.


def is_outside_tree(tree: Path, name: str) -> bool:
    """Return whether `name`, with symlinks resolved, is outside `tree` or inside `.git`."""
    root_directory, target = tree.resolve(), Path(os.path.realpath(tree / name))
    return not target.is_relative_to(root_directory) or ".git" in target.relative_to(root_directory).parts


def read_instructions(tree: Path) -> str:
    """Return the contents of the agent instruction files in `tree`. `@path` imports are not expanded."""
    sections: dict[str, str] = {}
    for name in INSTRUCTION_FILES:
        if is_outside_tree(tree, name) or not (tree / name).is_file():
            continue
        with (tree / name).open("rb") as file:
            text = file.read(MAX_INSTRUCTION_BYTES).decode(errors="ignore").replace("\0", "")
            truncation_note = f"\n[Read the rest in {name}.]" if file.read(1) else ""
        sections.setdefault(text, f"# This project's instructions, from {name}\n\n{text}{truncation_note}")
    return "\n\n".join(sections.values())


def get_config_dir(env: dict[str, str], variable: str, name_in_home: str) -> Path:
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), name_in_home))


def read_cli_settings(file: Path) -> dict[str, Any]:
    """Parse a JSON or TOML `file`. An invalid file raises, since it may name the endpoint that a key is meant for."""
    if not file.is_file():
        return {}
    try:
        text = file.read_text("utf-8-sig")
        settings = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise RunnerUnavailableError(f"{file} cannot be read: {error}. Correct it or remove it.") from None
    return as_dict(settings)


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
