"""The editor's three-way merge: the endpoint, and the draft while a request fails or is pending."""

import httpx
import pytest

from tests.support import build_spec
from tests.web.test_workspace import browser, expect, ui  # noqa: F401
from tests.web.test_workspace import pytestmark as requires_chromium

MERGE_URL = "**/api/workspace/merge"
CONFLICT = "<<<<<<< yours\nx\n=======\ny\n>>>>>>> the file"


@pytest.mark.parametrize(
    ("base", "draft", "current", "expected"),
    [
        ("a\nb\nc\n", "é\nb\nc\n", "a\nb\n🎉\n", "é\nb\n🎉\n"),
        ("a\nb", "x\nb", "a\nb\nc", "x\nb\nc"),
        ("a\n", "x\n", "y\n", f"{CONFLICT}\n"),
        ("", "x", "y", CONFLICT),
    ],
)
def test_merge_returns_text_with_conflict_markers(api, base, draft, current, expected):
    response = api.post("/workspace/merge", json={"base": base, "draft": draft, "current": current})
    assert response.json() == {"text": expected, "isClean": CONFLICT not in expected}


def test_merge_rejects_binary_and_invalid_text(api):
    for draft in (r"\u0000", r"\ud800"):
        body = f'{{"base": "a", "draft": "{draft}", "current": "b"}}'
        response = api.post("/workspace/merge", content=body, headers={"content-type": "application/json"})
        assert response.status_code == 400


def test_merge_is_not_in_the_openapi_schema(repo, start_server):
    schema = httpx.get(f"{start_server(repo).url}/openapi.json", trust_env=False).text
    assert "/workspace/merge" not in schema
    assert "MergedDraft" not in schema


@requires_chromium
def test_draft_survives_failed_and_pending_merge_requests(repo, ui):  # noqa: F811
    textarea = ui.open_page("edit/auth").get_by_label("Markdown")
    textarea.fill(build_spec(p2="Mine."))
    repo.edit_spec(p4="Theirs.")

    ui.page.route(MERGE_URL, lambda route: route.fulfill(status=500), times=1)
    ui.click_button("Merge the two")
    expect(ui.page.get_by_role("status")).to_contain_text("The server failed (500)")
    expect(textarea).to_have_value(build_spec(p2="Mine."))
    ui.expect_http_error(500)

    def type_then_continue(route):
        textarea.fill(build_spec(p2="Mine.", p6="Typed during the request."))
        route.continue_()

    ui.page.route(MERGE_URL, type_then_continue)
    ui.click_button("Merge the two")
    expect(textarea).to_have_value(build_spec(p2="Mine.", p4="Theirs.", p6="Typed during the request."))
