"""The state that a tool call shares between the server's event loop and its worker thread."""

from dataclasses import dataclass, field

from charter.errors import CharterError
from charter.project.project import Project
from charter.records.events import Authority
from charter.store.index import Index
from charter.store.transaction import Transaction


@dataclass
class CallState:
    is_cancelled: bool = False
    progress_message: str | None = None
    warnings: list[str] = field(default_factory=list)


class CallProject(Project):
    """A project that starts no transaction for a cancelled call. One that has started still commits."""

    call: CallState

    def create_transaction(self, index: Index, authority: Authority) -> Transaction:
        if self.call.is_cancelled and authority != "importer.sync":
            raise CharterError("The tool call was cancelled.", code="cancelled")
        return super().create_transaction(index, authority)
