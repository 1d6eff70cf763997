"""The sound card is the fake here: a stand-in for the `sounddevice` module."""

import asyncio
import sys
import threading
import time
import types

import numpy as np
import pytest

import boltvoice
from boltvoice import BoltvoiceError, InputError
from boltvoice.voice.events import ReplyPlayed
from boltvoice.voice.session import VoiceSession
from boltvoice.voice.transports import devices
from tests.agent.counter import COUNTER
from tests.scripted import until


class SoundCard(types.ModuleType):
    class PortAudioError(Exception):
        pass

    def __init__(self):
        self.plugged = self.listed = True
        self.opened, self.channels = 0, 1
        self.loudest = 0.0

    def _terminate(self):
        self.listed = False

    def _initialize(self):
        self.listed = self.plugged

    def query_devices(self, device=None, kind=None):
        if device not in (None, "USB"):
            raise ValueError(f"No {kind} device matching {device!r}")
        if not self.listed:
            raise self.PortAudioError("Error querying device -1")
        return {"index": 0, "name": "USB", "default_samplerate": 48_000.0, f"max_{kind}_channels": 2}

    def InputStream(self, **options):
        self.opened += 1
        return Stream(self, **options)

    def OutputStream(self, **options):
        return Stream(self, **options)


class Stream:
    def __init__(self, card, callback, blocksize, channels, **_):
        if channels != card.channels:
            raise card.PortAudioError("Invalid number of channels")
        self.card, self.callback, self.blocksize, self.active = card, callback, blocksize, True
        self.thread = threading.Thread(target=self.run)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.active = False
        self.thread.join()

    def run(self):
        while self.active and self.card.plugged:
            block = np.zeros((self.blocksize, self.card.channels), dtype=np.float32)
            self.callback(block, self.blocksize, None, None)
            self.card.loudest = max(self.card.loudest, np.abs(block[:, -1]).max())
            time.sleep(0.01)


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", card := SoundCard())
    monkeypatch.setattr(devices, "DEAD_SECONDS", 0.2)
    return card


async def test_conversation_survives_an_unplugged_microphone(card, scripted_model, speech, caplog):
    async def logged(words):
        while words not in caplog.text:
            assert not running.done(), running.exception()
            await asyncio.sleep(0.02)

    async with VoiceSession(scripted_model.conversation(COUNTER), speech) as session:
        events = session.events()
        running = asyncio.create_task(session.run(devices.SoundCard("USB")))
        session.send("Hello")
        await until(events, ReplyPlayed)
        card.plugged = False
        await logged("has gone")
        card.plugged, card.loudest = True, 0.0
        await logged("are back")
        session.send("Still there?")
        await until(events, ReplyPlayed, interrupted=False)
        running.cancel()
        await asyncio.wait([running])
    assert card.opened >= 2 and card.loudest > 0.1


async def test_program_talks_until_it_closes_the_conversation(card, scripted_model, speech):
    conversation = scripted_model.conversation(COUNTER)
    running = asyncio.create_task(boltvoice.talk(conversation, microphone="USB"))
    conversation.notify("The exit is near.")  # Before there is a voice to say it.
    while card.loudest < 0.1:
        assert not running.done(), running.exception()
        await asyncio.sleep(0.02)
    await conversation.aclose()
    assert await running is None


def test_no_device_points_to_the_browser(card):
    card.listed = False
    with pytest.raises(BoltvoiceError, match=r"no microphone.*boltvoice serve"):
        devices.check_devices(devices.SoundCard())


def test_unknown_device_points_to_the_list(card):
    with pytest.raises(InputError, match="--list-devices"):
        devices.check_devices(devices.SoundCard(speaker="Bluetooth"))


@pytest.fixture
def listed(monkeypatch):
    """A list of (name, host API), which the real `sounddevice` searches."""
    try:
        import sounddevice
    except OSError:
        pytest.skip("PortAudio is not installed")
    rows, apis, search = [], ["MME", "Windows WASAPI", "ALSA"], sounddevice._get_device_id

    def query_devices(device=None, kind=None):
        channels = {"max_input_channels": 2, "max_output_channels": 2}
        found = [
            {"index": at, "name": name, "hostapi": apis.index(api), **channels}
            for at, (name, api) in enumerate(rows)
        ]
        return found[search(0 if device is None else device, kind, raise_on_error=True)] if kind else found

    monkeypatch.setattr(sounddevice, "query_devices", query_devices)
    monkeypatch.setattr(sounddevice, "query_hostapis", lambda at: {"name": apis[at]})
    monkeypatch.setattr(sounddevice, "default", types.SimpleNamespace(hostapi=0))
    return rows


def test_a_name_under_several_host_apis_means_the_default_ones(listed):
    listed += [("Headset (USB)", "Windows WASAPI"), ("Headset (USB)", "MME"), ("Speakers (USB)", "MME")]
    assert devices._find(devices._portaudio(), "headset", "input")["index"] == 1
    assert devices._find(devices._portaudio(), "headset wasapi", "input")["index"] == 0
    with pytest.raises(InputError, match="Multiple"):
        devices.check_devices(devices.SoundCard("USB"))


@pytest.mark.parametrize("choice", ["1", "hw:1,0"])
def test_an_alsa_card_is_found_again_under_another_number(listed, choice):
    listed += [("HDA: Analog (hw:0,0)", "ALSA"), ("Jabra: USB Audio (hw:1,0)", "ALSA")]
    chosen = devices.check_devices(devices.SoundCard(choice)).microphone
    listed[1:] = [("Webcam: USB Audio (hw:1,0)", "ALSA"), ("Jabra: USB Audio (hw:2,0)", "ALSA")]
    assert devices._find(devices._portaudio(), chosen, "input")["index"] == 2


async def test_devices_that_refuse_one_channel_are_opened_with_their_own(card, scripted_model, speech):
    card.channels = 2
    async with VoiceSession(scripted_model.conversation(COUNTER), speech) as session:
        events = session.events()
        running = asyncio.create_task(session.run(devices.SoundCard()))
        session.send("Hello")
        await until(events, ReplyPlayed)
        running.cancel()
        await asyncio.wait([running])
    assert card.loudest > 0.1
