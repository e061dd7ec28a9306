"""The runner's environment, and redaction of secrets from stored data."""

import json

import pytest

from charter.runs.capture import BYTES_PER_END, OVERLAP_BYTES, OutputCapture
from charter.runs.redaction import Redactor

PASSWORD = 'hunter2-"correct"-horse'
TOKEN = "ghp_" + "a1B2" * 9
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
KEY = f"-----BEGIN PRIVATE {'KEY'}-----\n{KEY_LINE}\n-----END PRIVATE KEY-----\n"


@pytest.fixture
def run_script(repo, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)

    def run_body(body, *options, code=0):
        repo.add_consumer(
            "impl", f"secret = os.environ['DB_PASSWORD']\n{body}", "--secret", "DB_PASSWORD", "--env", "REGION"
        )
        repo.edit_spec(p1="New.")
        return repo.run_json("request", "show", repo.run_json("run", *options, code=code)[0]["id"])

    return run_body


def test_a_runner_gets_only_the_documented_environment(run_script, repo, monkeypatch):
    for name in ("AWS_SECRET_ACCESS_KEY", "GIT_AUTHOR_NAME", "REGION", "LC_TIME"):
        monkeypatch.setenv(name, "C")
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
    names = set(json.loads(run_script("print(json.dumps(list(os.environ)))")["stdoutText"]))
    assert {"DB_PASSWORD", "REGION", "HOME", "PATH", "LC_TIME", "CHARTER_REQUEST", "CHARTER_CONSUMER"} <= names
    assert not {"AWS_SECRET_ACCESS_KEY", "GIT_AUTHOR_NAME", "GIT_INDEX_FILE"} & names


def test_no_object_contains_a_secret_and_undo_still_works(run_script, repo):
    body = f"""
print(secret, json.dumps(secret), {TOKEN!r}); print(secret, file=sys.stderr)
write("config.ini", f"password = {{secret}}\\ntoken = {TOKEN}\\n" + {KEY!r})
subprocess.run(["charter", "work", "add", secret, "--body", secret], check=True)
write("named-{TOKEN}", "")
report("done", "Used " + secret)
"""
    request = run_script(body)
    assert "password = [redacted:DB_PASSWORD]" in request["patch"]
    assert not [
        secret for secret in (b"hunter2", TOKEN.encode(), KEY_LINE.encode()) if secret in repo.read_all_objects()
    ]
    repo.run_json("request", "undo", request["id"])
    assert not repo.has_path("config.ini")
    repo.run_json("request", "apply", request["id"])
    assert repo.read("config.ini") == f"password = {PASSWORD}\ntoken = {TOKEN}\n{KEY}"
    assert repo.has_path(f"named-{TOKEN}")


def test_a_binary_file_with_a_secret_stays_out_of_the_patch(run_script):
    request = run_script("write('dump.bin', '\\0' + secret); write('a.py', '1')")
    assert (request["unsavedPaths"], "dump.bin" in request["patch"]) == (["dump.bin"], False)


@pytest.mark.parametrize("option", ["--commit", "--worktree"])
def test_a_secret_is_never_committed(run_script, repo, option):
    assert "secret" in run_script("write('config.ini', secret)", option, code=1)["commitRefusal"]
    assert b"hunter2" not in repo.read_all_objects()


@pytest.mark.parametrize("offset", [BYTES_PER_END - 5, BYTES_PER_END + OVERLAP_BYTES - 5])
def test_a_secret_across_a_truncation_or_read_boundary_is_fully_redacted(tmp_path, offset):
    capture = OutputCapture(tmp_path / "log", Redactor({"NAME": PASSWORD}))
    for chunk in (b"." * offset + b"hunter2", PASSWORD[7:].encode() + b"\n", b"." * 2_000_000):
        capture.feed(chunk)
        capture.flush()
    assert b"hunt" not in capture.get_stored_output() + (tmp_path / "log").read_bytes()


def test_a_private_key_is_redacted_also_with_headers_and_after_a_false_start():
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    key = f"{begin}\nProc-Type: 4,ENCRYPTED\n\n{'QUJD' * 20}\n{end}"
    assert "QUJD" not in Redactor({}).redact_text(f"{begin}\n{key}")
