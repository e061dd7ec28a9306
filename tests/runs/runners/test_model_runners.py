"""The model runners, with a stub that replays the output of the real CLIs."""

import json
import os
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from charter.operations import runs
from charter.project.project import Project
from charter.runs.observer import Observer
from charter.runs.runners import claude_login
from charter.runs.runners.errors import classify_error
from tests.runs.runners.runner_cases import CAPTURES, CASES, KEY, PROGRAMS, add_consumer, record_runners, run_once
from tests.support import Repo

each_runner = pytest.mark.parametrize("runner", PROGRAMS)


class CliStub:
    def __init__(self, directory):
        self.directory = directory

    def install_capture(self, runner, capture="done"):
        """Install the stub as the CLI of `runner`. `capture` is a case name or a list of capture lines."""
        file = self.directory / "capture.jsonl"
        if isinstance(capture, str):
            file = CAPTURES / runner / f"{capture}.jsonl"
        else:
            file.write_text("".join(f"{line}\n" for line in capture))
        command = [sys.executable, "-S", Path(__file__).with_name("cli_stub.py"), file, self.directory / "notes.json"]
        program = self.directory / PROGRAMS[runner]
        program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        program.chmod(0o755)
        return program

    def __getattr__(self, name):
        return json.loads((self.directory / "notes.json").read_text())[name]

    def get_flag_value(self, flag):
        return self.argv[self.argv.index(flag) + 1]


@pytest.fixture(autouse=True)
def cli(tmp_path, monkeypatch):
    """The CLI stub. PATH contains only git and the stub, so that no test can start a real CLI."""
    directory = tmp_path / "bin"
    directory.mkdir()
    (directory / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(directory))
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "CLAUDE_", "CODEX_", "OPENAI_", "LETTA_", "AWS_", "AZURE_")):
            monkeypatch.delenv(name)
    return CliStub(directory)


@pytest.fixture
def home():
    return Repo(Path.home())


def read_capture(runner, name):
    return (CAPTURES / runner / f"{name}.jsonl").read_text().splitlines()


def run_with_stub(repo, cli, runner, *options, capture="done"):
    cli.install_capture(runner, capture)
    add_consumer(repo, runner, *options)
    return run_once(repo)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_outcome(case, repo, cli, monkeypatch):
    runners = record_runners(monkeypatch)
    options = ("--timeout", "1s") if case.outcome == "timeout" else case.options
    case.check_request(repo, run_with_stub(repo, cli, case.runner, *options, capture=case.name))
    case.check_written_paths(*runners)


@each_runner
def test_a_missing_cli_says_how_to_install_it(runner, repo):
    add_consumer(repo, runner)
    request = run_once(repo)
    assert request["endedBy"] == "unavailable"
    assert "npm install -g @" in request["resultText"]


def test_a_bad_key_stops_the_consumers_other_work(repo, cli):
    cli.install_capture("codex", "bad-key")
    add_consumer(repo, "codex")
    repo.commit({"spec/more.md": "# More\n"})
    assert run_once(repo)["endedBy"] == "unavailable"
    assert len(repo.list_work()) == len(repo.list_queued_ids()) == 2
    cli.install_capture("codex")
    assert [(request["reportStatus"], request["attempt"]) for request in repo.run_json("run")] == [("done", 1)] * 2


@each_runner
def test_a_command_replaces_the_program(runner, repo, cli, tmp_path):
    program = cli.install_capture(runner).rename(tmp_path / "launcher")
    add_consumer(repo, runner, "--command", f"{program} --yes")
    request = run_once(repo)
    assert (request["reportStatus"], cli.argv[0]) == ("done", "--yes")
    assert cli.stdin == repo.get_prompt(request)


@pytest.mark.parametrize(
    ("runner", "key", "other"),
    [
        ("claude-code", "ANTHROPIC_API_KEY", "CODEX_API_KEY"),
        ("codex", "CODEX_API_KEY", "ANTHROPIC_API_KEY"),
        ("letta", "LETTA_API_KEY", "CODEX_API_KEY"),
    ],
)
def test_a_runner_gets_its_own_key_which_is_never_stored(runner, key, other, repo, cli, monkeypatch):
    monkeypatch.setenv(key, KEY)
    monkeypatch.setenv(other, "another-makers-key")
    capture = [line.replace("invalid key", f"invalid key {KEY}") for line in read_capture(runner, "bad-key")]
    request = run_with_stub(repo, cli, runner, capture=capture)
    assert f"[redacted:{key}]" in request["resultText"]
    assert (cli.env[key], cli.env.get(other)) == (KEY, None)
    assert KEY not in json.dumps([cli.argv, cli.files])
    assert KEY.encode() not in repo.read_all_objects()


