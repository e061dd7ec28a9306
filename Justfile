export PATH := justfile_directory() / ".venv/bin:" + env("PATH")

# List the recipes
default:
    @just --list

# Watch a spec edit change code
demo:
    scripts/demo

# Run the tests; arguments go to pytest
test *arguments:
    scripts/test {{arguments}}

# Run the tests that need no repository; arguments go to pytest
test-fast *arguments:
    scripts/test --numprocesses 0 -m fast {{arguments}}

# Print the tests' branch coverage, and write it to htmlcov/; arguments go to pytest
coverage *arguments:
    scripts/setup dev
    coverage erase
    coverage run -m pytest --quiet --numprocesses auto {{arguments}}
    coverage combine --quiet
    coverage report
    coverage html

# Run the real vendor CLIs against model mocks, with loopback as their only network
test-agents *variables:
    scripts/setup test
    tests/runs/runners/install.sh
    tests/runs/runners/jail.sh {{variables}} .venv/bin/pytest --quiet tests/runs/runners/test_real_clis.py

# Push, pull, race and comment against a real Gitea on loopback, and lint the generated workflow
test-forge:
    test -x .tools/forge/bin/gitea || micromamba create --yes --quiet --prefix .tools/forge --channel conda-forge gitea actionlint shellcheck
    scripts/test tests/forge

# Run the long fault tests: 1,000 kills, long random histories and fuzzing
test-faults *arguments:
    CHARTER_LONG=1 scripts/test tests/faults {{arguments}}

# Fuzz the HTTP API with schemathesis
fuzz-api:
    scripts/fuzz-api

# Check style, types and import layers
lint:
    scripts/lint

# Format the code
format:
    scripts/setup dev
    ruff check --fix --quiet .
    ruff format .
    npm install --no-package-lock --no-audit --no-fund --loglevel=error
    npm run --silent format

# Write docs/cli.md from the commands' help
docs:
    scripts/setup
    python scripts/reference.py > docs/cli.md

# Run the CI checks
ci:
    .ci/run

# Run every benchmark, or one from benchmarks/, such as `just bench sync`
bench name="everything" *arguments:
    scripts/setup test
    python -m benchmarks.{{name}} {{arguments}}
