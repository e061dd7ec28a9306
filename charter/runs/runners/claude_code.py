"""Runs Claude Code in restricted mode, which reads no settings and confines the file tools to the tree."""

import glob
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import msgspec

from charter.records.runs import Usage
from charter.runs.runners.agent_cli import REPORT_SCHEMA, ModelRunner, build_option
from charter.runs.runners.base import RunnerCommand, RunnerContext, RunnerOutcome
from charter.runs.runners.claude_login import LOGIN_SECRETS, LOGIN_VARIABLES, get_login_environment, get_login_secrets
from charter.runs.runners.clouds import AWS, AZURE
from charter.runs.runners.config import ToolConfig
from charter.runs.runners.errors import ErrorKind, classify_error
from charter.runs.runners.files import get_config_dir, is_outside_tree, read_cli_settings, read_instructions
from charter.runs.runners.tool_server import SERVER_NAME, get_run_server
from charter.text import format_list, to_single_line

INHERITED_SETTINGS = (
    "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "proxyAuthHelper", "model",
    "modelOverrides",
)  # fmt: skip
"""The user settings that are passed on: login and model, but no hooks or permissions."""
MAX_RETRIES = "4"  # Takes about eight seconds. With the default of ten, even an invalid key is retried for minutes.
REPORT_TOOL = "StructuredOutput"
TEMPORARY_SUFFIX = ".tmp.[0-9]*." + "[0-9a-f]" * 12
ERROR_KINDS: dict[str, ErrorKind] = {
    "prompt_too_long": "overflow",
    "max_turns": "turns",
    "budget_exhausted": "budget",
    "structured_output_retry_exhausted": "other",
    "no_credential": "login",
    "connection_failed": "connection",
}


class ClaudeCodeConfig(ToolConfig):
    max_turns: int | None = None
    effort: str | None = None
    mcp: bool = True  # Whether to connect Charter's MCP server.


class ClaudeTokens(msgspec.Struct):
    input_tokens: int = 0
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int = 0


class ModelTokens(msgspec.Struct, rename="camel"):
    """One model's totals, which unlike the result's `usage` include subagents and compaction."""

    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class ContentBlock(msgspec.Struct):
    type: str
    name: str = ""
    input: dict[str, Any] = {}


class ClaudeMessage(msgspec.Struct):
    id: str = ""
    content: list[ContentBlock] | str = []
    usage: ClaudeTokens | None = None


class PermissionDenial(msgspec.Struct):
    tool_name: str
    tool_input: dict[str, Any] = {}


class ClaudeEvent(msgspec.Struct):
    type: str
    subtype: str = ""
    message: ClaudeMessage | str | None = None
    tools: list[str] = []
    error: Any = None
    mcp_servers: list[dict[str, Any]] = []
    is_error: bool = False
    terminal_reason: str | None = None
    api_error: str | None = None
    api_error_status: int | None = None
    result: str | None = None
    errors: list[str] = []
    structured_output: Any = None
    permission_denials: list[PermissionDenial] = []
    total_cost_usd: float | None = None
    model_usage: dict[str, ModelTokens] = msgspec.field(name="modelUsage", default={})


