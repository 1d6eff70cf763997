"""`/health` and `/metrics`"""

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import JSONResponse, PlainTextResponse, Response

from boltvoice.server.service import Served

router = APIRouter(tags=["operation"])


@router.get("/health", responses={503: {"description": "Still loading."}})
async def health(service: Served) -> JSONResponse:
    """`{"status": "ready"}`, or a 503 with `{"status": "loading"}`. It needs no key."""
    if service.ready:
        return JSONResponse({"status": "ready"})
    return JSONResponse({"status": "loading"}, 503)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: Served) -> Response:
    """Counters and timings in Prometheus's text format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
