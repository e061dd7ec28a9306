"""One adapter for each runner kind."""

from importlib import import_module

from charter.records.consumers import Consumer
from charter.runs.runners.base import Runner

ADAPTERS = {
    "script": "script.ScriptRunner",
    "claude-code": "claude_code.ClaudeCodeRunner",
    "codex": "codex.CodexRunner",
    "letta": "letta.LettaRunner",
}


def get_adapter(consumer: Consumer) -> type[Runner]:
    """Return the runner class of `consumer`. The kinds `ci` and `custom` use the script runner."""
    module, _, name = ADAPTERS.get(consumer.runner_kind, ADAPTERS["script"]).partition(".")
    adapter: type[Runner] = getattr(import_module(f"{__name__}.{module}"), name)
    return adapter


def check_runner_config(consumer: Consumer) -> None:
    if consumer.runner_config:
        get_adapter(consumer).parse_config(consumer)
