from typing import Annotated

from typer import Argument, Option

from charter.cli.context import CliContext, Reply
from charter.cli.formats import format_time, print_comments, print_problems, style_id, style_status
from charter.cli.options import DocumentName, Limit
from charter.cli.registry import command, register_group
from charter.cli.screen import Screen, TableRow
from charter.operations import documents

register_group("doc", "Inspect the spec documents committed on this branch.")


@command("doc list", "charter doc list --select tag:api")
def list_documents(
    cli: CliContext,
    select: Annotated[str | None, Option(metavar="SEL", help="Filter by document selector.")] = None,
    limit: Limit = None,
) -> Reply:
    """List the documents."""
    views = documents.list_documents(cli.project, select=select, limit=limit)

    def render(screen: Screen) -> None:
        rows = [
            [document.id, document.kind, style_status(document.status), style_id(document.version_id), document.title]
            for document in views
        ]
        columns = ["id", "kind", "status", "version", "title"]
        screen.print_table(columns, rows, empty="No documents. Commit a Markdown file under a spec root.")

    return Reply(views, render)


@command("doc show", "charter doc show auth")
def show_document(cli: CliContext, name: DocumentName) -> Reply:
    """Show a document."""
    document = documents.show_document(cli.project, name)

    def render(screen: Screen) -> None:
        screen.print_line((document.title, "bold"))
        screen.print_fields(
            ("id", document.id),
            ("path", document.repo_path),
            ("version", style_id(document.version_id)),
            ("kind", document.kind),
            ("status", style_status(document.status)),
            ("tags", ", ".join(document.tags)),
            ("depends on", ", ".join(document.depends_on)),
            ("governs", ", ".join(document.governs)),
        )
        print_problems(screen, document.problems)
        screen.print_line()
        screen.print_markdown(document.body.strip("\n"))
        if document.comments:
            screen.print_heading("Open comments")
            print_comments(screen, document.comments)

    return Reply(document, render)


@command("doc history", "charter doc history auth")
def show_history(cli: CliContext, name: DocumentName, limit: Limit = None) -> Reply:
    """List a document's versions on this branch, newest first."""
    revisions = documents.document_history(cli.project, name, limit=limit)
    rows: list[TableRow] = []
    for revision in revisions:
        version, change = style_id(revision.version_id), style_status(revision.change)
        commit, synced = style_id(revision.commit), format_time(revision.created_at)
        rows.append([version, change, commit, synced, revision.author or "", revision.subject or ""])
    columns = ["version", "change", "commit", "synced", "author", "subject"]
    return Reply(revisions, lambda screen: screen.print_table(columns, rows))


@command("doc diff", "charter doc diff auth --from 3f9a1c2")
def diff_document(
    cli: CliContext,
    name: DocumentName,
    old: Annotated[str | None, Option("--from", metavar="VERSION", help="Default: the version before --to.")] = None,
    new: Annotated[str | None, Option("--to", metavar="VERSION", help="Default: the current version.")] = None,
) -> Reply:
    """Show how a document changed between two versions."""
    result = documents.diff_document(cli.project, name, old, new)
    return Reply(result, lambda screen: screen.print_diff(result.diff))


@command("doc impact", "charter doc impact auth")
def show_impact(cli: CliContext, name: DocumentName) -> Reply:
    """Show the documents, code and consumers that an edit to a document would affect."""
    result = documents.document_impact(cli.project, name)

    def render(screen: Screen) -> None:
        screen.print_fields(
            ("document", result.document_id),
            ("consumers", ", ".join(result.consumer_ids) or "none"),
            ("governs", ", ".join(result.governs)),
            ("depends on", ", ".join(result.depends_on)),
        )
        screen.print_line()
        rows = [[dependant.id, dependant.via, dependant.title] for dependant in result.dependants]
        screen.print_table(["dependant", "through", "title"], rows, empty="No document depends on it.")

    return Reply(result, render)


@command("doc graph", "charter doc graph auth")
def show_graph(
    cli: CliContext,
    name: Annotated[str | None, Argument(metavar="DOC", help="Only documents linked to DOC. Default: all.")] = None,
) -> Reply:
    """Print the dependency graph as Mermaid, coloured by whether consumers have caught up."""
    from charter.operations.review import document_graph

    result = document_graph(cli.project, name)
    return Reply(result, lambda screen: screen.print_raw(result.mermaid))
