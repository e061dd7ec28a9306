"""The HTTP server, which listens only on the loopback interface."""

import secrets
import socket
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

import uvicorn

from charter.errors import InvalidError, UnavailableError
from charter.web.app import create_app
from charter.web.served_repository import ServedRepository

HOST = "127.0.0.1"


class WebServer(uvicorn.Server):
    def __init__(self, directories: Sequence[Path], tokens: Sequence[str], port: int) -> None:
        """Bind `port` (0 for any free port). `tokens` is parallel to `directories`, or empty to generate tokens."""
        is_valid = len({*tokens}) == len(tokens) == len(directories) and all(t and t.isascii() for t in tokens)
        if tokens and not is_valid:
            hint = "Give a different ASCII token for each, joined by commas, or unset it."
            raise InvalidError("CHARTER_TOKEN does not hold one token for each repository.", hint)
        tokens = tokens or [secrets.token_urlsafe(24) for _ in directories]
        self.repositories = dict(zip(tokens, map(ServedRepository, directories), strict=True))
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            message = f"Port {port} cannot be used: {error.strerror}."
            raise UnavailableError(message, "Choose another with --port.") from None
        # asyncio sets TCP_NODELAY only if the socket's `proto` is TCP. Without it, each response is delayed 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}"
        app = create_app(self.repositories)
        super().__init__(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", proxy_headers=False))

    def serve_until_stopped(self) -> None:
        try:
            self.run([self._socket])
        finally:
            for repository in self.repositories.values():
                repository.close()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        for repository in self.repositories.values():
            repository.begin_shutdown()
        self.should_exit = True
