import contextlib

import openai
import pytest

from tests.server.realtime.caller import Caller


@pytest.fixture
async def connect(serve):
    """`await connect(*agents, **session)` starts a server, calls it, and updates the session."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(*agents, server=None, model="gpt-realtime", key="none", connecting=None, **session):
            server = server or await serve(*agents)
            client = openai.AsyncOpenAI(api_key=key, websocket_base_url=f"{server.ws_url}/v1")
            await stack.enter_async_context(client)
            options = {"max_size": None, "proxy": None, "open_timeout": None}  # The first call loads speech.
            opening = client.realtime.connect(
                model=model, websocket_connection_options=options, **connecting or {}
            )
            caller = Caller(await stack.enter_async_context(opening))
            await caller.next("session.created")
            if session:
                await caller.update(**session)
            return caller

        yield start


@pytest.fixture
async def spoken(speech_models):
    """`spoken(text)` is a user saying it."""
    return (await speech_models.voice("en", None)).synthesise


@pytest.fixture
async def recogniser(speech_models):
    return await speech_models.recogniser("en")
