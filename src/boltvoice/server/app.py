"""The list of routes, and what stands before them."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import Response

from boltvoice.errors import BoltvoiceError
from boltvoice.server import operation
from boltvoice.server.guard import Access, Guard
from boltvoice.server.refusals import as_refusal
from boltvoice.server.service import Service


def create_app(service: Service, access: Access) -> FastAPI:
    # FastAPI's two documentation pages load scripts from other sites.
    app = FastAPI(title="boltvoice", version=version("boltvoice"), docs_url=None, redoc_url=None)
    app.state.service = service
    app.include_router(operation.router)
    for kind in (BoltvoiceError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, access=access)
    if access.origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"]
        )
    return app


async def _refuse(connection: HTTPConnection, error: Exception) -> Response:
    return as_refusal(error).response
