"""The web page: plain files, which talk to `/v1/realtime`."""

from boltvoice.server.page.routes import router

__all__ = ["router"]
