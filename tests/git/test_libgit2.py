import subprocess
import sys


def test_a_command_that_writes_does_not_set_up_tls(repo):
    command = [sys.executable, "-X", "importtime", "-m", "charter", "work", "add", "x"]
    report = subprocess.run(command, cwd=repo.root, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert imported & {"pygit2", "ssl"} == {"pygit2"}


def test_the_api_leaves_pygit2_unchanged():
    code = "import charter.api, charter.git.odb, pygit2; pygit2.settings.ssl_cert_file"
    subprocess.run([sys.executable, "-c", code], check=True)
