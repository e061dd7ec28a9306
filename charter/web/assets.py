"""Serves the workspace's static files from memory, under a content-hashed URL prefix that browsers can cache."""

from http import HTTPStatus
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from charter.records.base import derive_id

STATIC_DIRECTORY = Path(__file__).with_name("static")
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
IMMUTABLE_HEADERS = {"cache-control": "max-age=31536000, immutable"}


class Assets:
    def __init__(self) -> None:
        files = sorted(file for file in STATIC_DIRECTORY.rglob("*") if file.suffix in MEDIA_TYPES)
        contents = {file.relative_to(STATIC_DIRECTORY).as_posix(): file.read_bytes() for file in files}
        prefix = f"/static/{derive_id(contents)}/"
        self._contents = {prefix + name: content for name, content in contents.items()}
        # Preloading fetches all modules in parallel, instead of one import level at a time.
        preloads = "".join(f'<link rel="modulepreload" href="{url}">' for url in self._contents if url.endswith(".js"))
        page = (STATIC_DIRECTORY / "index.html").read_text(encoding="utf-8")
        self._page = page.replace("/static/", prefix).replace("</head>", f"{preloads}</head>")

    async def serve_page(self, _: Request) -> Response:
        return HTMLResponse(self._page)

    async def serve_file(self, request: Request) -> Response:
        url = request.scope["path"]
        if url not in self._contents:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return Response(self._contents[url], media_type=MEDIA_TYPES[Path(url).suffix], headers=IMMUTABLE_HEADERS)