@each_runner
def test_progress_names_the_edited_file(runner, repo, cli):
    class Listener(Observer):
        lines = []

        def progress(self, request, line):
            self.lines.append(line)

    cli.install_capture(runner)
    add_consumer(repo, runner)
    with Project(repo.root) as project:
        runs.run_work(project, observer=Listener())
    assert Listener.lines[-1] == ("Edit hello.txt" if runner == "codex" else "Write hello.txt")


@pytest.mark.parametrize(
    ("keep", "exit_record", "outcome", "expected_text"),
    [
        (slice(0, -1), {"exit": 0}, "done", "Wrote hello.txt."),
        (slice(0, -1), {"exit": 1, "stderr": "Error: it broke\n  at line 3"}, "failed", "code 1: Error: it broke"),
        (slice(0, -2), {"exit": 0}, "failed", "without a report"),
        (slice(0, 0), {"exit": -9}, "failed", "signal 9"),
        (slice(0, 0), {"exit": 1, "stderr": "TypeError: too old\nNode.js v20"}, "blocked", "TypeError: too old"),
    ],
)
def test_success_takes_exit_0_and_a_closing_event_whatever_else_is_printed(
    keep, exit_record, outcome, expected_text, repo, cli
):
    noise = ["npm warn exec", "[]", '{"type": 3}', "[" * 5000]
    request = run_with_stub(
        repo, cli, "codex", capture=[*noise, *read_capture("codex", "done")[keep], json.dumps(exit_record)]
    )
    assert request["reportStatus"] == outcome
    assert expected_text in request["resultText"]


@pytest.mark.parametrize(("max_cost", "budget"), [("2", 2), ("9", 5), ("", 5)])
def test_the_budget_is_the_lower_limit(max_cost, budget, repo, cli):
    cli.install_capture("claude-code")
    add_consumer(repo, "claude-code", "--set", f"maxCost={max_cost}")
    run_once(repo, "--max-cost", "5")
    assert float(cli.get_flag_value("--max-budget-usd")) == budget


@pytest.mark.parametrize(
    ("options", "expected_paths"), [([], ["hello.txt"]), (["--tool", "Bash(ls)"], ["hello.txt", "spec/saved.md"])]
)
def test_without_a_shell_the_files_that_no_event_names_are_the_users(repo, cli, options, expected_paths):
    *events, last_line = read_capture("claude-code", "done")
    exit_record = json.dumps({**json.loads(last_line), "wrote": ["hello.txt", "spec/saved.md"]})
    request = run_with_stub(repo, cli, "claude-code", *options, capture=[*events, exit_record])
    assert request["changedPaths"] == expected_paths


def test_a_file_that_claude_code_left_half_written_stays_out_of_the_patch(repo, cli):
    exit_record = {"exit": 1, "wrote": ["hello.txt", "hello.txt.tmp.24496.fc675c2486d1", "hello.txt.tmp"]}
    request = run_with_stub(
        repo, cli, "claude-code", capture=[*read_capture("claude-code", "budget")[:-1], json.dumps(exit_record)]
    )
    assert request["changedPaths"] == ["hello.txt"]
    assert sorted(file.name for file in repo.root.glob("hello*")) == ["hello.txt", "hello.txt.tmp"]


@pytest.mark.parametrize(
    ("runner", "option", "expected_text"),
    [
        ("claude-code", "--set=maxTurn=3", "Did you mean `maxTurns`?"),
        ("claude-code", "--set=maxTurns=0", "more than 0"),
        ("claude-code", "--set=maxCost=lots", "`maxCost` must be a valid number"),
        ("claude-code", "--tool=--dangerously-skip-permissions", "not a tool rule"),
        ("claude-code", "--model=--help", "not a valid `model`"),
        ("codex", "--tool=Bash", "The keys are: model, effort, network, mcp"),
        ("claude-code", "--set=effort=--bare", "not a valid `effort`"),
        ("codex", "--set=effort=very high", "not a valid `effort`"),
        ("letta", "--set=backend=--help", "not a valid `backend`"),
    ],
)
def test_bad_config_is_refused(runner, option, expected_text, repo):
    assert expected_text in repo.run_text("consumer", "add", "impl", "--runner", runner, option, code=2)
    assert not repo.has_path(".charter/consumers/impl.yaml")


