"""Serves the browser console's files. They hold no data: all that it shows comes over the gateway protocol."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"  # the browser then refuses to parse a string as HTML
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-cache",  # names carry no version, so the browser must ask whether a file has changed
}


@cache
def _files() -> dict[str, tuple[bytes, str, str]]:
    """Each name's content, type and ETag. The tag comes from the content, so all replicas agree on it."""
    return {
        path.relative_to(_FOLDER).as_posix(): (content, _TYPES[path.suffix], f'"{digest[:20]}"')
        for path in _FOLDER.rglob("*")
        if path.suffix in _TYPES
        for content in [path.read_bytes()]
        for digest in [hashlib.sha256(content).hexdigest()]
    }


async def _serve(request: Request) -> Response:
    if (file := _files().get(request.path_params.get("name", "index.html"))) is None:
        return PlainTextResponse("Not Found", 404)
    content, media_type, etag = file
    headers = _HEADERS | {"etag": etag}
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, media_type=media_type, headers=headers)


ROUTES = [Route("/", _serve), Route("/console/{name:path}", _serve)]