class ClaudeCodeRunner(ModelRunner[ClaudeCodeConfig, ClaudeEvent]):
    title = "Claude Code"
    program = "claude"
    package = "@anthropic-ai/claude-code"
    login_hint = "Log in with `claude auth login`, or set a valid ANTHROPIC_API_KEY."
    config_type = ClaudeCodeConfig
    event_type = ClaudeEvent
    variables = LOGIN_VARIABLES
    secrets = (*LOGIN_SECRETS, *AWS.secrets, *AZURE.secrets)
    get_secret_values = staticmethod(get_login_secrets)

    def __init__(self, context: RunnerContext) -> None:
        super().__init__(context)
        self._tokens_by_message: dict[str, ClaudeTokens] = {}
        self._denials: list[str] = []

    def build_command(self) -> RunnerCommand:
        config, env = self.config, self.context.env
        settings = read_cli_settings(get_config_dir(env, "CLAUDE_CONFIG_DIR", ".claude") / "settings.json")
        inherited = {key: settings[key] for key in INHERITED_SETTINGS if key in settings}
        instructions = read_instructions(self.context.tree)
        instructions_file = instructions and self.write_file("instructions.md", instructions)
        mcp_config = json.dumps({"mcpServers": {SERVER_NAME: get_run_server(self.context.request_id)}})
        allowed = [*config.tools, *([f"mcp__{SERVER_NAME}"] if config.mcp else [])]
        self.write_tracker.record_tools(config.format_tools().split(","))
        argv = [
            *self.get_base_argv(), "-p", "--output-format", "stream-json", "--verbose", "--json-schema", REPORT_SCHEMA,
            "--restricted", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence",
            "--permission-mode", "acceptEdits", "--permission-prompts", "none", "--tools", config.format_tools(),
            "--include-hook-events",
            *(["--allowedTools", *allowed] if allowed else []),
            *build_option("--mcp-config", config.mcp and self.write_file("mcp.json", mcp_config)),
            "--max-budget-usd", config.format_budget(self.context.remaining_budget),
            *build_option("--max-turns", config.max_turns),
            *build_option("--model", config.model),
            *build_option("--effort", config.effort),
            *build_option("--settings", inherited and self.write_file("settings.json", json.dumps(inherited))),
            *build_option("--append-system-prompt-file", instructions_file),
        ]  # fmt: skip
        defaults = {"CLAUDE_CODE_MAX_RETRIES": MAX_RETRIES, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return RunnerCommand(argv, defaults | get_login_environment())

    def handle_event(self, event: ClaudeEvent) -> str | None:
        self.write_tracker.record_event_tools(event.tools)
        if event.subtype.startswith("hook_"):
            # Hooks from managed settings run even in restricted mode.
            self.write_tracker.is_complete = False
        if event.type == "assistant" and isinstance(event.message, ClaudeMessage):
            return self._handle_message(event.message)
        if event.type == "result":
            self._handle_result(event)
        if any(server.get("status") == "failed" for server in event.mcp_servers):
            return "Charter's MCP server did not start. The run goes on without it."
        return f"Retrying after {event.error}" if event.subtype == "api_retry" else None

    def _handle_message(self, message: ClaudeMessage) -> str:
        if message.usage:
            # A message is emitted once for each of its blocks.
            self._tokens_by_message[message.id] = message.usage
            self.usage = _sum_usage(self._tokens_by_message.values())
        blocks = [] if isinstance(message.content, str) else message.content
        calls = [block for block in blocks if block.type == "tool_use" and block.name != REPORT_TOOL]
        for call in calls:
            self.write_tracker.record_call(call.name, call.input)
        return ", ".join(self.describe_tool(call.name, call.input) for call in calls)

    def _handle_result(self, event: ClaudeEvent) -> None:
        self.usage = _sum_usage(event.model_usage.values(), event.total_cost_usd) or self.usage
        self._denials = [self.describe_tool(denial.tool_name, denial.tool_input) for denial in event.permission_denials]
        # An API error also has the subtype "success".
        if event.is_error:
            message = event.result or " ".join(event.errors) or event.subtype
            error_kind = ERROR_KINDS.get(event.api_error or "") or ERROR_KINDS.get(event.terminal_reason or "")
            self.error = error_kind or classify_error(message, event.api_error_status), message
        else:
            self.final_message = json.dumps(event.structured_output) if event.structured_output else event.result or ""

    def get_outcome(self, exit_code: int, stderr: str) -> RunnerOutcome:
        if exit_code:
            # An exit in mid-write, at the budget limit, leaves temporary files that would enter the patch.
            for path in self._find_temporary_files():
                (self.context.tree / path).unlink(missing_ok=True)
        outcome = super().get_outcome(exit_code, stderr)
        if not self._denials:
            return outcome
        note = f"Not permitted: {to_single_line(format_list(list(dict.fromkeys(self._denials))))}."
        return replace(outcome, summary=f"{outcome.summary or ''}\n{note}".strip())

    def get_written_paths(self) -> set[str] | None:
        paths = self.write_tracker.get_complete_paths()
        return None if paths is None else paths | self._find_temporary_files()

    def _find_temporary_files(self) -> set[str]:
        tree = self.context.tree
        patterns = (glob.escape(path) + TEMPORARY_SUFFIX for path in self.write_tracker.paths)
        paths = (path for pattern in patterns for path in glob.glob(pattern, root_dir=tree))
        return {path for path in paths if not is_outside_tree(tree, path)}


def _sum_usage(counts: Collection[ClaudeTokens | ModelTokens], cost: float | None = None) -> Usage | None:
    cached = sum(count.cache_read_input_tokens or 0 for count in counts)
    uncached = sum(count.input_tokens + (count.cache_creation_input_tokens or 0) for count in counts)
    usage = Usage(uncached + cached, cached, sum(count.output_tokens for count in counts), cost)
    return usage if usage.input_tokens or cost else None