@pytest.mark.parametrize("value", ["ultra", 'a"b\\c'])
@pytest.mark.parametrize(("runner", "key"), [("claude-code", "effort"), ("codex", "effort"), ("letta", "backend")])
def test_a_vendor_defined_value_is_passed_through(runner, key, value, repo, cli):
    run_with_stub(repo, cli, runner, "--set", f"{key}={value}")
    if runner == "codex":
        [setting] = [argument for argument in cli.argv if argument.startswith("model_reasoning_effort=")]
        assert tomllib.loads(setting) == {"model_reasoning_effort": value}
    else:
        assert cli.get_flag_value(f"--{key}") == value


CLOUD_CREDENTIALS = {
    "aws": ("AWS_SECRET_ACCESS_KEY", "AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    "google": ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"),
    "azure": ("AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE", "IDENTITY_HEADER"),
    "unrelated": ("AZURE_DEVOPS_EXT_PAT", "ANTHROPIC_ADMIN_KEY"),
}  # fmt: skip


@pytest.fixture
def cloud_credentials(monkeypatch):
    names = {name for names in CLOUD_CREDENTIALS.values() for name in names}
    for name in names:
        monkeypatch.setenv(name, f"fake-{name.lower()}")
    return names


@pytest.mark.parametrize(
    ("provider", "source", "value", "cloud"),
    [
        ("BEDROCK", "environment", "1", "aws"),
        ("BEDROCK", "user", "1", "aws"),
        ("BEDROCK", "managed", True, "aws"),
        ("BEDROCK", "environment", "0", None),
        ("MANTLE", "user", "true", "aws"),
        ("ANTHROPIC_AWS", "environment", "1", "aws"),
        ("VERTEX", "user", 1, "google"),
        ("ANTHROPIC_GOOGLE_CLOUD", "environment", "1", "google"),
        ("FOUNDRY", "user", "1", "azure"),
    ],
)
def test_claude_code_gets_only_the_selected_clouds_credentials(
    provider, source, value, cloud, repo, cli, home, cloud_credentials, monkeypatch
):
    flag = f"CLAUDE_CODE_USE_{provider}"
    monkeypatch.setattr(claude_login, "MANAGED_DIRECTORY", home.root / "managed")
    if source == "environment":
        monkeypatch.setenv(flag, value)
    else:
        path = ".claude/settings.json" if source == "user" else "managed/managed-settings.d/10-login.json"
        home.write(path, json.dumps({"env": {flag: value}}))
    run_with_stub(repo, cli, "claude-code")
    assert cli.env.keys() & cloud_credentials == set(CLOUD_CREDENTIALS.get(cloud, ()))


@pytest.mark.parametrize("uses_bedrock", [False, True])
@pytest.mark.parametrize("runner", ["codex", "letta"])
def test_other_runners_get_aws_credentials_only_for_bedrock(runner, uses_bedrock, repo, cli, home, cloud_credentials):
    if uses_bedrock:
        home.write(".codex/config.toml", 'model_provider = "amazon-bedrock"')
        home.write(".letta/lc-local-backend/providers/auth.json", '{"providers": {"lc-bedrock": {}}}')
    run_with_stub(repo, cli, runner)
    assert cli.env.keys() & cloud_credentials == set(CLOUD_CREDENTIALS["aws"] * uses_bedrock)


