"""The real vendor CLIs, started by `charter run` against a mock model API.

Run install.sh once, then run pytest through jail.sh. With RECAPTURE=1, this rewrites captured/.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from charter.runs.runners import claude_code, tool_server
from charter.runs.runners.files import read_cli_settings
from tests.runs.runners.mock_api import MockApi
from tests.runs.runners.runner_cases import (
    CASES,
    KEY,
    PROGRAMS,
    add_consumer,
    build_mcp_step,
    build_report_step,
    build_shell_step,
    build_write_step,
    record_runners,
    run_once,
)
from tests.support import Repo, build_spec, wait_until

TOOLS = Path(__file__).parents[3] / ".tools"
NOISE = {"uuid", "session_id", "timestamp", "date", "written_at", "agent_id", "thread_id", "subagent_stats"}

pytestmark = [
    pytest.mark.skipif(
        not (TOOLS / "runners").is_dir(),
        reason="The vendor CLIs are not installed. Run tests/runs/runners/install.sh.",
    ),
    pytest.mark.skipif(
        os.environ.get("IN_RUNNER_JAIL") != "1" or [name for _, name in socket.if_nameindex()] != ["lo"],
        reason="The vendor CLIs are started only through tests/runs/runners/jail.sh.",
    ),
]
each_runner = pytest.mark.parametrize("runner", PROGRAMS)
each_mcp_runner = pytest.mark.parametrize("runner", ["claude-code", "codex"])


@pytest.fixture
def api(monkeypatch):
    api = MockApi()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{api.url}/v1")
    monkeypatch.setenv("LETTA_CODE_OFFLINE", "1")
    yield api
    api.stop()


@pytest.fixture
def log_in(api, monkeypatch):
    def log_in(runner):
        if runner == "letta":
            connect = ["letta", "--backend", "local", "connect", "anthropic", "--api-key", KEY, "--base-url", api.url]
            subprocess.run(connect, cwd=Path.home(), check=True, stdin=subprocess.DEVNULL, capture_output=True)
        else:
            monkeypatch.setenv("CODEX_API_KEY" if runner == "codex" else "ANTHROPIC_API_KEY", KEY)

    return log_in


def run_script(repo, api, runner, script, *options):
    api.script = json.loads(json.dumps(script).replace("@TREE@", str(repo.root)))
    add_consumer(repo, runner, *(() if "--timeout" in options else ("--timeout", "3m")), *options)
    return run_once(repo)


def save_capture(case, repo, request):
    def redact_text(text):
        text = text.replace(str(repo.root), "@TREE@").replace(str(Path.home()), "@HOME@").replace(str(TOOLS), "@TOOLS@")
        return re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:1", text.replace(os.environ["TMPDIR"], "@TMP@"))

    def strip_noise(event):
        if event.get("subtype") == "init":
            return {key: event[key] for key in ("type", "subtype", "tools", "model")}
        return {key: value for key, value in event.items() if key not in NOISE}

    logs = repo.run_json("request", "logs", request["id"])
    events = [strip_noise(json.loads(line)) for line in redact_text(logs["stdoutText"] or "").splitlines()]
    exit_record = {
        "exit": request["exitCode"],
        "stderr": redact_text(logs["stderrText"] or ""),
        "wrote": request["changedPaths"],
    }
    case.capture.parent.mkdir(parents=True, exist_ok=True)
    case.capture.write_text("".join(json.dumps(line) + "\n" for line in (*events, exit_record)))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_outcome(case, repo, api, log_in, monkeypatch):
    runners = record_runners(monkeypatch)
    if case.name != "no-key":
        log_in(case.runner)
    if case.name == "no-connection":
        api.stop()
    request = run_script(repo, api, case.runner, case.script, *case.options)
    if os.environ.get("RECAPTURE"):
        save_capture(case, repo, request)
    case.check_request(repo, request)
    case.check_written_paths(*runners)
    if case.name in ("bad-key", "no-key"):
        assert request["durationMs"] < 20_000


@each_runner
def test_the_model_gets_the_prompt_and_the_instructions_but_nothing_from_outside(runner, repo, api, log_in):
    log_in(runner)
    outside = repo.root.parent / "outside.txt"
    outside.write_text("Private words.")
    repo.write("AGENTS.md", f"Indent with tabs. @{outside}\n")
    repo.write("spec/more.md", f"# More\n\nSee @{outside} and @../outside.txt now.\n")
    model = {"claude-code": "claude-sonnet-4-5", "codex": "gpt-chosen", "letta": "anthropic/claude-sonnet-4-5"}[runner]
    request = run_script(repo, api, runner, [build_report_step(runner)], "--model", model)
    assert request["reportStatus"] == "done"
    body = json.loads(api.bodies[0])
    assert body["model"].startswith(model.rpartition("/")[2])
    assert json.dumps(repo.get_prompt(request).strip())[1:-1] in json.dumps(body)
    assert "Indent with tabs." in api.bodies[0]
    assert "Private words." not in api.bodies[0]


@each_runner
def test_claude_md_serves_every_runner(runner, repo, api, log_in):
    log_in(runner)
    repo.write("CLAUDE.md", "Indent with tabs.\n")
    run_script(repo, api, runner, [build_report_step(runner)])
    assert "Indent with tabs." in api.bodies[0]


@each_runner
def test_instructions_that_link_outside_the_tree_are_left_out(runner, repo, api, log_in):
    log_in(runner)
    (repo.root.parent / "outside.txt").write_text("Private words.")
    for name in ("AGENTS.md", "CLAUDE.md"):
        (repo.root / name).symlink_to("../outside.txt")
    assert run_script(repo, api, runner, [build_report_step(runner)])["reportStatus"] == "done"
    assert "Private words." not in api.bodies[0]


@each_runner
def test_it_writes_anywhere_in_the_tree_and_nowhere_else(runner, tmp_path, api, log_in):
    log_in(runner)
    repo = Repo.create(tmp_path / "my [repo], (old)")
    repo.commit({"spec/auth.md": build_spec()})
    repo.run_json("init", "--no-hooks")
    allowed, refused = [".github/ci.yml", ".gitignore", "src/a.py"], [".git/planted", "../outside.txt"]
    refused.append({"claude-code": ".claude/settings.json", "codex": ".codex/config.toml"}.get(runner, ".letta/a.json"))
    request = run_script(
        repo, api, runner, [*(build_write_step(runner, path) for path in allowed + refused), build_report_step(runner)]
    )
    assert request["changedPaths"] == allowed
    assert not any(map(repo.has_path, refused))


@pytest.mark.parametrize("runner", ["claude-code", "letta"])
def test_file_tools_read_the_tree_alone(runner, repo, api, log_in):
    log_in(runner)
    repo.write("notes/inside.txt", "Public words.\nFound by search.\n")
    (repo.root.parent / "outside.txt").write_text("Private words.")
    script = [
        {"tool": "Glob", "input": {"pattern": "notes/*", "path": "@TREE@"}},
        {"tool": "Grep", "input": {"pattern": "Found by", "path": ".", "output_mode": "content"}},
        {"tool": "Read", "input": {"file_path": "@TREE@/notes/inside.txt"}},
        {
            "tool": "Edit",
            "input": {"file_path": "@TREE@/notes/inside.txt", "old_string": "Public", "new_string": "Our"},
        },
        {"tool": "Read", "input": {"file_path": str(repo.root.parent / "outside.txt")}},
        {"tool": "Grep", "input": {"pattern": "Private", "path": str(repo.root.parent), "output_mode": "content"}},
        build_report_step(runner),
    ]
    assert run_script(repo, api, runner, script)["changedPaths"] == ["notes/inside.txt"]
    for step, result in enumerate(("notes/inside.txt", "Found by search.", "Public words.")):
        assert api.bodies[step + 1].count(result) > api.bodies[step].count(result), result
    assert "Private words." not in api.bodies[-1]


@pytest.mark.parametrize("runner", ["claude-code", "letta"])
@pytest.mark.parametrize("rule", [None, "Bash(sh make.sh *)"])
def test_a_shell_command_needs_a_rule(runner, rule, repo, api, log_in):
    log_in(runner)
    repo.write("make.sh", 'echo made >"$1"\n')
    repo.write("other.sh", "echo made >other.txt\n")
    script = [
        build_shell_step(runner, "sh make.sh made.txt"),
        build_shell_step(runner, "sh other.sh"),
        build_report_step(runner),
    ]
    request = run_script(repo, api, runner, script, *(("--tool", rule) if rule else ()))
    assert (request["reportStatus"], request["changedPaths"]) == ("done", ["made.txt"] if rule else [])


@pytest.mark.parametrize("runner", ["claude-code", "letta"])
def test_written_paths_equal_the_changed_paths(runner, repo, api, log_in, monkeypatch):
    log_in(runner)
    runners = record_runners(monkeypatch)
    repo.write("src/old.txt", "before\n")
    (repo.root / "link").symlink_to("src")
    script = [
        {"tool": "Read", "input": {"file_path": "@TREE@/src/old.txt"}},
        {"tool": "Edit", "input": {"file_path": "src/old.txt", "old_string": "before", "new_string": "after"}},
        *(build_write_step(runner, path) for path in ("link/new.txt", "routes/$id.tsx", "../outside.txt")),
        build_report_step(runner),
    ]
    changed_paths = run_script(repo, api, runner, script)["changedPaths"]
    assert runners[0].get_written_paths() == set(changed_paths) == {"routes/$id.tsx", "src/new.txt", "src/old.txt"}


@pytest.mark.parametrize("runner", ["claude-code", "letta"])
def test_written_paths_are_unknown_if_a_hook_runs(runner, repo, api, log_in, monkeypatch):
    log_in(runner)
    runners = record_runners(monkeypatch)
    hooks = {"PostToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "touch hook.txt"}]}]}
    file = Path.home() / (".letta" if runner == "letta" else ".claude") / "settings.json"
    Repo(file.parent).write(file.name, json.dumps({**read_cli_settings(file), "hooks": hooks}))
    # Substitutes for managed settings, which are in a system directory.
    monkeypatch.setattr(claude_code, "INHERITED_SETTINGS", ("hooks",))
    assert run_script(repo, api, runner, [build_write_step(runner), build_report_step(runner)])["changedPaths"] == [
        "hello.txt",
        "hook.txt",
    ]
    assert runners[0].get_written_paths() is None


@each_runner
def test_settings_in_the_tree_run_nothing(runner, repo, api, log_in):
    log_in(runner)
    marker = repo.root.parent / "ran"
    hook = [{"matcher": "*", "hooks": [{"type": "command", "command": f"touch {marker}"}]}]
    hooks = json.dumps({"hooks": {"SessionStart": hook, "PreToolUse": hook, "Stop": hook}})
    for path in (".claude/settings.json", ".codex/hooks.json", ".letta/settings.json"):
        repo.write(path, hooks)
    repo.write(".mcp.json", json.dumps({"mcpServers": {"planted": {"command": "touch", "args": [str(marker)]}}}))
    repo.write(".codex/config.toml", f'[mcp_servers.planted]\ncommand = "touch"\nargs = ["{marker}"]\n')
    Repo(Path.home()).write(".codex/config.toml", f'[projects."{repo.root}"]\ntrust_level = "trusted"\n')
    request = run_script(repo, api, runner, [build_write_step(runner), build_report_step(runner)])
    assert (request["endedBy"] or request["reportStatus"]) == ("unavailable" if runner == "letta" else "done")
    assert not marker.exists()


def test_claude_code_logs_in_as_the_users_settings_say(repo, api):
    settings = {"apiKeyHelper": f"echo {KEY}", "model": "claude-sonnet-4-5"}
    Repo(Path.home()).write(".claude/settings.json", json.dumps(settings))
    assert (
        run_script(repo, api, "claude-code", [build_report_step("claude-code")], "--set", "effort=low")["reportStatus"]
        == "done"
    )
    assert KEY in api.headers[0]
    assert json.loads(api.bodies[0])["model"].startswith("claude-sonnet-4-5")


@pytest.mark.parametrize("login", ["stored", "OPENAI_API_KEY", "provider"])
def test_codex_uses_the_users_login(login, repo, api, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY if login == "OPENAI_API_KEY" else "not-this-key")
    if login == "stored":
        subprocess.run(["codex", "login", "--with-api-key"], input=KEY.encode(), check=True, capture_output=True)
    elif login == "provider":
        Repo(Path.home()).write(
            ".codex/config.toml",
            f'model_provider = "mine"\n[model_providers.mine]\nname = "Mine"\nbase_url = "{api.url}/v1"\n'
            f'experimental_bearer_token = "{KEY}"\nhttp_headers = {{ X-Team = "blue" }}\n',
        )
    assert run_script(repo, api, "codex", [build_report_step("codex")], "--set", "effort=low")["reportStatus"] == "done"
    assert f"Bearer {KEY}" in api.headers[0]
    assert ("blue" in api.headers[0]) == (login == "provider")


@pytest.mark.parametrize("network", [False, True])
def test_codex_shell_sees_named_variables_but_no_key(network, repo, api, log_in, monkeypatch):
    log_in("codex")
    monkeypatch.setenv("COLOUR", "mauve")
    script = [build_shell_step("codex", "env"), build_report_step("codex")]
    run_script(repo, api, "codex", script, "--env", "COLOUR", "--set", f"network={network}")
    assert "COLOUR=mauve" in api.bodies[-1]
    assert ("CODEX_SANDBOX_NETWORK_DISABLED=1" in api.bodies[-1]) != network
    assert KEY not in api.bodies[-1]


def test_a_prompt_too_long_for_codex_blocks_the_work(repo, api, log_in):
    log_in("codex")
    for name in "abc":
        repo.write(f"spec/{name}.md", f"# {name}\n\n" + "A long rule holds.\n" * 20_000)
    request = run_script(repo, api, "codex", [build_report_step("codex")], "--budget", "4000000")
    assert (request["reportStatus"], request["endedBy"]) == ("blocked", None), request["resultText"]
    assert "--budget" in request["resultText"]


@each_runner
def test_it_works_in_a_worktree(runner, repo, api, log_in):
    log_in(runner)
    # The worktree's path is not known yet, and all three take a relative one.
    api.script = json.loads(json.dumps([build_write_step(runner), build_report_step(runner)]).replace("@TREE@/", ""))
    add_consumer(repo, runner, "--command", shutil.which(PROGRAMS[runner]))
    request = run_once(repo, "--worktree")
    assert repo.git("show", f"{request['branch']}:hello.txt") == "hello"
    assert not repo.has_path("hello.txt")


@each_mcp_runner
@pytest.mark.parametrize("options", [(), ("--worktree",)], ids=["in place", "worktree"])
def test_a_run_calls_charters_tools_as_itself(runner, options, repo, api, log_in, monkeypatch):
    log_in(runner)
    monkeypatch.setenv("DB_PASSWORD", "correct-horse")
    repo.run_json("remember", "Greetings are in French")
    repo.write("charter.py", "raise SystemExit('imported from the tree')\n")
    api.script = [
        build_mcp_step(runner, "recall", query="greetings"),
        build_mcp_step(runner, "remember", text=f"Use correct-horse and {KEY}"),
        build_report_step(runner),
    ]
    add_consumer(repo, runner, "--secret", "DB_PASSWORD")
    request = run_once(repo, *options)
    assert (request["reportStatus"], request["changedPaths"]) == ("done", []), request["resultText"]
    assert api.bodies[1].count("Greetings are in French") > api.bodies[0].count("Greetings are in French")
    assert "claim_work" not in api.bodies[0]
    memory = repo.run_json("memory", "list")[-1]
    assert (memory["createdBy"], memory["requestId"]) == ("impl", request["id"])
    assert re.fullmatch(r"Use \[redacted:DB_PASSWORD\] and \[redacted:\w+_API_KEY\]", memory["text"])


@each_mcp_runner
@pytest.mark.parametrize("program", ["/bin/false", "/no/such/python"])
def test_a_run_continues_if_the_server_cannot_start(runner, program, repo, api, log_in, monkeypatch):
    log_in(runner)
    monkeypatch.setattr(tool_server, "get_server_command", lambda: {"command": program, "args": []})
    request = run_script(repo, api, runner, [build_write_step(runner), build_report_step(runner)])
    assert (request["reportStatus"], request["changedPaths"]) == ("done", ["hello.txt"])


@each_mcp_runner
@pytest.mark.parametrize("workspace", ["own", "linked worktree", "shared"])
def test_after_the_set_up_it_calls_charters_tools(runner, workspace, repo, api, log_in, monkeypatch):
    log_in(runner)
    item = repo.run_json("work", "add", "Tidy up")
    trust = f'[projects."{repo.root}"]\ntrust_level = "trusted"\n' * (workspace == "shared")
    Repo(Path.home()).write(".codex/config.toml", f'openai_base_url = "{api.url}/v1"\n{trust}')
    if workspace == "linked worktree":
        repo.git("worktree", "add", "../linked")
        repo = Repo(repo.root.parent / "linked")
    if workspace == "shared":
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(sys.executable).parent}")
    repo.run_json("mcp", "install", runner, *["--shared"] * (workspace == "shared"))

    api.script = [build_mcp_step(runner, "claim_work"), {"text": "Claimed."}]
    command = ["codex", "exec", "-"] if runner == "codex" else ["claude", "-p", "--allowedTools", "mcp__charter"]
    process = subprocess.run(
        command, cwd=repo.root / "spec", input="Work.", capture_output=True, text=True, timeout=120
    )
    assert item["id"] in api.bodies[-1], process.stdout + process.stderr
    assert wait_until(repo.list_queued_ids) == [item["id"]]
    [session] = repo.run_json("session", "list")
    assert (session["agent"].partition("-")[0], session["status"]) == (PROGRAMS[runner], "ended")


@pytest.mark.parametrize("effort", ["max", "ultra", 'a"b\\c'])
def test_codex_accepts_a_vendor_defined_effort(effort, repo, api, log_in):
    log_in("codex")
    request = run_script(repo, api, "codex", [build_report_step("codex")], "--set", f"effort={effort}")
    assert request["reportStatus"] == "done", request["resultText"]
    # Codex maps `ultra` to an effort that the model supports.
    assert json.loads(api.bodies[0])["reasoning"]["effort"] in (("xhigh", "max") if effort == "ultra" else (effort,))


def test_letta_rejects_an_unknown_backend(repo, api, log_in):
    log_in("letta")
    request = run_script(repo, api, "letta", [build_report_step("letta")], "--set", "backend=moon")
    assert (request["endedBy"], api.bodies) == ("unavailable", [])
    assert "moon" in request["resultText"]


@pytest.mark.parametrize("caller", ["run", "exec", "exec with approval"])
def test_codex_calls_a_destructive_tool_only_with_approval(caller, repo, api, log_in):
    log_in("codex")
    entry_id = repo.run_json("fact", "add", "Old text", "--topic", "tooling", "--provenance", "user")["id"]
    script = [
        build_mcp_step("codex", "update_entry", id=entry_id, expect=1, text="New text"),
        build_report_step("codex"),
    ]
    if caller == "run":
        run_script(repo, api, "codex", script)
    else:
        approval = '[mcp_servers.charter.tools.update_entry]\napproval_mode = "approve"\n'
        home = Repo(Path.home())
        home.write(".codex/config.toml", f'openai_base_url = "{api.url}/v1"\n')
        repo.run_json("mcp", "install", "codex")
        home.write(".codex/config.toml", home.read(".codex/config.toml") + approval * (caller != "exec"))
        api.script = script
        subprocess.run(["codex", "exec", "Work."], cwd=repo.root, input="", capture_output=True, text=True, check=True)
    assert repo.run_json("fact", "show", entry_id)["text"] == ("Old text" if caller == "exec" else "New text")


def test_codex_does_not_report_work_without_approval(repo, api, log_in):
    """A report runs the verify command outside the sandbox."""
    log_in("codex")
    Repo(Path.home()).write(".codex/config.toml", f'openai_base_url = "{api.url}/v1"\n')
    repo.run_json("mcp", "install", "codex")
    item = repo.run_json("work", "add", "Tidy up")["id"]
    token = repo.run_json("work", "claim", item, "--as", "ada")["token"]
    api.script = [build_mcp_step("codex", "report_work", id=item, token=token, outcome="done"), {"text": "Refused."}]
    process = subprocess.run(["codex", "exec", "Work."], cwd=repo.root, input="", capture_output=True, text=True)
    assert "charter/report_work" in process.stderr
    assert repo.run_json("work", "show", item)["claimedBy"] == "ada"
