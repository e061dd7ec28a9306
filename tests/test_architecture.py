"""Structural rules of the source, checked on its syntax trees. The layers are checked by import-linter."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from charter.records.registry import RECORD_TYPES
from charter.store import schema

SOURCE_DIRECTORY = Path(__file__).parents[1] / "charter"
MAX_ONE_WORD_FRACTION = 0.18

TABLES_BY_OWNER = {
    "history.lineage": {"commits", "steps", "carried", "moves", "gaps", "view_commits", "doubts"},
    "history.view": {"views"},
    "specs.documents": {"view_documents", "view_links", "view_governs"},
    "sharing.tables": {"outbox", "refused"},
    "sharing.pushed_objects": {"public"},
    "store.index": {"meta"},
    "store.store": {"unreadable"},
    "store.queries": RECORD_TYPES.keys() - {"work"},
    "work.queue": {"work"},
}
GENERIC_SQL_MODULES = ("store.index", "store.schema")
SEARCH_PACKAGE = "knowledge.search."  # It owns a separate database.

SQL_PATTERN = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE FROM|WHERE|ORDER BY|INDEXED BY|JOIN|PRAGMA|CREATE TABLE) ")
TABLE_PATTERN = re.compile(r"\b(?:FROM|JOIN|INTO|UPDATE) ([a-z_]+)\b(?!\()")
LIST_TABLES = {f"{name}_{key}": name for name, kind in RECORD_TYPES.items() for key in kind.index_keys}
GIT_FUNCTIONS = {"run_git", "run_git_bytes", "try_git"}


@pytest.fixture(scope="module")
def modules():
    """Map each module's name, without `charter.`, to all its nodes."""
    return {
        ".".join(file.relative_to(SOURCE_DIRECTORY).with_suffix("").parts): list(ast.walk(ast.parse(file.read_text())))
        for file in SOURCE_DIRECTORY.rglob("*.py")
    }


def filter_nodes(nodes, node_type):
    return [node for node in nodes if isinstance(node, node_type)]


def get_name(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def list_sql_strings(nodes):
    values = (node.value for node in filter_nodes(nodes, ast.Constant))
    return [value for value in values if isinstance(value, str) and SQL_PATTERN.search(value)]


def list_imported_modules(nodes, modules):
    names = [alias.name for node in filter_nodes(nodes, ast.Import) for alias in node.names]
    for node in filter_nodes(nodes, ast.ImportFrom):
        submodules = (f"{node.module}.{alias.name}" for alias in node.names)
        names += [name if name.removeprefix("charter.") in modules else node.module for name in submodules]
    names = [name.removeprefix("charter.") for name in names if name.startswith("charter.")]
    return [name if name in modules else f"{name}.__init__" for name in names]


def test_every_table_has_one_owner():
    owned = [table for tables in TABLES_BY_OWNER.values() for table in tables]
    assert sorted(owned) == sorted(
        [*RECORD_TYPES, *schema.HISTORY_TABLES, *schema.SHARING_TABLES, *schema.OTHER_TABLES]
    )


def test_sql_is_only_in_the_owner_of_its_table(modules):
    record_tables = {kind.__name__: name for name, kind in RECORD_TYPES.items()}
    for name, nodes in modules.items():
        if name in GENERIC_SQL_MODULES:
            continue
        strings = list_sql_strings(nodes)
        tables = {LIST_TABLES.get(table, table) for sql in strings for table in TABLE_PATTERN.findall(sql)}
        selects = (call for call in filter_nodes(nodes, ast.Call) if get_name(call.func) == "select" and call.args)
        tables.update(filter(None, (record_tables.get(get_name(call.args[0])) for call in selects)))
        if name.startswith(SEARCH_PACKAGE):
            assert not tables & set().union(*TABLES_BY_OWNER.values()) - {"meta"}, name
        else:
            assert name in TABLES_BY_OWNER or not strings, name
            assert tables <= TABLES_BY_OWNER.get(name, set()), name


def test_git_commands_are_only_in_the_git_package(modules):
    for name, nodes in modules.items():
        if name.startswith("git."):
            continue
        assert not GIT_FUNCTIONS & {get_name(call.func) for call in filter_nodes(nodes, ast.Call)}, name
        commands = (node.elts for node in filter_nodes(nodes, ast.List) if node.elts)
        assert all(getattr(command[0], "value", None) != "git" for command in commands), name


def test_there_is_no_import_cycle_even_through_deferred_imports(modules):
    TopologicalSorter({name: list_imported_modules(nodes, modules) for name, nodes in modules.items()}).prepare()


def test_operations_use_no_private_names_of_each_other(modules):
    operations = {name.removeprefix("operations."): modules[name] for name in modules if name.startswith("operations.")}
    for name, nodes in operations.items():
        used_names = [alias.name for node in filter_nodes(nodes, ast.ImportFrom) for alias in node.names]
        used_names += [node.attr for node in filter_nodes(nodes, ast.Attribute) if get_name(node.value) in operations]
        assert not [used_name for used_name in used_names if used_name.startswith("_")], name


def test_few_functions_have_one_word_names(modules):
    functions = (filter_nodes(nodes, ast.FunctionDef | ast.AsyncFunctionDef) for nodes in modules.values())
    names = [node.name.strip("_") for group in functions for node in group if not node.name.endswith("__")]
    assert sum("_" not in name for name in names) <= MAX_ONE_WORD_FRACTION * len(names)
