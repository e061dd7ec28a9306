"""Snapshots of Charter's public interfaces, stored format, derived ids and prompts.

After an intended change, run `UPDATE_SNAPSHOTS=1 pytest tests/snapshots` and review the diff.
"""

import ast
import asyncio
import difflib
import inspect
import json
import os
import re
import shlex
import subprocess
import sys
import typing
from annotationlib import Format
from importlib import import_module
from pathlib import Path

import httpx
import msgspec
import pytest
from typer.core import TyperOption

from charter import api
from charter.cli.registry import build_parser
from charter.records.project import Config
from charter.records.registry import RECORD_TYPES
from charter.web.app import create_app
from tests.support import build_spec

SNAPSHOT_DIRECTORY = Path(__file__).parent
CONFIG_TYPES = {"config.yaml": Config}
API_METHODS = {
    "CharterError": ("__init__", "to_json"),
    "Observer": ("finished", "notice", "progress", "started"),
    "Project": ("__enter__", "__init__", "close"),
}


def assert_snapshots(**lines_by_name):
    """Compare each list of lines with the file `NAME.txt`, or write that file if `UPDATE_SNAPSHOTS` is set."""
    diff = []
    for name, lines in lines_by_name.items():
        path = SNAPSHOT_DIRECTORY / f"{name}.txt"
        actual = "\n".join(lines) + "\n"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(actual, encoding="utf-8")
        expected = path.read_text(encoding="utf-8")
        diff += difflib.unified_diff(expected.splitlines(True), actual.splitlines(True), path.name, "actual", n=2)
    if diff:
        pytest.fail(f"{''.join(diff)}\nIf the change is intended, rerun with UPDATE_SNAPSHOTS=1.", pytrace=False)


def format_json(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=str)


def strip_prose(schema):
    """Return `schema` without descriptions, summaries and titles. A property with such a name is kept."""
    if isinstance(schema, list):
        return [strip_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: strip_prose(value)
        for key, value in schema.items()
        if not (key in ("description", "summary", "title") and isinstance(value, str))
    }


def format_schema(label, schema):
    """Yield one line for an object schema, and one for each of its properties."""
    schema = strip_prose(schema)
    properties = schema.pop("properties", {})
    yield f"{label} {format_json(schema)}"
    for name, property_schema in sorted(properties.items()):
        yield f"  {name} {format_json(property_schema)}"


def format_command(path, command):
    """Yield the lines of `command` and its subcommands. Arguments keep their order, and options are sorted."""
    yield path
    signature = inspect.signature(command.callback).parameters if command.callback else {}
    arguments, options = [], []
    for parameter in command.params:
        is_option = isinstance(parameter, TyperOption)
        words = [*parameter.opts, *parameter.secondary_opts] if is_option else [f"<{len(arguments) + 1}>"]
        if path != "charter" and parameter.name in signature:
            words.append(TypeFormatter().format_type(signature[parameter.name].annotation, path))
        attributes = ("default", "required", "multiple", "envvar", "min", "max", "hidden")
        for attribute in attributes:
            if (value := getattr(parameter, attribute, None)) is not None and value is not False:
                words.append(f"{attribute}={format_json(value)}")
        (options if is_option else arguments).append("  " + " ".join(words))
    yield from [*arguments, *sorted(options)]
    for name, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield from format_command(f"{path} {name}", subcommand)


class TypeFormatter:
    """Formats types without class names. A struct is named after the first JSON path at which it occurs."""

    def __init__(self):
        self.path_by_struct = {}
        self.struct_lines = []

    def format_type(self, annotation, path):
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if isinstance(annotation, typing.TypeAliasType):
            return self.format_type(annotation.__value__, path)
        if origin is typing.Annotated:
            return self.format_type(arguments[0], path)
        if origin is typing.Literal:
            return "|".join(sorted(map(repr, arguments)))
        if origin is typing.Union:
            return "|".join(self.format_type(member, path) for member in arguments)
        if origin:
            return f"{origin.__name__}[{', '.join(self.format_type(member, path) for member in arguments)}]"
        if isinstance(annotation, type) and issubclass(annotation, msgspec.Struct):
            return self.format_struct(annotation, path)
        if annotation is type(None):
            return "None"
        if getattr(annotation, "__module__", "").startswith("charter."):
            return "object"
        return getattr(annotation, "__name__", str(annotation))

    def format_struct(self, struct, path):
        if struct not in self.path_by_struct:
            self.path_by_struct[struct] = path
            lines = [f"<{path}>" + (" omit_defaults" if struct.__struct_config__.omit_defaults else "")]
            for field in msgspec.structs.fields(struct):
                default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
                suffix = "" if field.required else f" = {msgspec.json.encode(default).decode()}"
                field_type = self.format_type(field.type, f"{path}.{field.encode_name}")
                lines.append(f"  {field.encode_name}: {field_type}{suffix}")
            self.struct_lines += lines
        return f"<{self.path_by_struct[struct]}>"


