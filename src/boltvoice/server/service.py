"""What every route shares: the model, the agents, their speech, the bounds and the metrics."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from boltvoice.agent.definition import Agent
from boltvoice.agent.model import Model
from boltvoice.agent.window import Options, Window
from boltvoice.errors import InputError
from boltvoice.server.admission import Admission
from boltvoice.server.completions.agents import AgentAnswers
from boltvoice.server.completions.bare import BareAnswers
from boltvoice.server.conversations.named import Directory
from boltvoice.server.engine import ServedEngine
from boltvoice.server.http.callers import Callers
from boltvoice.server.http.refusals import Refusal, try_later
from boltvoice.server.metrics import Metrics
from boltvoice.server.prefixes import KeptPrefixes
from boltvoice.server.speech_models import SpeechModels
from boltvoice.settings import limits, prefixes_dir
from boltvoice.speech.loading import Speech

RECIPE_NAME = "nemotron-bolt"
"""What NVIDIA's recipe calls the model. Here it means whichever model is loaded, with no agent."""
_GRACE_SECONDS = 3


class Service:
    """It exists before the model does, so that the port can say "loading"."""

    def __init__(
        self,
        agents: Sequence[Agent],
        speech: SpeechModels | None = None,
        *,
        keep_prompts: bool = True,
        max_tokens: int | None = None,
    ) -> None:
        """`keep_prompts` lets clients' prompts into the disk cache. `max_tokens` is for the bare model."""
        self.agents = _by_name(agents)
        """In the order given. The first is the default."""
        self.speech = speech or SpeechModels()
        self.queue = Admission(limits().queue, "requests under way", "BOLTVOICE_MAX_QUEUE")
        """Hold a `place()` while the engine, the recogniser or a voice works for a request."""
        self.sockets = Admission(limits().sockets, "open sockets and event streams", "BOLTVOICE_MAX_SOCKETS")
        """Hold a `place()` for the life of a connection."""
        self.callers = Callers()
        self.conversations = Directory()
        self.bare_answers = BareAnswers(max_tokens)
        self.agent_answers = AgentAnswers()
        self.metrics = Metrics()
        self.metrics.in_use.labels("conversations").set_function(lambda: len(self.conversations.open))
        self.metrics.in_use.labels("queue").set_function(lambda: self.queue.taken)
        self.metrics.in_use.labels("sockets").set_function(lambda: self.sockets.taken)
        self._keep_prompts = keep_prompts
        self._model: Model | None = None

    def start(self, model: Model) -> None:
        """Begin to answer. The caller still closes the model."""
        windows = [Window(Options(agent, model.max_tokens), model.engine) for agent in self.agents.values()]
        own = [(window.system, window.tools) for window in windows]
        prefixes = KeptPrefixes(own, prefixes_dir() if self._keep_prompts else None)
        model.engine = ServedEngine(model.engine, self.metrics, prefixes)
        self._model = model

    async def stop(self) -> None:
        """End the named conversations and their streams. Other requests get a moment to finish."""
        self.callers.dismiss(_GRACE_SECONDS)
        await self.conversations.aclose()

    @property
    def ready(self) -> bool:
        return self._model is not None

    @property
    def model(self) -> Model:
        """Raises a 503 while it is loading."""
        if self._model is None:
            raise try_later(503, "loading", "The model is still loading. /health says when it is ready.")
        return self._model

    @property
    def default_agent(self) -> Agent:
        return next(iter(self.agents.values()))

    def agent(self, name: str) -> Agent:
        """Raises a 404 if there is none of that name."""
        if name not in self.agents:
            known = ", ".join(self.agents)
            raise Refusal(404, "agent_not_found", f"There is no agent {name!r:.60}. Use one of {known}.")
        return self.agents[name]

    def names_the_model(self, name: str) -> bool:
        """Whether a client's `model` asks for the bare model, and not for an agent."""
        return name not in self.agents and name in (RECIPE_NAME, self.model.name)

    async def speech_for(self, agent: Agent) -> Speech:
        """Its own voice, and the recogniser that every agent of its language shares."""
        return await self.speech.load(agent.language, agent.voice)


def _by_name(agents: Sequence[Agent]) -> dict[str, Agent]:
    named: dict[str, Agent] = {}
    for agent in agents:
        name = agent.name or "agent"
        if name in named or name == RECIPE_NAME:
            raise InputError(f'The name {name} is taken. Give the agent another, with Agent(name="...").')
        named[name] = agent
    return named


async def _service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


Served = Annotated[Service, Depends(_service_of)]
"""The type of a route's parameter that receives the service."""
