"""`/` and `/page/...`"""

from importlib import resources

from fastapi import APIRouter
from starlette.responses import Response

from boltvoice.server.http.refusals import Refusal

router = APIRouter(include_in_schema=False)

# Not from `mimetypes`, which on Windows asks a registry that may call JavaScript plain text.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_FILES = {file.name: file for file in (resources.files("boltvoice.server.page") / "files").iterdir()}


@router.get("/")
def index() -> Response:
    return page_file("index.html")


@router.get("/page/{name}")
def page_file(name: str) -> Response:
    media_type = _MEDIA_TYPES.get(name.rpartition(".")[2])
    if name not in _FILES or media_type is None:
        raise Refusal(404, "not_found", "The page has no such file.")
    return Response(_FILES[name].read_bytes(), headers=_HEADERS, media_type=media_type)
