"""The search commands: `recall`, `witness`, `brief` and `answer find`."""

from typing import Annotated

from typer import Argument, Option

from charter.cli.context import CliContext, Reply
from charter.cli.formats import format_time, style_id, style_status
from charter.cli.options import ID_HELP, DocumentFilter, IdempotencyKey, Limit, Vector, build_id_option, parse_vector
from charter.cli.registry import command, register_group
from charter.cli.screen import Screen, TableRow
from charter.records.entries import Hit
from charter.text import format_count

MAX_HIT_LINES = 12

register_group("witness", "Inspect search results saved by `recall --witness`.")


@command("recall", "charter recall 'where are sessions kept' --kind fact")
def search_knowledge(
    cli: CliContext,
    query: Annotated[str, Argument(metavar="QUERY", help="Search terms. There are no operators.")],
    kinds: Annotated[
        list[str] | None, Option("--kind", metavar="KIND", help="A kind of entry, or `spec`. Repeatable.")
    ] = None,
    topic: Annotated[str | None, Option("--topic", metavar="TOPIC", help="Only facts on this topic.")] = None,
    document: Annotated[
        str | None,
        build_id_option("document", "--document", "DOC", "Only this spec, and the entries that depend on it."),
    ] = None,
    by: Annotated[str | None, Option(metavar="NAME", help="Only entries by this author.")] = None,
    limit: Limit = None,
    budget: Annotated[int | None, Option(min=0, metavar="BYTES", help="Maximum total text size.")] = None,
    vector: Vector = None,
    semantic: Annotated[bool, Option("--semantic", help="Add semantic search. First use downloads a model.")] = False,
    witness: Annotated[bool, Option("--witness", help="Save the results as a witness.")] = False,
    idempotency_key: IdempotencyKey = None,
) -> Reply:
    """Search entries and this branch's specs. --limit defaults to 10."""
    from charter.operations import recall

    with cli.err.show_spinner("Searching"):
        result = recall.search_knowledge(
            cli.project,
            query,
            kinds=kinds or (),
            topic=topic,
            document=document,
            by=by,
            limit=limit,
            budget=budget,
            vector=parse_vector(vector),
            semantic=semantic,
            witness=witness,
            idempotency_key=idempotency_key,
        )

    def render(screen: Screen) -> None:
        for hit in result.hits:
            _print_hit(screen, hit, MAX_HIT_LINES)
        if result.omitted:
            screen.print_line((f"The budget left out {format_count(result.omitted, 'hit')}.", "yellow"))
        elif not result.hits:
            screen.print_line(("Nothing matches.", "dim"))
        if result.witness_id:
            screen.print_line("Kept as witness ", style_id(result.witness_id), ".")

    return Reply(result, render)


@command("witness list", "charter witness list --limit 5")
def list_witnesses(cli: CliContext, limit: Limit = None) -> Reply:
    """List witnesses, oldest first. --limit selects the newest."""
    from charter.operations import recall

    witnesses = recall.list_witnesses(cli.project, limit=limit)
    rows: list[TableRow] = [
        [
            style_id(witness.id),
            format_time(witness.created_at),
            witness.created_by,
            str(len(witness.hits)),
            witness.query,
        ]
        for witness in witnesses
    ]
    empty = "None. Try: charter recall QUERY --witness"
    return Reply(witnesses, lambda screen: screen.print_table(["id", "when", "by", "hits", "text"], rows, empty=empty))


@command("witness show", "charter witness show 3f9a")
def show_witness(cli: CliContext, name: Annotated[str, Argument(metavar="ID", help=ID_HELP)]) -> Reply:
    """Show saved search results, and which of them have changed since."""
    from charter.operations import recall

    witness = recall.show_witness(cli.project, name)

    def render(screen: Screen) -> None:
        author_line = f"{witness.created_by}, {format_time(witness.created_at)}"
        screen.print_fields(("witness", witness.id), ("query", witness.query), ("by", author_line))
        for hit, current in zip(witness.hits, witness.current, strict=True):
            screen.print_line()
            _print_hit(screen, hit)
            if current.changed:
                screen.print_line(("Today: ", "bold yellow"), style_status(current.status))
            if current.text and current.text != hit.text:
                _print_excerpt(screen, current.text)

    return Reply(witness, render)


@command("brief", "charter brief 'rate limits' --document auth")
def show_brief(
    cli: CliContext,
    query: Annotated[str | None, Argument(metavar="QUERY", help="The topic of the work.")] = None,
    document: DocumentFilter = None,
    consumer: Annotated[
        str | None, build_id_option("consumer", "--consumer", "ID", "Only the rules for this consumer.")
    ] = None,
    budget: Annotated[int | None, Option(metavar="BYTES", help="Maximum output size. Default: 16,000.")] = None,
) -> Reply:
    """Print the context for a task: rules, specs, facts, open entries and memories."""
    from charter.operations import recall

    max_bytes = recall.DEFAULT_BRIEF_BYTES if budget is None else budget
    result = recall.build_brief(cli.project, query, document=document, consumer=consumer, budget=max_bytes)
    return Reply(result, lambda screen: screen.print_text(result.text))


@command("answer find", "charter answer find 'Where are sessions kept?'")
def find_answer(
    cli: CliContext,
    question: Annotated[str, Argument(metavar="QUESTION", help="The question to look up.")],
    vector: Vector = None,
    similarity: Annotated[
        float | None, Option(metavar="COSINE", help="Also match questions with at least this similarity to --vector.")
    ] = None,
) -> Reply:
    """Print the cached answer to a question, unless it has expired or its citations have changed."""
    from charter.operations import recall

    result = recall.find_answer(cli.project, question, vector=parse_vector(vector), similarity=similarity)

    def render(screen: Screen) -> None:
        if result.answer is None:
            cli.err.print_line(("No cached answer matches.", "dim"))
            return
        cli.err.print_line("Answer ", style_id(result.answer.id), f", to: {result.answer.question}")
        screen.print_text(result.answer.text)

    return Reply(result, render)


def _print_hit(screen: Screen, hit: Hit, max_lines: int | None = None) -> None:
    location = (f"{hit.repo_path}:{hit.line}", "blue") if hit.repo_path else style_id(hit.id)
    status = () if hit.status == "active" else ("  ", style_status(hit.status))
    screen.print_line(location, f"  {hit.kind}", *status, (f"  {hit.heading}" if hit.heading else "", "dim"))
    _print_excerpt(screen, hit.text, max_lines)


def _print_excerpt(screen: Screen, text: str, max_lines: int | None = None) -> None:
    lines = [line for line in text.split("\n") if line.strip()]
    for line in lines[:max_lines]:
        screen.print_line(f"    {line}")
    if omitted_count := len(lines) - len(lines[:max_lines]):
        screen.print_line((f"    … and {format_count(omitted_count, 'more line')}", "dim"))
