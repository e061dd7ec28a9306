from typing import Annotated

from typer import Option

from charter.cli.context import CliContext, Reply
from charter.cli.formats import format_paths, format_time, print_next_step, style_id, style_status
from charter.cli.options import Limit, ProposalName
from charter.cli.registry import command, register_group
from charter.cli.screen import Screen, TableRow
from charter.operations import patches
from charter.records.runs import ProposalStatus
from charter.text import format_list, shorten_id

register_group("proposal", "Apply or reject edits that runs made outside their permitted paths.")


@command("proposal list", "charter proposal list --status open")
def list_proposals(
    cli: CliContext,
    status: Annotated[ProposalStatus | None, Option(help="Filter by status.")] = None,
    limit: Limit = None,
) -> Reply:
    """List proposals, oldest first."""
    proposals = patches.list_proposals(cli.project, status=status, limit=limit)
    rows: list[TableRow] = []
    for proposal in proposals:
        status_label, created = style_status(proposal.status), format_time(proposal.created_at)
        rows.append([style_id(proposal.id), status_label, proposal.consumer_id, created, format_list(proposal.paths)])
    columns = ["id", "status", "from", "when", "paths"]
    return Reply(proposals, lambda screen: screen.print_table(columns, rows, empty="No proposals."))


@command("proposal show", "charter proposal show 3f9a")
def show_proposal(cli: CliContext, name: ProposalName) -> Reply:
    """Show a proposal and its patch."""
    proposal = patches.show_proposal(cli.project, name)

    def render(screen: Screen) -> None:
        screen.print_fields(
            ("proposal", proposal.id),
            ("status", style_status(proposal.status)),
            ("from", proposal.consumer_id),
            ("run", style_id(proposal.request_id)),
            ("entry", style_id(proposal.entry_id)),
            ("in your tree", "yes" if proposal.in_tree else "no"),
            ("reason", proposal.reason),
        )
        screen.print_line()
        screen.print_diff(proposal.patch)
        if proposal.status == "open":
            screen.print_heading("Next")
            print_next_step(screen, f"charter proposal apply {shorten_id(proposal.id)}")
            print_next_step(screen, f"charter proposal reject {shorten_id(proposal.id)}")

    return Reply(proposal, render)


@command("proposal apply", "charter proposal apply 3f9a")
def apply_proposal(cli: CliContext, name: ProposalName) -> Reply:
    """Accept an open or rejected proposal, and write it into the working tree for you to commit."""
    proposal = patches.apply_proposal(cli.project, name)
    message = f". Commit {format_paths(proposal.paths)} to make it count."
    return Reply(proposal, lambda screen: screen.print_line(("Applied", "green"), message))


@command("proposal reject", "charter proposal reject 3f9a --reason 'The spec is right'")
def reject_proposal(
    cli: CliContext,
    name: ProposalName,
    reason: Annotated[str | None, Option(metavar="TEXT", help="The reason to record.")] = None,
    keep_files: Annotated[bool, Option("--keep-files", help="Record the rejection, and edit no file.")] = False,
) -> Reply:
    """Reject a proposal, and remove its changes from the working tree and the index."""
    proposal = patches.reject_proposal(cli.project, name, reason=reason, keep_files=keep_files)

    def render(screen: Screen) -> None:
        if proposal.modified_paths:
            screen.print_line(f"Rejected. Removed its changes from {format_paths(proposal.modified_paths)}.")
            screen.print_line(f"`charter proposal apply {shorten_id(proposal.id)}` brings them back.")
        else:
            screen.print_line("Rejected. No file was changed.")
        if proposal.committed_paths:
            paths = format_paths(proposal.committed_paths)
            screen.print_line(f"HEAD still has its changes to {paths} until you commit.")

    return Reply(proposal, render)
