"""A larger model as a background tool."""

import contextlib

from boltvoice.agent.tools.base import DEFAULT_TIMEOUT, Confirm, Tool, tool
from boltvoice.chat.messages import Message, Prompt
from boltvoice.chat.output import Words
from boltvoice.engine.protocol import Request
from boltvoice.engine.remote.address import address_of
from boltvoice.engine.remote.engine import connect
from boltvoice.engine.remote.servers import kind_named
from boltvoice.errors import EngineError

_BRIEF = (
    "A voice assistant passes you a question that is beyond it, and will say your answer aloud. "
    "Answer correctly, in a few plain sentences."
)


def escalation_tool(
    model: str,
    *,
    base_url: str,
    key_variable: str | None = None,
    server_kind: str | None = None,
    max_tokens: int = 4096,
    confirm: Confirm = False,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Tool:
    """The tool `ask_expert`, which sends a question to another model. Only that question is sent.

    Args:
        model: The model's name on that server.
        key_variable: The environment variable that holds the server's key. The key of the agent's own
            server is never used. NVIDIA's and OpenAI's hosts have their usual variables.
        max_tokens: The most that the model may write, thought included.

    `base_url` and `server_kind` are those of `boltvoice.load`; `confirm` and `timeout` are those of `@tool`.
    """
    address = address_of(base_url, key_variable)
    kind = kind_named(server_kind) if server_kind else None

    @tool(background=True, confirm=confirm, timeout=timeout)
    async def ask_expert(question: str) -> str:
        """Ask a larger model what is too hard for you: long reasoning, mathematics or specialist knowledge.

        Args:
            question: The whole question, with every fact that it needs. The expert sees nothing else.
        """
        prompt = Prompt((Message("system", _BRIEF), Message("user", question)), thinking=True)
        async with (
            contextlib.aclosing(await connect(address, model, kind=kind)) as engine,
            contextlib.aclosing(engine.generate(Request(prompt, max_tokens))) as stream,
        ):
            answer = "".join([output.text async for output in stream if isinstance(output, Words)])
        if not answer.strip():
            raise EngineError(f"{model} gave no answer within {max_tokens:,} tokens.")
        return answer.strip()

    return ask_expert
