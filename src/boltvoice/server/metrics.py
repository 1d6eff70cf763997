"""What `/metrics` reports. No label ever holds a client's text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
        self.turns = Counter("boltvoice_turns", "Agents' turns.", ["agent", "outcome"], registry=registry)
        self.turn_seconds = Histogram(
            "boltvoice_turn_seconds",
            "From a turn's start until its last word is written, or it fails.",
            ["agent", "outcome"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.tool_calls = Counter(
            "boltvoice_tool_calls", "Calls that have ended.", ["agent", "tool", "status"], registry=registry
        )
        self.tool_seconds = Histogram(
            "boltvoice_tool_seconds",
            "How long calls ran, without any wait for approval.",
            ["agent", "tool"],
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