def get_return_type(function):
    """Evaluate the return annotation, including names that the module imports only under `TYPE_CHECKING`."""
    function = inspect.unwrap(function)
    namespace = dict(function.__globals__)
    annotation = inspect.signature(function, annotation_format=Format.STRING).return_annotation
    missing_names = set(re.findall(r"\w+", annotation)) - set(namespace)
    if any(name[0].isupper() and name != "None" for name in missing_names):
        for node in ast.walk(ast.parse(inspect.getsource(inspect.getmodule(function)))):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                if (name := alias.asname or alias.name) in missing_names:
                    namespace[name] = getattr(import_module(node.module), alias.name)
    return eval(annotation, namespace)


def format_signature(function):
    """Return the parameters' names, kinds and defaults. `**fields: Unpack[T]` is followed by the keys of `T`."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    text = re.sub(r"<[^,]* at 0x\w+>", "<object>", str(inspect.Signature(parameters)))
    for parameter in signature.parameters.values():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            [fields] = typing.get_args(parameter.annotation)
            text += f" {parameter.name}={sorted(fields.__required_keys__ | fields.__optional_keys__)}"
    return text


def test_cli_commands():
    assert_snapshots(cli=format_command("charter", build_parser()))


def test_openapi_schema():
    async def fetch_schema():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app({}))) as client:
            return (await client.get("http://127.0.0.1/openapi.json")).raise_for_status().json()

    document = strip_prose(asyncio.run(fetch_schema()))
    lines = [format_json([document["security"], document["components"]["securitySchemes"]])]
    for path, operations in sorted(document["paths"].items()):
        for method, operation in sorted(operations.items()):
            lines.append(f"{method.upper()} {path} {operation.pop('operationId')}")
            lines += sorted(f"  {format_json(parameter)}" for parameter in operation.pop("parameters", []))
            lines.append(f"  {format_json(operation)}")
    for name, schema in sorted(document["components"]["schemas"].items()):
        lines += format_schema(name, schema)
    assert_snapshots(openapi=[line.replace("#/components/schemas/", "") for line in lines])


def test_mcp_tools(repo, tmp_path):
    client_command = [sys.executable, str(SNAPSHOT_DIRECTORY / "list_mcp_tools.py")]
    subprocess.run([*client_command, tmp_path / "interactive.json"], cwd=repo.root, check=True, timeout=60)
    repo.run_json("consumer", "add", "impl", "--command", shlex.join([*client_command, str(tmp_path / "run.json")]))
    repo.edit_spec(p1="Lock after 5 failures.")
    repo.run_json("run")
    lines = []
    for mode in ("interactive", "run"):
        for tool in sorted(json.loads((tmp_path / f"{mode}.json").read_text()), key=lambda tool: tool["name"]):
            name, input_schema = tool.pop("name"), tool.pop("inputSchema")
            lines += format_schema(f"{mode} {name} {format_json(strip_prose(tool))}", input_schema)
    assert_snapshots(mcp=lines)


def test_python_api():
    formatter = TypeFormatter()
    lines = []
    for name in sorted(api.__all__):
        value = getattr(api, name)
        if inspect.isclass(value):
            bases = [base.__name__ for base in value.__mro__[1:] if base.__name__ in api.__all__]
            lines.append(f"class {name}({', '.join(bases)})")
            lines += [f"  {method}{format_signature(getattr(value, method))}" for method in API_METHODS.get(name, ())]
        else:
            lines.append(f"{name}{format_signature(value)} -> {formatter.format_type(get_return_type(value), name)}")
    assert_snapshots(api=[*lines, *(line.split(":")[0] for line in formatter.struct_lines)])


def test_stored_fields():
    formatter = TypeFormatter()
    lines = [
        f"{name}: {formatter.format_type(struct, name)}"
        for name, struct in sorted((RECORD_TYPES | CONFIG_TYPES).items())
    ]
    assert_snapshots(stored_fields=[*lines, *formatter.struct_lines])


def create_history(repo):
    """Commit one spec change of each kind, and sync after each commit."""

    def commit_and_sync(message, files):
        repo.commit(files, message=message)
        repo.sync()

    auth_header = "---\ngoverns: [src/**]\ntags: [security]\n---\n"
    repo.commit(
        {"spec/auth.md": auth_header + build_spec(), "spec/legacy.md": build_spec("Legacy"), "src/login.py": "pass\n"}
    )
    repo.run_json("init", "--no-hooks")
    repo.run_json("consumer", "add", "impl", "--command", "true", "--verify", "true")
    failing_command = "sh -c 'echo No such module >&2; exit 3'"
    repo.run_json("consumer", "add", "broken", "--command", failing_command, "--retry-delay", "0s", "--select", "auth")
    commit_and_sync("Add Charter", {})
    commit_and_sync(
        "Create", {"spec/billing.md": "---\nid: billing\ndepends_on: [auth]\n---\n" + build_spec("Billing")}
    )
    commit_and_sync("Edit", {"spec/auth.md": auth_header + build_spec(p1="Lock after 5 failures.")})
    commit_and_sync("Revert", {"spec/auth.md": auth_header + build_spec()})
    commit_and_sync("Reapply", {"spec/auth.md": auth_header + build_spec(p1="Lock after 5 failures.")})
    commit_and_sync("Rename", {"spec/billing.md": None, "spec/payments.md": repo.read("spec/billing.md")})
    for paragraph in ("Rule 4 of Billing holds.", "Rule 9 of Billing holds."):
        commit_and_sync("Edit", {"spec/payments.md": repo.read("spec/payments.md").replace(paragraph, "Refund.")})
    repo.git("reset", "--soft", "HEAD~2")
    commit_and_sync("Squash", {})
    commit_and_sync("Delete", {"spec/legacy.md": None})


def read_records(repo, family):
    """Return the stored JSON records of `family` from `refs/charter`."""
    paths = repo.git("ls-tree", "-r", "--name-only", "refs/charter", f".charter/{family}/").split()
    text = repo.git("show", *(f"refs/charter:{path}" for path in paths if path.endswith(".json")))
    records = []
    while text:
        record, end = json.JSONDecoder().raw_decode(text)
        records.append(record)
        text = text[end:].lstrip()
    return records


def format_derived_ids(repo):
    """Yield each derived id with the fields that identify its record. Omit ids that depend on time or randomness."""
    fields = ("type", "kind", "documentId", "repoPath", "old", "new", "carries", "citations")
    for family in ("changes", "comments", "consumers", "entries", "events", "project", "spans", "versions", "work"):
        for record in read_records(repo, family):
            if family == "events" and not record["type"].startswith(("spec.document.", "work.follow_up")):
                continue
            if record.get("kind") not in ("resolution-note", "span-action"):
                yield f"{family} {record['id']} {format_json({key: record[key] for key in fields if record.get(key)})}"
    for waiver in read_records(repo, "waivers"):
        yield f"waivers <id> {format_json(waiver['seals'])}"


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in the JSON `value`."""
    if isinstance(value, list):
        return {path for item in value for path in list_key_paths(item, f"{prefix}[]")}
    if isinstance(value, dict) and value:
        return {path for key, item in value.items() for path in list_key_paths(item, f"{prefix}.{key}")}
    return {prefix}