def test_claude_code_gets_its_login_variables_and_their_secrets_are_redacted(repo, cli, monkeypatch):
    variables = ["ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_AWS_WORKSPACE_ID"]
    secrets = ["ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"]
    secrets += ["AZURE_CLIENT_SECRET", "IDENTITY_HEADER", "AWS_CONTAINER_AUTHORIZATION_TOKEN"]
    env = {name: f"fake-{name.lower()}" for name in variables + secrets}
    for name, value in {**env, "CLAUDE_CODE_USE_FOUNDRY": "1", "CLAUDE_CODE_USE_MANTLE": "1"}.items():
        monkeypatch.setenv(name, value)
    stderr = " ".join(env[name] for name in secrets)
    request = run_with_stub(repo, cli, "claude-code", capture=[json.dumps({"exit": 1, "stderr": stderr})])
    assert cli.env.items() >= env.items()
    logs = repo.run_json("request", "logs", request["id"])
    assert logs["stderrText"].split() == [f"[redacted:{name}]" for name in secrets]
    assert b"fake-" not in repo.read_all_objects()


@pytest.mark.parametrize("runner", ["claude-code", "codex"])
def test_secrets_from_settings_files_are_redacted(runner, repo, cli, home):
    secrets = [f"fake-secret-number-{index}" for index in range(4 if runner == "claude-code" else 2)]
    if runner == "codex":
        provider = f'experimental_bearer_token = "{secrets[0]}"\nhttp_headers = {{ A = "{secrets[1]}", B = "blue" }}'
        home.write(".codex/config.toml", f'model_provider = "mine"\n[model_providers.mine]\n{provider}')
    else:
        home.write("token", secrets[3])
        env = {
            "CLAUDE_CODE_USE_FOUNDRY": "1",
            "AZURE_CLIENT_SECRET": secrets[0],
            "ANTHROPIC_CUSTOM_HEADERS": f"X-Team: blue\nX-Auth: Bearer {secrets[1]}",
            "HTTPS_PROXY": f"http://ada:{secrets[2]}@127.0.0.1:1",
            "AZURE_FEDERATED_TOKEN_FILE": str(home.root / "token"),
        }
        home.write(".claude/settings.json", json.dumps({"env": env}))
    request = run_with_stub(
        repo, cli, runner, capture=[json.dumps({"exit": 1, "stderr": " ".join([*secrets, "blue"])})]
    )
    stderr = repo.run_json("request", "logs", request["id"])["stderrText"]
    assert (stderr.count("[redacted:"), stderr.split()[-1]) == (len(secrets), "blue")
    assert b"fake-" not in repo.read_all_objects()


def test_bad_config_written_manually_leaves_the_work_queued(repo, cli):
    repo.commit({".charter/consumers/impl.yaml": "runnerKind: claude-code\nrunnerConfig:\n  modle: opus\n"})
    repo.edit_spec(p3="Say hello.")
    request = run_once(repo)
    assert request["endedBy"] == "unavailable"
    assert ".charter/consumers/impl.yaml" in request["resultText"]
    assert "Did you mean `model`?" in request["resultText"]
    assert repo.list_queued_ids()


def test_claude_code_gets_the_users_login_settings_and_no_others(repo, cli, home):
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", "NODE_OPTIONS": "--inspect"}
    home.write(".claude/settings.json", json.dumps({"apiKeyHelper": "get-key", "hooks": {"Stop": []}, "env": env}))
    run_with_stub(repo, cli, "claude-code", "--tool", "Bash(pytest *)", "--model", "opus")
    assert json.loads(cli.files[cli.get_flag_value("--settings")]) == {"apiKeyHelper": "get-key"}
    assert cli.env.keys() & env.keys() == {"CLAUDE_CODE_USE_BEDROCK"}
    assert {"--restricted", "--strict-mcp-config"} <= set(cli.argv)
    assert cli.get_flag_value("--tools") == "Read,Edit,Write,Glob,Grep,Bash"
    assert (cli.get_flag_value("--allowedTools"), cli.get_flag_value("--model")) == ("Bash(pytest *)", "opus")


def get_server_settings(cli):
    if "--mcp-config" in cli.argv:
        assert "mcp__charter" in cli.argv
        return json.loads(cli.files[cli.get_flag_value("--mcp-config")])["mcpServers"]["charter"]
    setting = next((word for word in cli.argv if word.startswith("mcp_servers.")), None)
    return setting and tomllib.loads(setting)["mcp_servers"]["charter"]


