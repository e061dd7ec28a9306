"""Runs Letta Code without an agent or memory, in strict mode: the other modes allow reads outside the tree."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from charter.records.runs import Usage
from charter.runs.runners.agent_cli import KEYRING_VARIABLE, ModelRunner, build_option
from charter.runs.runners.base import RunnerCommand, RunnerUnavailableError
from charter.runs.runners.clouds import AWS, AWS_PROFILE_VARIABLES, select_variables
from charter.runs.runners.config import FILE_TOOLS, ToolConfig
from charter.runs.runners.errors import classify_error
from charter.runs.runners.files import as_dict, get_config_dir, read_cli_settings, read_instructions
from charter.runs.runners.write_tracker import WRITE_TOOLS

TREE_SETTINGS = (".letta/settings.json", ".letta/settings.local.json")
RECURSIVE_GLOBS = ("", "/**", "/**/.*", "/**/.*/**", "/**/.*/**/.*")
"""Glob suffixes that together match a whole directory. In Letta's globs, `**` skips names that start with a dot."""
PROTECTED_DIRECTORIES = (".git", ".letta")  # Files written to these directories can be executed as commands.
SYSTEM_PROMPT = """\
You are a coding agent, and nobody is there to answer questions. Your file tools work only within {tree}.
Always give Glob and Grep a `path`, since they are refused without one.

{instructions}"""
"""Replaces Letta's system prompt: Letta loads no instructions from the tree, and has no flag to append to it."""


class LettaConfig(ToolConfig):
    backend: str | None = None


class LettaToolCall(msgspec.Struct):
    name: str = ""
    arguments: str = "{}"


class LettaEvent(msgspec.Struct):
    type: str
    subtype: str = ""
    message_type: str = ""
    message: str = ""
    result: str | None = None
    tools: list[str] = []
    tool_call: LettaToolCall | None = None
    prompt_tokens: int | None = None  # Excludes the cached tokens.
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    completion_tokens: int | None = None
    api_cost_usd: float | None = None


