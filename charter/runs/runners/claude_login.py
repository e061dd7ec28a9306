"""The environment variables and settings that Claude Code's logins need."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from charter.runs.runners.base import RunnerUnavailableError
from charter.runs.runners.clouds import AWS, AWS_PROFILE_VARIABLES, AZURE, GOOGLE_CLOUD, select_variables
from charter.runs.runners.config import MIN_HEADER_SECRET_LENGTH
from charter.runs.runners.files import as_dict, get_config_dir, read_cli_settings

LOGIN_VARIABLES = (
    "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_MAX_RETRIES", "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "API_TIMEOUT_MS",
    # Models, endpoints and gateways.
    "ANTHROPIC_*BASE_URL", "ANTHROPIC_*MODEL", "ANTHROPIC_*MODEL_*", "ANTHROPIC_BETAS", "CLAUDE_CODE_USE_*",
    "CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "CLAUDE_CODE_*_HELPER_TTL_MS",
    "CLAUDE_CODE_OAUTH_SCOPES", "CLAUDE_CODE_OAUTH_CLIENT_ID", "CLAUDE_CODE_CUSTOM_OAUTH_URL",
    # TLS and proxies.
    "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CERT_STORE", "NODE_EXTRA_CA_CERTS",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
    "CLAUDE_CODE_PROXY_RESOLVES_HOSTS", "CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER",
    # Profiles and workload identity federation.
    "ANTHROPIC_PROFILE", "ANTHROPIC_CONFIG_DIR", "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID",
    "ANTHROPIC_SERVICE_ACCOUNT_ID", "ANTHROPIC_*WORKSPACE_ID", "ANTHROPIC_SCOPE", "ANTHROPIC_IDENTITY_TOKEN_FILE",
    "CLAUDE_CODE_FEDERATION_CACHE_DIR",
    # Cloud providers.
    *AWS_PROFILE_VARIABLES, "ANTHROPIC_BEDROCK_REGION_PREFIX", "ANTHROPIC_BEDROCK_SERVICE_TIER",
    "CLAUDE_CODE_AWS_CHAIN_RESOLVE_TIMEOUT_MS", "CLAUDE_CODE_SKIP_AWS_CRED_CACHE", "CLAUDE_CODE_DISABLE_BEDROCK_*",
    "ANTHROPIC_VERTEX_PROJECT_ID", "ANTHROPIC_GOOGLE_CLOUD_PROJECT", "ANTHROPIC_GOOGLE_CLOUD_LOCATION",
    "CLOUD_ML_REGION", "VERTEX_REGION_*", "CLAUDE_CODE_SKIP_GOOGLE_CREDENTIAL_CHECK", "ANTHROPIC_FOUNDRY_RESOURCE",
)  # fmt: skip
LOGIN_SECRETS = (
    "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_IDENTITY_TOKEN",
    "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
)  # fmt: skip
CLOUDS_BY_FLAG = {
    "CLAUDE_CODE_USE_BEDROCK": AWS,
    "CLAUDE_CODE_USE_MANTLE": AWS,
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": AWS,
    "CLAUDE_CODE_USE_VERTEX": GOOGLE_CLOUD,
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": GOOGLE_CLOUD,
    "CLAUDE_CODE_USE_FOUNDRY": AZURE,
}
TRUE_VALUES = ("1", "true", "yes", "on")
MANAGED_DIRECTORY = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
MAX_TOKEN_FILE_BYTES = 16 * 1024


def get_login_environment() -> dict[str, str]:
    """Return the login's variables. As in Claude Code, the `env` of its settings overrides the process's."""
    user_file = get_config_dir(dict(os.environ), "CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    managed_files = [MANAGED_DIRECTORY / "managed-settings.json"]
    managed_files += sorted(MANAGED_DIRECTORY.glob("managed-settings.d/*.json"))
    environment = dict(os.environ)
    for file in (user_file, *managed_files):
        # `build_command` reports an invalid user file, and Claude Code an invalid managed one.
        with suppress(RunnerUnavailableError, OSError):
            environment |= {name: str(value) for name, value in as_dict(read_cli_settings(file).get("env")).items()}
    patterns = [*LOGIN_VARIABLES, *LOGIN_SECRETS]
    for flag, cloud in CLOUDS_BY_FLAG.items():
        if environment.get(flag, "").strip().lower() in TRUE_VALUES:
            patterns += cloud.patterns
    return select_variables(environment, patterns)


def get_login_secrets() -> dict[str, str]:
    """Return the login's secrets by label: values, header values, URL passwords and the contents of token files."""
    secrets: dict[str, str] = {}
    for name, value in get_login_environment().items():
        if name in (*LOGIN_SECRETS, *AWS.secrets, *AZURE.secrets):
            secrets[name if os.environ.get(name, value) == value else f"{name}.settings"] = value
        elif name.endswith("_TOKEN_FILE") and os.path.isfile(value):
            with suppress(OSError), Path(value).open(errors="replace") as file:
                secrets[name] = file.read(MAX_TOKEN_FILE_BYTES)
        elif url := re.match(r"(?:\w+://)?[^/:@]*:([^/]+)@", value):
            secrets[f"{name}.password"] = url[1]
        if name == "ANTHROPIC_CUSTOM_HEADERS":
            values = re.findall(rf"(?m)[:\s](\S{{{MIN_HEADER_SECRET_LENGTH},}})[ \t\r]*$", value)
            secrets |= {f"{name}.value{index}": header_value for index, header_value in enumerate(values)}
    return secrets
