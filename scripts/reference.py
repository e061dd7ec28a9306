"""Print docs/cli.md from the commands' help texts. `just docs` runs it, and a test fails when the page is stale."""

from charter.cli.registry import build_parser, load_all_commands

INTRODUCTION = """\
# CLI reference

Generated from `--help` by `just docs`. [Scripting](scripting.md) covers JSON, exit codes and ids.
Every command also takes `--json` and `--help`.
"""


def build_reference() -> str:
    sections = [INTRODUCTION]
    for path in load_all_commands():
        command = build_parser(path)
        context = command.context_class(command, info_name="charter", terminal_width=100, **command.context_settings)
        for name in path:
            command = command.commands[name]
            context = command.context_class(command, parent=context, info_name=name)
        lines = [
            line for line in command.get_help(context).split("\n") if not line.startswith(("  --json", "  -h, --help"))
        ]
        text = "\n".join(lines).strip().removesuffix("Options:").strip()
        sections.append(f"## {' '.join(path)}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    print(build_reference(), end="")
