"""boltvoice's side: the path that `boltvoice talk` takes, echo canceller included."""

import asyncio
import sys
import time

from boltvoice import Model, ReplyText, ToolStarted, TurnStarted
from boltvoice.voice.events import Heard, Timeline
from boltvoice.voice.session import FastPath, VoiceSession
from boltvoice.voice.transports.duplex import Duplex
from latency.card import BLOCK, RATE, Card


class Ours:
    name = "boltvoice"

    def __init__(self, engine, speech):
        self.engine = engine
        self.speech = speech
        self.fast_path = FastPath()
        self._conversation = None

    async def begin(self, agent):
        await self.aclose()
        self._conversation = Model(self.engine).conversation(agent)
        await self._conversation.warm()

    async def aclose(self):
        if self._conversation:
            await self._conversation.aclose()

    async def turn(self, clip, outputs=(), *, whole=True):
        self.engine.outputs = outputs
        conversation = self._conversation
        async with VoiceSession(conversation, self.speech, fast_path=self.fast_path) as session:
            duplex = Duplex(session, RATE)
            card = Card(clip.samples, clip.last_voiced)
            session.play = card.tapping(session.play, session.rate)
            watching = asyncio.create_task(_watch(session.events(), card))

            def all_synthesised():
                return session.core.idle and not any(one.synthesising for one in session.playbacks.values())

            async for block in card.microphone(lambda: card.answered and (not whole or all_synthesised())):
                duplex.speaker(BLOCK * session.rate // RATE)
                duplex.microphone(block)
            session.play(sys.maxsize)
            await asyncio.sleep(0)
        await watching
        return card.result(whole)


async def _watch(events, card):
    async for event in events:
        match event:
            case Heard(final=False):
                card.mark("transcript")
            case TurnStarted(text=text):
                card.transcripts.append(text)
                card.turn_final()
            case ReplyText(text):
                card.reply += text
            case ToolStarted(call):
                card.called(call.name, call.arguments)
            case Timeline():
                card.mark(
                    "first_token", time.perf_counter() - (event.first_sound_ms - event.first_token_ms) / 1000
                )
