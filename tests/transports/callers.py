"""A user on each way of reaching an agent. All can `say`, wait for a `reply`, and `barge_in` on one."""

import asyncio
import contextlib

from playwright.async_api import expect

from boltvoice import TurnFinished
from boltvoice.speech.vad import RATE
from boltvoice.voice.events import ReplyPlayed
from boltvoice.voice.session import VoiceSession
from boltvoice.voice.transports.recording import Recording
from tests.scripted import until
from tests.server.clients import server_events, through
from tests.server.realtime.caller import hear_for, silence
from tests.voice.room import Room

HEARD_SECONDS = 0.7
"""How much of a reply is played before a barge-in. In text, it is the first word."""


class Library:
    async def open(self, place):
        self._conversation = place.model.conversation(place.agent)
        self._events = self._conversation.events()

    async def say(self, text):
        self._conversation.send(text)

    async def reply(self):
        return (await until(self._events, TurnFinished))[-1].reply

    async def barge_in(self, text):
        self._conversation.interrupt((await self.reply()).split()[0])
        await self.say(text)


class NamedConversation:
    _PATH = "/v1/conversations/one"

    async def open(self, place):
        self._http = (await place.serve(place.agent)).http
        await self._http.put(self._PATH)
        stream = await place.stack.enter_async_context(self._http.stream("GET", f"{self._PATH}/events"))
        self._events = server_events(stream)

    async def say(self, text):
        await self._http.post(f"{self._PATH}/messages", json={"text": text})

    async def reply(self):
        return (await through(self._events, "turn_finished"))[-1]["reply"]

    async def barge_in(self, text):
        await self._http.post(f"{self._PATH}/interrupt", json={"heard": (await self.reply()).split()[0]})
        await self.say(text)


class Microphone:
    async def open(self, place):
        session = VoiceSession(place.model.conversation(place.agent), place.speech, rate=RATE)
        self._room = Room(await place.stack.enter_async_context(session), place.speech)
        self._replies = 0

    async def say(self, text):
        await self._room.say(text)

    async def reply(self):
        await self._room.wait_until(lambda: self._room.of(ReplyPlayed)[self._replies :])
        self._replies += 1
        return self._room.of(ReplyPlayed)[self._replies - 1].text

    async def barge_in(self, text):
        start = self._room.now
        await self._room.wait_until(lambda: self._room.sounding(start, self._room.now))
        await self._room.wait(HEARD_SECONDS)
        await self.say(text)
        await self.reply()


class File:
    """Each utterance is a recording of its own, played at real time."""

    async def open(self, place):
        self._voice, self._playing = place.speech.voice, None
        session = VoiceSession(place.model.conversation(place.agent), place.speech)
        self._session = await place.stack.enter_async_context(session)
        self._events = session.events()
        place.stack.push_async_callback(self._stop)

    async def say(self, text):
        await self._stop()
        self._playing = asyncio.create_task(self._session.run(Recording(self._voice.synthesise(text))))

    async def reply(self):
        return (await until(self._events, ReplyPlayed))[-1].text

    async def barge_in(self, text):
        while not any(playback.heard() for playback in self._session.playbacks.values()):
            await asyncio.sleep(0.02)
        await self.say(text)
        await self.reply()

    async def _stop(self):
        if self._playing:
            self._playing.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._playing


class Realtime:
    async def open(self, place):
        self._voice = place.speech.voice
        self._caller = await place.connect(place.agent)

    async def say(self, text):
        await self._caller.stream(self._voice.synthesise(text), silence(2.2))

    async def reply(self):
        return (await self._caller.response())["output"][0]["content"][0]["transcript"]

    async def barge_in(self, text):
        await hear_for(self._caller, HEARD_SECONDS)
        await self.say(text)
        await self.reply()


class Page:
    """It types, in Chromium, and the replies are spoken."""

    _DONE = "spy.events.filter(({ type }) => type === 'response.done').map(({ response }) => response)"

    async def open(self, place):
        self._page = await place.visit(await place.serve(place.agent))
        self._replies = 0

    async def say(self, text):
        await self._page.get_by_label("Message", exact=True).fill(text)
        self._played = await self._page.evaluate("spy.played")
        await self._page.keyboard.press("Enter")

    async def reply(self):
        while len(done := await self._page.evaluate(self._DONE)) <= self._replies:
            await asyncio.sleep(0.05)
        self._replies += 1
        await expect(self._page.locator("#status")).not_to_have_text("Speaking")
        return done[self._replies - 1]["output"][0]["content"][0]["transcript"]

    async def barge_in(self, text):
        while await self._page.evaluate("spy.played") < self._played + HEARD_SECONDS:
            await asyncio.sleep(0.02)
        await self.say(text)
        self._replies += 1


CALLERS = [Library, NamedConversation, Microphone, File, Realtime, Page]