@pytest.mark.parametrize("runner", ["claude-code", "codex"])
def test_the_mcp_server_is_bound_to_the_run_and_no_secret_is_written_down(runner, repo, cli, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", KEY)
    request = run_with_stub(repo, cli, runner, "--secret", "DB_PASSWORD")
    server = get_server_settings(cli)
    assert (server["command"], server["env"]) == (sys.executable, {"CHARTER_REQUEST": request["id"]})
    assert runner != "codex" or "DB_PASSWORD" in server["env_vars"]
    assert KEY not in json.dumps([cli.argv, cli.files])


@pytest.mark.parametrize("runner", ["claude-code", "codex"])
def test_a_run_can_do_without_the_mcp_server(runner, repo, cli):
    assert run_with_stub(repo, cli, runner, "--set", "mcp=False")["reportStatus"] == "done"
    assert not get_server_settings(cli)


def test_instructions_are_bounded_and_come_from_the_tree_alone(repo, cli):
    repo.write("../outside.txt", "Private words.")
    repo.write("AGENTS.md", "Indent with tabs.\n" * 5000)
    (repo.root / "CLAUDE.md").symlink_to("../outside.txt")
    run_with_stub(repo, cli, "claude-code")
    instructions = cli.files[cli.get_flag_value("--append-system-prompt-file")]
    assert "Indent with tabs." in instructions
    assert instructions.endswith("[Read the rest in AGENTS.md.]")
    assert "Private words." not in instructions


def test_a_codex_providers_key_stays_off_the_command_line(repo, cli, home):
    provider = f'[model_providers.mine]\nexperimental_bearer_token = "{KEY}"\nhttp_headers = {{ X-Key = "{KEY}" }}\n'
    home.write(".codex/config.toml", f'model_provider = "mine"\nnotify = ["chime"]\n{provider}')
    run_with_stub(repo, cli, "codex")
    command_line = " ".join(cli.argv)
    assert 'model_provider="mine"' in command_line
    assert "--ignore-user-config" in command_line
    assert KEY not in command_line
    assert "chime" not in command_line
    assert cli.env["CODEX_PROVIDER_KEY"] == cli.env["CODEX_PROVIDER_HEADER_0"] == KEY


@pytest.mark.parametrize("is_logged_in", [False, True])
def test_codex_takes_the_openai_key_only_without_a_login(is_logged_in, repo, cli, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    if is_logged_in:
        home.write(".codex/auth.json", "{}")
    run_with_stub(repo, cli, "codex")
    assert cli.env.get("CODEX_API_KEY") == (None if is_logged_in else KEY)


@pytest.mark.parametrize(("preferred", "backend"), [(None, "local"), ("api", "cloud")])
def test_letta_uses_the_backend_that_the_user_chose(preferred, backend, repo, cli, home):
    home.write(".letta/settings.json", json.dumps({"preferredBackendMode": preferred}))
    run_with_stub(repo, cli, "letta", "--tool", "Bash(pytest *)", "--set", "maxCost=2")
    assert (cli.get_flag_value("--backend"), cli.get_flag_value("--permission-mode")) == (backend, "strict")
    assert cli.get_flag_value("--allowedTools").endswith(",Bash(pytest:*)")
    assert float(cli.env["LETTA_RUN_MAX_COST_USD"]) == 2


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [('{"hooks": {"Stop": []}}', "has `hooks`"), ('{"permissions": {"allow": []}}', "has `perm"), ("{", "Correct it")],
)
def test_letta_is_not_started_on_the_trees_own_settings(settings, expected_text, repo, cli):
    repo.write(".letta/settings.local.json", settings)
    request = run_with_stub(repo, cli, "letta")
    assert (request["endedBy"], request["exitCode"]) == ("unavailable", None)
    assert expected_text in request["resultText"]


def test_letta_is_not_started_with_a_key_for_an_endpoint_that_it_would_ignore(repo, cli, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    request = run_with_stub(repo, cli, "letta")
    assert (request["endedBy"], request["exitCode"]) == ("unavailable", None)
    assert "--base-url" in request["resultText"]


@pytest.mark.parametrize(
    ("message", "status", "error_kind"),
    [
        ("You've hit your usage limit. Try again at 5pm.", None, "quota"),
        ("Rate limit reached for this API key", 429, "service"),
        ("Forbidden: check your billing", 403, "login"),
        ("unexpected status 503 Service Unavailable", None, "service"),
        ("The tool wrote 401 lines", None, "other"),
    ],
)
def test_errors_are_distinguished(message, status, error_kind):
    assert classify_error(message, status) == error_kind
