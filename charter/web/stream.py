"""Server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import msgspec
from fastapi import Header, Request
from fastapi.responses import StreamingResponse

from charter.operations.activity import Feed, read_feed
from charter.web.served_repository import ServedRepository

POLL_SECONDS = 0.2
POLLS_BETWEEN_PINGS = 75


async def stream_events(
    request: Request, cursor: str | None = None, last_event_id: Annotated[str | None, Header()] = None
) -> StreamingResponse:
    """Stream the events after `cursor` or `Last-Event-ID`, or else new ones. A `state` message follows any change."""
    repository: ServedRepository = request.scope["repository"]
    first = await repository.run_in_thread(partial(read_feed, cursor=last_event_id or cursor))
    return StreamingResponse(_generate_messages(repository, first), media_type="text/event-stream")


async def _generate_messages(repository: ServedRepository, feed: Feed) -> AsyncIterator[bytes]:
    state, idle_polls = None, 0
    while not repository.is_closing:
        for item in feed.news:
            yield b"id: %b\ndata: %b\n\n" % (item.cursor.encode(), msgspec.json.encode(item.event))
        if state != (state := {"cursor": feed.cursor, "head": feed.head}):
            yield b"event: state\nid: %b\ndata: %b\n\n" % (feed.cursor.encode(), msgspec.json.encode(state))
        elif (idle_polls := idle_polls + 1) % POLLS_BETWEEN_PINGS == 0:
            yield b": ping\n\n"
        await asyncio.sleep(POLL_SECONDS)
        feed = await repository.run_in_thread(partial(read_feed, cursor=feed.cursor))
