"""Entry views: the stored record plus the fields derived from the current branch and time."""

from charter.context import Context
from charter.knowledge.staleness import StalenessChecker, Suspicion
from charter.records.base import Model, extend_record
from charter.records.entries import Entry, Session, derive_phase_id
from charter.records.events import Event
from charter.records.kinds import KINDS, RETIRED_STATUSES
from charter.records.runs import Request
from charter.records.work import WorkItem, WorkStatus
from charter.work.queue import get_item_status
from charter.work.readiness import list_prerequisites

STARTING_EVENTS = ("work.claimed", "work.waived", "agent.request.executing")


class Counts(Model):
    total: int
    done: int


class PlanStep(Model):
    id: str
    title: str
    status: WorkStatus
    depends_on: list[str]
    parent_id: str | None


class EntryView(Entry, kw_only=True, omit_defaults=False):
    """An entry with derived fields. `status` can also be `suspect`, `expired` or, for a checklist, `passed`."""

    suspicions: list[Suspicion]
    moves: list[str]  # The verbs of the allowed status transitions.
    counts: Counts | None  # Progress of a goal's or checklist's rows, or of a plan's steps.
    waves: list[list[PlanStep]]
    written_before_phase: bool | None

    @property
    def is_current(self) -> bool:
        """Whether the entry is still valid, and so can be shown to an agent."""
        return self.status not in (*RETIRED_STATUSES, "expired")


class EntryViewer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._index = context.index
        self._staleness = StalenessChecker(context.view)

    def build_view(self, entry: Entry) -> EntryView:
        kind = KINDS[entry.kind]
        suspicions = self._staleness.find_suspicions(entry) if entry.citations and entry.status != "withdrawn" else []
        waves = self._build_waves(entry) if entry.kind == "plan" else []
        steps_done = [step.status in ("done", "ignored") for wave in waves for step in wave]
        done = [row.done for row in entry.rows] if kind.is_gate else steps_done
        moves = [transition.verb for transition in kind.list_transitions(entry.status)]
        return extend_record(
            entry,
            EntryView,
            status=self._derive_status(entry, bool(suspicions)),
            suspicions=suspicions,
            moves=[*moves, *["reaffirm"] * bool(suspicions and entry.kind != "answer")],
            counts=Counts(len(done), sum(done)) if kind.is_gate or entry.kind == "plan" else None,
            waves=waves,
            written_before_phase=self._is_written_before_phase(entry) if entry.phase else None,
        )

    def _derive_status(self, entry: Entry, is_suspect: bool) -> str:
        if entry.status != KINDS[entry.kind].first_status:
            return entry.status
        if (entry.expires_at and entry.expires_at <= self._context.now) or self._has_outlived_session(entry):
            return "expired"
        if entry.kind == "checklist" and not entry.is_blocking:
            return "passed"
        return "suspect" if is_suspect and entry.status == "active" else entry.status

    def _has_outlived_session(self, entry: Entry) -> bool:
        if entry.memory_kind != "working" or not entry.session_id:
            return False
        session, run = self._index.get(Session, entry.session_id), self._index.get(Request, entry.session_id)
        return bool((session and session.ended_at) or (run and run.status != "executing"))

    def _build_waves(self, plan: Entry) -> list[list[PlanStep]]:
        """Group the steps of `plan` into topological levels. Steps in a cycle, which a merge can create, come last."""
        pending = {item.id: item for item in self._index.find(WorkItem, plan_id=plan.id)}
        deps = {item_id: {*list_prerequisites(self._context, item)} for item_id, item in pending.items()}
        waves: list[list[PlanStep]] = []
        while pending:
            ready = [item for item in pending.values() if deps[item.id].isdisjoint(pending)] or list(pending.values())
            waves.append([])
            for item in ready:
                status = get_item_status(self._context, item)
                waves[-1].append(PlanStep(item.id, item.title, status, item.depends_on, item.parent_id))
                del pending[item.id]
        return waves

    def _is_written_before_phase(self, checklist: Entry) -> bool:
        """Return whether `checklist` was created before any work item that it blocks was started."""
        in_phase = self._index.find(WorkItem, phase_id=derive_phase_id(checklist.flow, checklist.phase or ""))
        for item_id in (*checklist.holds, *(item.id for item in in_phase)):
            starts = [event for event in self._index.find(Event, work_item_id=item_id) if event.type in STARTING_EVENTS]
            runs = [run for run in self._index.find(Request, work_item_ids=item_id) if run.status != "planned"]
            if any(start.created_at < checklist.created_at for start in (*starts, *runs)):
                return False
        return True
