"""Runs Codex in its workspace sandbox."""

import os
from contextlib import suppress
from typing import Any

import msgspec

from charter.records.runs import Usage
from charter.runs.runners.agent_cli import KEYRING_VARIABLE, REPORT_SCHEMA, ModelRunner, build_option
from charter.runs.runners.base import RunnerCommand, RunnerUnavailableError
from charter.runs.runners.clouds import AWS, AWS_PROFILE_VARIABLES, select_variables
from charter.runs.runners.config import MIN_HEADER_SECRET_LENGTH, ModelConfig
from charter.runs.runners.errors import classify_error
from charter.runs.runners.files import as_dict, get_config_dir, is_outside_tree, read_cli_settings
from charter.runs.runners.toml_text import format_toml
from charter.runs.runners.tool_server import CODEX_GRACE_KEY, SERVER_NAME, STARTUP_TIMEOUT, get_run_server

INHERITED_SETTINGS = (
    "model", "model_reasoning_effort", "model_provider", "openai_base_url", "chatgpt_base_url",
    "cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id",
)  # fmt: skip
"""The user settings that are passed on. The others could trust a project, which may then run its own commands."""
FIXED_SETTINGS = {
    "approval_policy": "never",
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
    "web_search": "disabled",
    "sandbox_workspace_write.exclude_slash_tmp": True,
    "sandbox_workspace_write.exclude_tmpdir_env_var": True,
    "features.apps": False,
    "features.hooks": False,
    "features.plugins": False,
    "features.unbounded_connection_retries": False,
}
HEADER_VARIABLE_PREFIX = "CODEX_PROVIDER_HEADER_"
INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")


class CodexConfig(ModelConfig):
    effort: str | None = None
    network: bool = False  # Whether the agent's shell may use the network.
    mcp: bool = True  # Whether to connect Charter's MCP server.


class CodexTokens(msgspec.Struct):
    input_tokens: int = 0  # Includes the cached tokens.
    cached_input_tokens: int = 0
    output_tokens: int = 0


class CodexChange(msgspec.Struct):
    path: str


class CodexItem(msgspec.Struct):
    type: str = ""
    text: str = ""
    command: str = ""
    server: str = ""
    tool: str = ""
    changes: list[CodexChange] = []


class CodexFailure(msgspec.Struct):
    message: str = ""


class CodexEvent(msgspec.Struct):
    type: str
    item: CodexItem = msgspec.field(default_factory=CodexItem)
    message: str = ""
    error: CodexFailure = msgspec.field(default_factory=CodexFailure)
    usage: CodexTokens | None = None


