"""The review page's own files. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).with_name("static")
_KINDS = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def is_public(path: str) -> bool:
    return path == "/" or path.startswith("/static/")


@router.get("/")
def index() -> Response:
    return static("index.html")


@router.get("/static/{name}")
def static(name: str) -> Response:
    for file in _FOLDER.iterdir():
        if file.name == name and file.suffix in _KINDS:
            return Response(file.read_bytes(), headers=_HEADERS, media_type=_KINDS[file.suffix])
    raise HTTPException(404)
