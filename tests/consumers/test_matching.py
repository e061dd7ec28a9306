"""The subscription and selector rules in docs/consumers.md."""

import pytest

from charter.consumers.matching import MatchSubject, match_consumer_ids, matches_selector
from charter.records.consumers import Consumer
from tests.builders import build_document

DOCUMENT = build_document(tags=["public"], kind="adr", status="draft")
EDIT = MatchSubject("spec-change", "spec.document.upserted", [DOCUMENT])
DELETION = EDIT._replace(event_type="spec.document.deleted")
TAG_REMOVAL = EDIT._replace(documents=[build_document(), DOCUMENT])
TASK = MatchSubject("manual", "work.created")


@pytest.mark.parametrize(
    ("matching_selector", "other_selector"),
    [
        ("users", "user"),
        ("api/users-api.md", "users-api.md"),
        ("api/", "ap/"),
        ("spec/**/*-api.md", "api/*.md"),
        ("tag:public", "tag:private"),
        ("kind:adr", "kind:spec"),
        ("status:draft", "status:active"),
    ],
)
def test_each_selector_type_matches_its_field(matching_selector, other_selector):
    assert matches_selector(matching_selector, DOCUMENT)
    assert not matches_selector(other_selector, DOCUMENT)


@pytest.mark.parametrize(
    ("settings", "subject", "expected_ids"),
    [
        ({}, EDIT, ["impl"]),
        ({}, DELETION, ["impl"]),
        ({}, TASK, []),
        ({}, TASK._replace(kind="agent-request"), []),
        ({}, TASK._replace(assignee="impl"), ["impl"]),
        ({"event_types": ["manual"]}, TASK, ["impl"]),
        ({"event_types": ["manual"]}, TASK._replace(assignee="docs"), []),
        ({"event_types": ["manual"]}, EDIT, []),
        ({"event_types": ["spec.*"]}, DELETION, ["impl"]),
        ({"event_types": ["spec.document.deleted"]}, EDIT, []),
        ({"document_selectors": ["auth"]}, EDIT, []),
        ({"document_selectors": ["auth", "api/"]}, EDIT, ["impl"]),
        ({"document_selectors": ["tag:public"]}, TAG_REMOVAL, ["impl"]),
        ({"prompt_document_ids": ["users"]}, EDIT, []),
        ({"prompt_document_ids": ["users"], "document_selectors": ["users"]}, EDIT, ["impl"]),
        ({"status": "paused"}, EDIT, ["impl"]),
        ({"status": "archived"}, EDIT, []),
    ],
)
def test_a_consumer_matches_by_status_assignee_subscription_and_selector(settings, subject, expected_ids):
    assert match_consumer_ids([Consumer(id="impl", **settings)], subject) == expected_ids
