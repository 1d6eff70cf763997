"""OpenAI's Realtime API, in its GA form, over a WebSocket."""

from boltvoice.server.realtime.route import router

__all__ = ["router"]
