import contextlib

import pytest

from boltvoice.speech.vad import RATE
from boltvoice.voice.session import VoiceSession
from tests.agent.counter import COUNTER, World
from tests.voice.room import Room


@pytest.fixture
def world():
    return World()


@pytest.fixture
async def enter_room(scripted_model, speech, world):
    """Begins a spoken conversation with the counter agent, on real Whisper and Piper."""
    async with contextlib.AsyncExitStack() as stack:

        async def enter(**options):
            session = VoiceSession(scripted_model.conversation(COUNTER, data=world), speech, rate=RATE)
            return Room(await stack.enter_async_context(session), speech, **options)

        yield enter
