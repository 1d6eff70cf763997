"""The agent that is speaking now, and the windows of one conversation, which share a slot of the engine."""

from dataclasses import replace

from boltvoice.agent.definition import Agent
from boltvoice.agent.handover import successors
from boltvoice.agent.storage.store import Heading
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Options, Window
from boltvoice.chat.messages import Message
from boltvoice.engine.protocol import Engine


class CurrentAgent:
    def __init__(self, options: Options, engine: Engine) -> None:
        self._engine = engine
        self._slot_owner = object()
        self.window = self.window_for(options)
        """That of the usual options."""

    @property
    def heading(self) -> Heading:
        window = self.window
        return Heading(window.options.agent.name, self._engine.name, window.system.content, window.tools)

    def window_for(self, options: Options) -> Window:
        return Window(options, self._engine, self._slot_owner)

    def window_of(self, agent: Agent) -> Window:
        return self.window_for(replace(self.window.options, agent=agent))

    async def warm(self, visit: Visit) -> None:
        """Prefill the prefix, after putting on disk those of the agents that may take over."""
        agent, messages = self.window.options.agent, (*visit.history.messages(), *visit.context())
        # A greeting changes the last tokens of the prefix.
        opening = (Message("assistant", agent.greeting),) if agent.greeting else ()
        for successor in successors(agent):
            await _warm(self.window_of(successor), opening)
        await _warm(self.window, messages if visit.history.items or not opening else opening)


async def _warm(window: Window, messages: tuple[Message, ...]) -> None:
    """With and without thinking, if the agent uses both."""
    for thinking in dict.fromkeys((window.may_think, window.always_thinks)):
        await window.engine.prefill(window.request((*messages, Message("user")), thinking=thinking))
