"""A parameter that is given twice over HTTP is used twice, or refused."""

from tests.support import build_spec


def test_a_repeated_parameter_is_refused(repo, api):
    headers = {"content-type": "application/json"}
    replies = {
        "status": api.get("/work-items?status=queued&status=done"),
        "document": api.get("/work-items?documentId=auth&document=other"),
        "title": api.post("/work-items", content='{"title": "A", "title": "B"}', headers=headers),
        "consumer": api.post("/work-items", json={"title": "A", "consumerId": "a", "consumer": "b"}),
    }
    for name, reply in replies.items():
        error = reply.json()["error"]
        assert (reply.status_code, error["code"], name in error["message"]) == (400, "usage", True)
    assert repo.list_work() == []


def test_waive_takes_one_document_or_a_list(repo, api):
    repo.add_consumer("impl")
    repo.commit({f"spec/{name}.md": build_spec(name) for name in ("pay", "mail", "search")})
    for document, expected_count in (("pay", 1), (["mail", "search"], 2)):
        reply = api.post("/work-items/waive", json={"documentId": document, "reason": "Not needed"})
        assert len(reply.json()["workItemIds"]) == expected_count
    assert repo.list_queued_ids() == []
