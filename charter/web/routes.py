"""The HTTP route table. Each operation's signature defines the route's parameters and response type."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from charter.operations import (
    activity,
    checks,
    claims,
    comments,
    consumers,
    documents,
    editing,
    entries,
    events,
    moves,
    packets,
    patches,
    proposing,
    recall,
    requests,
    review,
    runs,
    sessions,
    sharing,
    spans,
    status,
    sync,
    waivers,
    work,
    workspace,
)
from charter.web import rendering


class Route(NamedTuple):
    method_and_path: str
    """The HTTP method and path. `{id}` is the operation's first argument."""
    operation: Callable[..., Any]
    aliases: Mapping[str, Sequence[str]] = {}
    is_slow: bool = False
    """Whether the operation may block on an agent or a remote."""
    pages_from_end: bool = False
    """Whether the first page is the end of the list, which is sorted oldest first."""
    include_in_schema: bool = True
    operation_id: str | None = None
    """The name in the OpenAPI schema, if it is not the name of `operation`."""


ID_ALIASES = {"document": ["documentId"], "consumer": ["consumerId"], "span": ["spanId"], "work": ["workItemId"]}
OFFSET_ALIASES = {"start": ["startOffset"], "end": ["endOffset"]}
CONSUMER_ALIASES = {"consumer_id": ["id"], "match_queued": ["matchExistingQueuedWork"]}

