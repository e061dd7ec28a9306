"""A runner's environment: only the allowlisted variables and those that its consumer declares."""

import os
import sysconfig
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from charter.records.consumers import Consumer
from charter.runs.redaction import Redactor
from charter.runs.runners import get_adapter

ALLOWED_VARIABLES = (
    # Identity and logins.
    "HOME", "PATH", "USER", "LOGNAME", "SHELL", "TMPDIR", "TERM", "TZ", "CI", "XDG_*",
    "LANG", "LANGUAGE", "LC_*",
    # Networks.
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    # Toolchains.
    "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYTHONPATH", "NVM_DIR", "JAVA_HOME", "GOPATH", "GOROOT",
    "CARGO_HOME", "RUSTUP_HOME", "DOTNET_ROOT", "GEM_HOME", "LD_LIBRARY_PATH",
    # The location of git's configuration. The variables that git sets for hooks are excluded.
    "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
)  # fmt: skip


def build_runner_env(consumer: Consumer, runner_variables: Iterable[str] = ()) -> dict[str, str]:
    patterns = (*ALLOWED_VARIABLES, *consumer.secrets, *consumer.env, *runner_variables)
    env = {name: value for name, value in os.environ.items() if any(fnmatchcase(name, pattern) for pattern in patterns)}
    # Appended, so that a runner can call `charter` while its own tools take precedence.
    env["PATH"] = os.pathsep.join((env.get("PATH", os.defpath), sysconfig.get_path("scripts")))
    return env


def create_redactor(consumer: Consumer) -> Redactor:
    names = (*consumer.secrets, *get_adapter(consumer).secrets)
    values = {name: os.environ[name] for name in names if name in os.environ}
    for name, url in os.environ.items():
        if name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY") and "@" in url:
            values[name] = urlsplit(url if "//" in url else f"//{url}").password or ""
    return Redactor(values | get_adapter(consumer).get_secret_values())
