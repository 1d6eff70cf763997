"""`/health` and `/metrics`"""

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import JSONResponse, PlainTextResponse, Response

from boltvoice.server.service import Served

router = APIRouter(tags=["operation"])


@router.get("/health", responses={503: {"description": "Loading, stopping, or unable to answer."}})
async def health(service: Served) -> JSONResponse:
    """`status` is `ready`, or in a 503 `loading`, `stopping` or `unavailable`. It needs no key."""
    if service.queue.closed:
        return JSONResponse({"status": "stopping"}, 503)
    if not service.ready:
        return JSONResponse({"status": "loading"}, 503)
    if parts := await service.failing_parts():
        return JSONResponse({"status": "unavailable", "failing": parts}, 503)
    return JSONResponse({"status": "ready"})


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: Served) -> Response:
    """Counters and timings in Prometheus's text format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