ROUTES = (
    Route("GET /project", workspace.show_project),
    Route("GET /status", status.get_status, operation_id="status"),
    Route("GET /check", checks.check_project, operation_id="check"),
    Route("POST /sync", sync.sync_project, operation_id="sync"),
    Route("POST /push", sharing.push_state, is_slow=True, operation_id="push"),
    Route("POST /pull", sharing.pull_state, is_slow=True, operation_id="pull"),
    Route("GET /log", events.read_audit_log, operation_id="log"),
    Route("GET /chains", events.log_tree),
    Route("GET /feed", activity.read_feed),
    Route("GET /events", events.list_events, {"event_type": ["type"]}, pages_from_end=True),
    Route("GET /events/{id}", events.show_event),
    Route("GET /review", review.review_range, {"commits": ["range"]}, operation_id="review"),
    Route("GET /trace", review.trace_file, operation_id="trace"),
    Route("GET /graph", review.document_graph, {"name": ["document"]}),
    # A document id may contain slashes, so it is the last path segment.
    Route("GET /documents", documents.list_documents),
    Route("GET /documents/{id:path}", documents.show_document),
    Route("GET /history/{id:path}", documents.document_history),
    Route("GET /diff/{id:path}", documents.diff_document, {"old": ["from"], "new": ["to"]}),
    Route("GET /impact/{id:path}", documents.document_impact),
    Route("GET /rendered/{id:path}", rendering.render_document),
    Route("GET /source/{id:path}", editing.read_source),
    Route("PUT /source/{id:path}", editing.write_source, is_slow=True),
    Route("POST /workspace/merge", editing.merge_draft, include_in_schema=False),
    Route("GET /spans", spans.list_spans),
    Route("POST /spans", spans.add_span, OFFSET_ALIASES),
    Route("GET /spans/{id}", spans.show_span),
    Route("PATCH /spans/{id}", spans.update_span),
    Route("GET /comments", comments.list_comments),
    Route("POST /comments", comments.add_comment, {**OFFSET_ALIASES, "consumer": ["assignedConsumerId", "consumerId"]}),
    Route("GET /comments/{id}", comments.show_comment),
    Route("POST /comments/{id}/replies", comments.reply_to_comment),
    Route("POST /comments/{id}/assign", comments.assign_comment),
    Route("POST /comments/{id}/resolve", comments.resolve_comment),
    Route("GET /consumers", consumers.list_consumers),
    Route("POST /consumers", consumers.add_consumer, CONSUMER_ALIASES),
    Route("GET /consumers/{id}", consumers.show_consumer),
    Route("PATCH /consumers/{id}", consumers.update_consumer, CONSUMER_ALIASES),
    Route("POST /consumers/{id}/match-queued", consumers.match_queued),
    Route("GET /work-items", work.list_work),
    Route("POST /work-items", work.add_work),
    Route(
        "POST /work-items/claim",
        claims.claim_work,
        {"name": ["workItemId"], "claimant": ["as"]},
        is_slow=True,
        operation_id="claim_work_next",
    ),
    Route("POST /work-items/waive", waivers.waive_work, {"names": ["workItemIds"], "commits": ["range"]}, is_slow=True),
    Route("GET /work-items/{id}", work.show_work),
    Route("GET /work-items/{id}/why", work.explain_work),
    Route("POST /work-items/{id}/claim", claims.claim_work, {"claimant": ["as"]}, is_slow=True),
    Route("POST /work-items/{id}/packet", claims.fetch_packet, is_slow=True),
    Route("POST /work-items/{id}/renew", claims.renew_work, is_slow=True),
    Route("POST /work-items/{id}/release", claims.release_work, is_slow=True),
    Route("POST /work-items/{id}/report", claims.report_work, is_slow=True),
    Route("POST /work-items/{id}/retry", claims.retry_work, is_slow=True),
    Route("GET /packets", packets.list_packets, pages_from_end=True),
    Route("GET /packets/{id}", packets.show_packet),
    Route("GET /packets/{id}/verify", packets.verify_packet),
    Route("POST /packets/{id}/replay", runs.replay_packet, is_slow=True),
    Route("GET /requests", requests.list_requests, pages_from_end=True),
    Route("POST /requests", workspace.create_requests, is_slow=True),
    Route("GET /requests/{id}", requests.show_request),
    Route("GET /requests/{id}/packet", workspace.show_request_packet),
    Route("GET /requests/{id}/logs", requests.request_logs),
    Route("POST /requests/{id}/cancel", requests.cancel_request, is_slow=True),
    Route("POST /requests/{id}/apply", patches.apply_request),
    Route("POST /requests/{id}/undo", patches.undo_request),
    Route("GET /proposals", patches.list_proposals, pages_from_end=True),
    Route("GET /proposals/{id}", patches.show_proposal),
    Route("POST /proposals/{id}/apply", patches.apply_proposal),
    Route("POST /proposals/{id}/reject", patches.reject_proposal),
    Route("GET /kinds", entries.list_kinds),
    Route("GET /entries", entries.list_entries, pages_from_end=True),
    Route("POST /entries", entries.add_entry),
    Route("GET /entries/{id}", entries.show_entry),
    Route("PATCH /entries/{id}", entries.update_entry),
    Route("GET /entries/{id}/history", entries.entry_history),
    Route("POST /entries/{id}/rows", entries.mark_row),
    Route("POST /entries/{id}/moves", moves.move_entry),
    Route("POST /entries/{id}/promote", moves.promote_entry),
    Route("POST /entries/{id}/propose", proposing.propose_entry),
    Route("POST /recall", recall.search_knowledge, operation_id="recall"),
    Route("GET /witnesses", recall.list_witnesses, pages_from_end=True),
    Route("GET /witnesses/{id}", recall.show_witness),
    Route("POST /answers/find", recall.find_answer),
    Route("GET /brief", recall.build_brief, operation_id="brief"),
    Route("GET /sessions", sessions.list_sessions, pages_from_end=True),
    Route("POST /sessions", sessions.start_session),
    Route("GET /sessions/{id}", sessions.show_session),
    Route("POST /sessions/{id}/heartbeat", sessions.record_heartbeat, operation_id="heartbeat"),
    Route("POST /sessions/{id}/end", sessions.end_session, is_slow=True),
    Route("GET /activity", activity.list_activity, pages_from_end=True),
    Route("POST /activity/new", activity.catch_up),
    Route("GET /workspace/overview", workspace.show_overview),
    Route("GET /workspace/board", workspace.show_board),
    Route("GET /workspace/packets/{id}", workspace.show_part_texts),
)
