"""The table of entry kinds, which drives validation, the CLI, the HTTP API and MCP."""

from typing import Literal

from charter.records.base import Model

EntryKind = Literal[
    "memory", "fact", "rule", "goal", "plan", "checklist", "question", "decision", "risk", "idea", "artifact",
    "answer", "note", "profile", "policy",
]  # fmt: skip

MEMORY_LIFETIMES = {
    "working": "24h",
    "episodic": "30d",
    "uncertainty": "30d",
    "semantic": None,
    "procedural": None,
    "instruction": None,
}
TOPICS = (
    "architecture", "decision", "pattern", "invariant", "domain-rule", "failure-mode", "integration", "performance",
    "security", "operations", "tooling", "constraint",
)  # fmt: skip
RETIRED_STATUSES = ("withdrawn", "superseded", "dropped", "abandoned")  # Never recalled or shown to an agent.
CONFIDENCES = ("hypothesis", "probable", "confirmed")
ARTIFACT_KINDS = ("research", "report", "snapshot", "critique", "concept", "audit")
PROVENANCES = ("user", "research", "code-audit", "conversation", "adr", "bug-resolution", "external-doc")


class Field(Model):
    name: str  # An attribute of `Entry`.
    flag: str
    help: str
    choices: tuple[str, ...] = ()
    default: str | None = None
    required: bool = False
    is_list: bool = False


class Move(Model):
    """A transition from a kind's initial status."""

    verb: str
    to: str
    help: str
    note: str | None = None  # The name of the required note, if any.


class Kind(Model, kw_only=True):
    name: EntryKind
    help: str
    example: str
    first_status: str = "active"
    fields: tuple[Field, ...] = ()
    moves: tuple[Move, ...] = ()
    row: str | None = None  # The name of its rows, if it has any.
    is_gate: bool = False  # Rows are fixed at creation, and completing one requires evidence.
    can_hold: bool = False
    is_editable: bool = True
    is_for_people: bool = False  # It constrains agents, so a run cannot write it.

    def list_transitions(self, status: str) -> list[Move]:
        return [*(self.moves if status == self.first_status else ()), *([] if status == WITHDRAW.to else [WITHDRAW])]

    @property
    def statuses(self) -> set[str]:
        return {self.first_status, *(move.to for move in self.list_transitions(self.first_status))}


WITHDRAW = Move("withdraw", "withdrawn", "Withdraw an entry. Entries that depend on it become suspect.", "reason")
_ABANDON = Move("abandon", "abandoned", "Close it as abandoned.", "reason")
_FLOW = Field("flow", "--flow", "The flow that it belongs to.")
_NAME = Field("name", "--name", "The entry's name.", required=True)

_KIND_DEFINITIONS = (
    Kind(
        name="memory",
        help="What one agent learnt. It may be wrong.",
        example="'The login tests need TZ=UTC' --kind procedural",
        fields=(Field("memory_kind", "--kind", "It sets the lifetime.", tuple(MEMORY_LIFETIMES), "semantic"),),
    ),
    Kind(
        name="fact",
        help="What the project has established.",
        example="'Sessions live in Redis' --topic architecture --provenance code-audit --cite auth",
        fields=(
            Field("topic", "--topic", "What it is about.", TOPICS, required=True),
            Field("provenance", "--provenance", "Where it comes from.", PROVENANCES, required=True),
            Field("confidence", "--confidence", "`confirmed` needs evidence.", CONFIDENCES, "probable"),
        ),
    ),
    Kind(
        name="rule",
        help="A constraint on work, included in every packet that it applies to.",
        example="'Log a password' --level never --select tag:auth",
        fields=(
            Field("level", "--level", "The requirement level.", ("must", "should", "never"), "must"),
            Field("selectors", "--select", "Only work on the documents that this selects.", is_list=True),
            Field("consumers", "--for", "Only this consumer.", is_list=True),
        ),
        is_for_people=True,
    ),
    Kind(
        name="goal",
        help="An objective, achieved only when each criterion has evidence.",
        example="'Faster login' --criterion 'p95 under 200 ms'",
        first_status="open",
        moves=(Move("achieve", "achieved", "Close it, once each criterion has evidence."), _ABANDON),
        row="criterion",
        is_gate=True,
    ),
    Kind(
        name="plan",
        help="Steps, which are work items, in waves by their dependencies.",
        example="'Move to Redis' --cite 3f9a --step 'Add the client' --step 'Add the config'",
        first_status="open",
        fields=(_FLOW,),
        moves=(Move("complete", "completed", "Close it, once each step is finished."), _ABANDON),
    ),
    Kind(
        name="checklist",
        help="A gate: the work of its phase waits until each row is done.",
        example="'Ready to ship' --phase release --flow v2 --row 'Migrations tried'",
        first_status="open",
        fields=(
            Field("phase", "--phase", "The phase that it guards.", required=True),
            Field("flow", "--flow", "The flow that the phase belongs to.", required=True),
        ),
        row="row",
        is_gate=True,
        can_hold=True,
        is_editable=False,
    ),
    Kind(
        name="question",
        help="An open question. The work items in --holds are blocked until it is answered.",
        example="'Per account or per address?' --holds 3f9a",
        first_status="open",
        moves=(Move("answer", "answered", "Answer it. The answer reaches the next packet.", "answer"),),
        can_hold=True,
    ),
    Kind(
        name="decision",
        help="A choice that was made. It is superseded, never edited.",
        example="'Use Redis for sessions' --rationale 'We run it already'",
        fields=(Field("rationale", "--rationale", "The reason for the decision."),),
        moves=(Move("supersede", "superseded", "Replace it with a new decision.", "decision"),),
        is_editable=False,
    ),
    Kind(
        name="risk",
        help="What could go wrong, open until it is mitigated or accepted.",
        example="'Redis has no replica' --severity high",
        first_status="open",
        fields=(Field("severity", "--severity", "Its impact.", ("low", "medium", "high", "critical"), "medium"),),
        moves=(
            Move("mitigate", "mitigated", "Say what was done about it.", "mitigation"),
            Move("accept", "accepted", "Accept the risk without mitigation.", "reason"),
        ),
    ),
    Kind(
        name="idea",
        help="What might be worth doing, until it is promoted or dropped.",
        example="'Offer passkeys'",
        first_status="open",
        moves=(Move("promote", "promoted", "Make a work item of it."), Move("drop", "dropped", "Reject it.", "reason")),
    ),
    Kind(
        name="artifact",
        help="A document that a flow produced, with its rows.",
        example="'Login audit' --kind audit --row 'No limit on resets'",
        fields=(
            Field("artifact_kind", "--kind", "The type of artifact.", ARTIFACT_KINDS, "report"),
            Field("body", "--body", "Its text."),
            _FLOW,
        ),
        row="row",
    ),
    Kind(
        name="answer",
        help="A model's answer, kept for reuse until it expires or what it cites changes.",
        example="'In Redis' --question 'Where are sessions kept?' --keep 7d --cite auth",
        fields=(Field("question", "--question", "What was asked.", required=True),),
        is_editable=False,
    ),
    Kind(name="note", help="A note in the activity log.", example="'Deployed to staging'", is_editable=False),
    Kind(
        name="profile",
        help="A named description of the project, which briefs include.",
        example="'Python 3.11 and Postgres' --name stack",
        fields=(_NAME,),
    ),
    Kind(
        name="policy",
        help="A named way of working, which briefs include.",
        example="'Release on Tuesdays' --name releases",
        fields=(_NAME,),
        is_for_people=True,
    ),
)
KINDS: dict[str, Kind] = {kind.name: kind for kind in _KIND_DEFINITIONS}