class CodexRunner(ModelRunner[CodexConfig, CodexEvent]):
    title = "Codex"
    program = "codex"
    package = "@openai/codex"
    login_hint = "Log in with `codex login`, or set a valid CODEX_API_KEY. Name another provider's key with --secret."
    config_type = CodexConfig
    event_type = CodexEvent
    variables = (
        "CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT",
        KEYRING_VARIABLE, *AWS_PROFILE_VARIABLES,
    )  # fmt: skip
    secrets = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", *AWS.secrets)
    _last_message = ""

    @classmethod
    def get_secret_values(cls) -> dict[str, str]:
        with suppress(RunnerUnavailableError, OSError):
            env = dict(os.environ)
            settings = read_cli_settings(get_config_dir(env, "CODEX_HOME", ".codex") / "config.toml")
            provider = as_dict(as_dict(settings.get("model_providers")).get(str(settings.get("model_provider"))))
            return {
                name: value
                for name, value in _extract_keys(provider, env).items()
                if len(value) >= MIN_HEADER_SECRET_LENGTH or not name.startswith(HEADER_VARIABLE_PREFIX)
            }
        return {}

    def build_command(self) -> RunnerCommand:
        settings, keys = self._read_login()
        has_outside_link = any(is_outside_tree(self.context.tree, name) for name in INSTRUCTION_FILES)
        settings |= {
            **FIXED_SETTINGS,
            **({"model_reasoning_effort": self.config.effort} if self.config.effort else {}),
            **({"project_doc_max_bytes": 0} if has_outside_link else {}),
            "project_doc_fallback_filenames": ["CLAUDE.md"],
            "sandbox_workspace_write.network_access": self.config.network,
            # Rather than inherit = "core", which would also hide the toolchain's variables and the consumer's own.
            "shell_environment_policy.exclude": [*self.secrets, *keys, KEYRING_VARIABLE],
            **(self._build_mcp_settings(keys) if self.config.mcp else {}),
        }
        argv = [
            *self.get_base_argv(), "exec", "--json", "--ephemeral", "--sandbox", "workspace-write",
            "--ignore-user-config", "--ignore-rules", "--strict-config",
            "--output-schema", self.write_file("schema.json", REPORT_SCHEMA),
            *build_option("--model", self.config.model),
            *(part for key, value in settings.items() for part in ("-c", f"{key}={format_toml(value)}")),
            "-",
        ]  # fmt: skip
        return RunnerCommand(argv, keys)

    def _build_mcp_settings(self, keys: dict[str, str]) -> dict[str, Any]:
        return {
            f"mcp_servers.{SERVER_NAME}": {
                **get_run_server(self.context.request_id),
                # Passed by name, since any user can read a command line. The server needs the secrets to redact them.
                "env_vars": sorted({*self.context.env, *keys}),
                "startup_timeout_sec": STARTUP_TIMEOUT,
                "default_tools_approval_mode": "approve",
            },
            CODEX_GRACE_KEY: STARTUP_TIMEOUT * 1000,
        }

    def _read_login(self) -> tuple[dict[str, Any], dict[str, str]]:
        """Return the settings and environment variables that reproduce the user's Codex login."""
        env = self.context.env
        home = get_config_dir(env, "CODEX_HOME", ".codex")
        user_settings = read_cli_settings(home / "config.toml")
        settings = {key: user_settings[key] for key in INHERITED_SETTINGS if key in user_settings}
        keys: dict[str, str] = {}
        if env.get("OPENAI_BASE_URL"):
            settings.setdefault("openai_base_url", env["OPENAI_BASE_URL"])
        name = str(settings.get("model_provider"))
        if provider := as_dict(as_dict(user_settings.get("model_providers")).get(name)):
            keys = _extract_keys(provider, env)
            settings["model_providers"] = {name: provider}
        if name.startswith("amazon-bedrock"):
            keys |= select_variables(os.environ, AWS.patterns)
        has_login = (
            env.get("CODEX_API_KEY")
            or env.get("CODEX_ACCESS_TOKEN")
            or (home / "auth.json").exists()
            or settings.get("cli_auth_credentials_store") in ("keyring", "auto")
        )
        if not has_login and env.get("OPENAI_API_KEY"):
            keys["CODEX_API_KEY"] = env["OPENAI_API_KEY"]
        return settings, keys

    def handle_event(self, event: CodexEvent) -> str | None:
        if event.usage:
            self.usage = Usage(event.usage.input_tokens, event.usage.cached_input_tokens, event.usage.output_tokens)
        match event.type, event.item.type:
            case "item.started", "command_execution":
                return f"Run {event.item.command}"
            case "item.started", "mcp_tool_call":
                return f"mcp__{event.item.server}__{event.item.tool}"
            case "item.completed", "file_change":
                return f"Edit {', '.join(self.relativize_path(change.path) for change in event.item.changes)}"
            case "item.completed", "agent_message":
                self._last_message = event.item.text
            case "turn.completed", _:
                self.final_message = self._last_message
            case "turn.failed", _:
                self.error = classify_error(event.error.message), event.error.message
            case "error", _:
                # Error events also occur in successful runs.
                return event.message
        return None


def _extract_keys(provider: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
    """Move the keys of `provider` into the returned variables, since any user can read a command line."""
    keys = {name: env[name] for name in (str(provider.get("env_key")),) if name in env}
    if token := provider.pop("experimental_bearer_token", None):
        provider["env_key"] = "CODEX_PROVIDER_KEY"
        keys["CODEX_PROVIDER_KEY"] = str(token)
    for index, (header, value) in enumerate(as_dict(provider.pop("http_headers", None)).items()):
        variable = f"{HEADER_VARIABLE_PREFIX}{index}"
        provider["env_http_headers"] = {**as_dict(provider.get("env_http_headers")), header: variable}
        keys[variable] = str(value)
    return keys
