"""What `/metrics` reports. No label ever holds a client's text."""

import contextlib
import time
from collections.abc import AsyncGenerator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from boltvoice.chat.messages import Prompt
from boltvoice.chat.output import Finished, Output
from boltvoice.engine.protocol import Engine, Request

_SECONDS = (0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2.5, 5, 10, 30, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.responses = Counter(
            "boltvoice_responses", "HTTP responses begun.", ["route", "status"], registry=registry
        )
        self.tokens = Counter(
            "boltvoice_tokens", "Tokens of finished generations.", ["kind"], registry=registry
        )
        self.generations = Gauge(
            "boltvoice_generations", "Generations that run or wait for a slot.", registry=registry
        )
        self.in_use = Gauge("boltvoice_in_use", "Places taken of each limit.", ["limit"], registry=registry)
        self.first_token = Histogram(
            "boltvoice_first_token_seconds",
            "From asking the engine to its first output, with any wait for a slot.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.first_sound = Histogram(
            "boltvoice_first_sound_seconds",
            "From the end of a user's speech to the reply's first sound.",
            buckets=_SECONDS,
            registry=registry,
        )


class CountResponses:
    """ASGI middleware. A route is labelled by its pattern, so that conversations' names stay out."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "")
                self._metrics.responses.labels(route, message["status"]).inc()
            await send(message)

        try:
            await self._app(scope, receive, counted)
        except Exception:
            self._metrics.responses.labels("", 500).inc()
            raise


class MeteredEngine:
    """An engine whose every generation is counted, whichever API asked for it."""

    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._engine = engine
        self._metrics = metrics

    @property
    def name(self) -> str:
        return self._engine.name

    @property
    def context(self) -> int:
        return self._engine.context

    @property
    def can_think(self) -> bool:
        return self._engine.can_think

    def count(self, prompt: Prompt) -> int:
        return self._engine.count(prompt)

    async def generate(self, request: Request) -> AsyncGenerator[Output, None]:
        metrics = self._metrics
        asked: float | None = time.perf_counter()
        with metrics.generations.track_inprogress():
            async with contextlib.aclosing(self._engine.generate(request)) as outputs:
                async for output in outputs:
                    if asked is not None:
                        metrics.first_token.observe(time.perf_counter() - asked)
                        asked = None
                    if isinstance(output, Finished):
                        for kind in ("cached", "read", "generated"):
                            metrics.tokens.labels(kind).inc(getattr(output.usage, kind))
                    yield output

    async def read_ahead(self, request: Request) -> None:
        await self._engine.read_ahead(request)

    async def aclose(self) -> None:
        await self._engine.aclose()