def format_keys(command, reply):
    keys_by_parent = {}
    for path in sorted(list_key_paths(reply)):
        parent, _, key = path.rpartition(".")
        keys_by_parent.setdefault(parent or ".", []).append(key)
    return [command, *(f"  {parent}: {' '.join(keys)}" for parent, keys in sorted(keys_by_parent.items()))]


def test_derived_ids_prompts_and_json_keys(empty_repo, monkeypatch):
    for variable in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(variable, "2026-01-01T00:00:00Z")
    repo, json_keys = empty_repo, []

    def run_command(command, *arguments):
        _, stdout, stderr = repo.run_cli(*shlex.split(command), *arguments, "--json")
        reply = json.loads(stdout)
        assert list(reply) != ["error"], stdout + stderr
        json_keys.extend(format_keys(command, reply))
        return reply

    create_history(repo)
    run_command("fact add 'Locks use Redis' --topic architecture --provenance user --cite auth --idempotency-key fact")
    run_command("rule add 'Log a password' --level never --idempotency-key rule")
    task = run_command("work add 'Upgrade the linter' --for impl --idempotency-key task")
    run_command("comment add auth 'Test this' --quote '5 failures' --action --for impl --idempotency-key comment")
    brief = run_command("brief 'auth locks' --document auth")
    repo.run_json("run", "--consumer", "broken", code=1)
    run_command("run --consumer impl")
    repo.commit({"src/login.py": "MAX_FAILURES = 4\n"}, message="Drift")
    run_command("review HEAD~1..HEAD")
    run_command("work waive --document auth --range HEAD~1..HEAD --reason 'A constant only'")
    for command in (
        *(f"{group} list" for group in ("comment", "consumer", "doc", "event", "fact", "packet", "request", "work")),
        *(f"doc {verb} auth" for verb in ("diff", "history", "impact", "show")),
        *("check", "consumer show impl", "log", "recall redis", "status", "sync", "trace src/login.py"),
    ):
        run_command(command)
    run_command("work show", task["id"])

    requests = sorted(read_records(repo, "requests"), key=lambda request: request["createdAt"])
    prompts = [repo.get_prompt(request) for request in requests]
    run_command("request show", requests[0]["id"])
    run_command("packet show", requests[0]["packetId"])
    prompt_text = "\n".join(f"======== {text}" for text in [brief["text"], *sorted(set(prompts))])
    for request in requests:
        prompt_text = re.sub(rf"\b{request['id'][:7]}[0-9a-f]*", "<request>", prompt_text)
    prompt_text = re.sub(r"\d{4}-\d\d-\d\d(T[\d:.]+Z)?", "<time>", prompt_text).replace(str(repo.root), "<repository>")

    assert_snapshots(derived_ids=sorted(format_derived_ids(repo)), prompts=[prompt_text], json_keys=json_keys)