class LettaRunner(ModelRunner[LettaConfig, LettaEvent]):
    title = "Letta Code"
    program = "letta"
    package = "@letta-ai/letta-code"
    login_hint = (
        "Give it a valid key with `letta --backend local connect PROVIDER`, or set LETTA_API_KEY for its cloud."
    )
    config_type = LettaConfig
    event_type = LettaEvent
    variables = (
        "LETTA_CONFIG_DIR", "LETTA_LOCAL_BACKEND_DIR", "LETTA_BASE_URL", "LETTA_CODE_OFFLINE", "ANTHROPIC_BASE_URL",
        KEYRING_VARIABLE, *AWS_PROFILE_VARIABLES,
    )  # fmt: skip
    secrets = (
        "LETTA_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", *AWS.secrets,
    )  # fmt: skip

    def build_command(self) -> RunnerCommand:
        self._check_tree_settings()
        config, tree = self.config, self.context.tree
        home = get_config_dir(self.context.env, "LETTA_CONFIG_DIR", ".letta")
        user_settings = read_cli_settings(home / "settings.json")
        backend = self._select_backend(home, user_settings.get("preferredBackendMode"))
        self.write_tracker.record_tools(config.format_tools().split(","))
        # The user's hooks run without any event.
        hooks = as_dict(user_settings.get("hooks"))
        self.write_tracker.is_complete &= hooks.get("disabled") is True or not any(hooks.values())
        argv = [
            *self.get_base_argv(), "--backend", backend, "-p", "--output-format", "stream-json",
            "--ephemeral", "--no-skills", "--no-mods", "--permission-mode", "strict", "--tools", config.format_tools(),
            "--allowedTools", ",".join(self._list_allow_rules()),
            "--disallowedTools", ",".join(self._list_deny_rules()),
            *build_option("--model", config.model),
            "--system-custom", SYSTEM_PROMPT.format(tree=tree, instructions=read_instructions(tree)),
        ]  # fmt: skip
        env = {
            "LETTA_RUN_MAX_COST_USD": config.format_budget(self.context.remaining_budget),
            "LETTA_DISABLE_SESSION_PERSIST": "1",
            "LETTA_CODE_TELEM": "0",
            "DISABLE_AUTOUPDATER": "1",
        }
        if backend == "local":
            provider, separator, _ = (config.model or "").partition("/")
            if any("bedrock" in name for name in ([provider] if separator else self._read_connected_providers(home))):
                env |= select_variables(os.environ, AWS.patterns)
        return RunnerCommand(argv, env)

    def _read_connected_providers(self, home: Path) -> dict[str, Any]:
        state_directory = Path(self.context.env.get("LETTA_LOCAL_BACKEND_DIR") or home / "lc-local-backend")
        return as_dict(read_cli_settings(state_directory / "providers/auth.json").get("providers"))

    def _check_tree_settings(self) -> None:
        for name in TREE_SETTINGS:
            settings = read_cli_settings(self.context.tree / name)
            if key := next((key for key in ("hooks", "permissions") if settings.get(key)), None):
                raise RunnerUnavailableError(
                    f"{name} has `{key}`, which Letta Code cannot be told to ignore. "
                    "Move them to ~/.letta/settings.json, or use another runner."
                )

    def _select_backend(self, home: Path, preferred: object) -> str:
        env = self.context.env
        is_cloud = preferred == "api" or (preferred != "local" and env.get("LETTA_API_KEY"))
        backend = self.config.backend or ("cloud" if is_cloud else "local")
        has_custom_endpoint = env.get("ANTHROPIC_BASE_URL") and env.get("ANTHROPIC_API_KEY")
        if backend == "local" and has_custom_endpoint and "anthropic" not in self._read_connected_providers(home):
            raise RunnerUnavailableError(
                "Letta Code ignores ANTHROPIC_BASE_URL, and would send your key to another endpoint. "
                "Run `letta --backend local connect anthropic --api-key KEY --base-url URL`."
            )
        return backend

    def _list_allow_rules(self) -> list[str]:
        # Charter's rules use Claude Code's syntax. Letta's syntax for a prefix is `pytest:*`.
        configured_rules = [re.sub(r"^(Bash\(.+) \*\)$", r"\1:*)", rule) for rule in self.config.tools]
        return [*self._build_rules(FILE_TOOLS, RECURSIVE_GLOBS), *configured_rules]

    def _list_deny_rules(self) -> list[str]:
        globs = [f"/**/{name}{suffix}" for name in PROTECTED_DIRECTORIES for suffix in RECURSIVE_GLOBS]
        return self._build_rules(WRITE_TOOLS, globs)

    def _build_rules(self, tools: Iterable[str], globs: Sequence[str]) -> list[str]:
        # Absolute, since a relative rule also matches outside the tree.
        tree = re.sub(r"[*?[(){}!+@]", r"[\g<0>]", str(self.context.tree.resolve()))
        return [f"{tool}(/{tree}{glob})" for tool in tools for glob in globs]

    def handle_event(self, event: LettaEvent) -> str | None:
        self.write_tracker.record_event_tools(event.tools)
        if event.message_type == "usage_statistics":
            self._add_usage(event)
        elif event.message_type == "tool_call_message" and event.tool_call:
            arguments = _parse_arguments(event.tool_call)
            self._record_call(event.tool_call.name, arguments)
            return self.describe_tool(event.tool_call.name, arguments)
        elif event.type == "result" and event.subtype == "success":
            self.final_message = event.result or ""
        elif event.type == "error" and not (self.error and event.message.startswith("{")):
            # The final error event repeats the previous one, wrapped in JSON.
            self.error = classify_error(event.message), event.message
        return None

    def _record_call(self, tool_name: str, arguments: dict[str, Any]) -> None:
        self.write_tracker.record_call(tool_name, arguments)
        # Letta Code expands `$NAME` in `file_path` if NAME is set, and sets upper-case variables of its own.
        names = re.findall(r"\$\{?(\w+)", str(arguments.get("file_path"))) if tool_name in WRITE_TOOLS else []
        self.write_tracker.is_complete &= not any(name.isupper() or name in self.context.env for name in names)

    def get_written_paths(self) -> set[str] | None:
        return self.write_tracker.get_complete_paths()

    def _add_usage(self, event: LettaEvent) -> None:
        usage = self.usage = self.usage or Usage()
        cached = event.cached_input_tokens or 0
        usage.input_tokens += (event.prompt_tokens or 0) + (event.cache_write_tokens or 0) + cached
        usage.cached_input_tokens += cached
        usage.output_tokens += event.completion_tokens or 0
        if event.api_cost_usd is not None:
            usage.cost_usd = round((usage.cost_usd or 0) + event.api_cost_usd, 6)


def _parse_arguments(call: LettaToolCall) -> dict[str, Any]:
    try:
        return msgspec.json.decode(call.arguments, type=dict[str, Any])
    except msgspec.DecodeError, RecursionError:
        return {}
