"""Pipecat's side, in an environment of its own. It answers each line of JSON with another."""

import asyncio
import functools
import json
import os
import re
import sys
import traceback
from pathlib import Path

import faster_whisper.transcribe
import numpy as np
from faster_whisper.audio import pad_or_trim
from loguru import logger
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.audio.turn.smart_turn.base_smart_turn import SmartTurnParams
from pipecat.audio.turn.smart_turn.local_smart_turn_v3 import LocalSmartTurnAnalyzerV3
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.whisper.stt import WhisperSTTService
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.turns.user_stop import TurnAnalyzerUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.utils.text.base_text_aggregator import Aggregation, TextType
from pipecat.utils.text.simple_text_aggregator import SimpleTextAggregator
from pipecat.workers.runner import WorkerRunner

from latency import tools as shop
from latency.card import RATE, Card

VOICE_RATE = 22_050
# 15 s, in place of Whisper's 30 s. Of 30, 20, 15 and 10 s it is the shortest that adds no word error.
WHISPER_FRAMES = 1500


class Microphone(BaseInputTransport):
    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)


class Speaker(BaseOutputTransport):
    def __init__(self, params, bot):
        super().__init__(params)
        self._bot = bot

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)
        self._bot.started.set()

    async def write_audio_frame(self, frame):
        self._bot.card.play(np.frombuffer(frame.audio, dtype=np.int16) / 32768, frame.sample_rate)
        return True


class Probe(FrameProcessor):
    def __init__(self, on_frame):
        super().__init__(enable_direct_mode=True)
        self._on_frame = on_frame

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if direction == FrameDirection.DOWNSTREAM:
            self._on_frame(frame)
        await self.push_frame(frame, direction)


class Clauses(SimpleTextAggregator):
    """Gives the voice each clause as it ends. Pipecat's own waits for the start of the next sentence."""

    async def aggregate(self, text):
        for character in text:
            self._text += character
            if re.search(r"(?:\D[.,;:!?]|\d[.,;:!?] )$", self._text):
                clause, self._text = self._text.strip(), ""
                yield Aggregation(text=clause, type=TextType.SENTENCE)


class Bot:
    def __init__(self, whisper, voice, base_url, key):
        self.card = None
        self.started = asyncio.Event()
        self._spoken = self._has_token = False
        self._context = LLMContext()

        stt = WhisperSTTService(
            device="cpu", compute_type="int8", settings=WhisperSTTService.Settings(model=whisper)
        )
        # Pipecat has no setting for these, and faster-whisper's default is a beam of five, with retries.
        stt._model.transcribe = functools.partial(
            stt._model.transcribe, beam_size=1, temperature=0, without_timestamps=True
        )
        faster_whisper.transcribe.pad_or_trim = functools.partial(pad_or_trim, length=WHISPER_FRAMES)
        list(stt._model.transcribe(np.zeros(RATE, dtype=np.float32), language="en")[0])
        voice = Path(voice)
        tts = PiperTTSService(download_dir=voice.parent, settings=PiperTTSService.Settings(voice=voice.stem))
        tts._text_aggregator = Clauses()
        list(tts._voice.synthesize("Warm."))
        self._llm = OpenAILLMService(
            base_url=base_url,
            api_key=key,
            settings=OpenAILLMService.Settings(model="nemotron-bolt", temperature=0),
        )
        smart_turn = LocalSmartTurnAnalyzerV3(params=SmartTurnParams(stop_secs=0.8))
        user, assistant = LLMContextAggregatorPair(
            self._context,
            user_params=LLMUserAggregatorParams(
                # The clips are quiet, and with the default loudness gate Pipecat misses words.
                vad_analyzer=SileroVADAnalyzer(params=VADParams(stop_secs=0.1, min_volume=0)),
                user_turn_strategies=UserTurnStrategies(
                    stop=[TurnAnalyzerUserTurnStopStrategy(turn_analyzer=smart_turn)]
                ),
            ),
        )
        params = TransportParams(audio_in_enabled=True, audio_out_enabled=True, audio_out_10ms_chunks=2)
        self._microphone = Microphone(params)
        stages = [self._microphone, stt, Probe(self._heard), user, Probe(self._asked), self._llm]
        stages += [Probe(self._wrote), tts, Speaker(params, self), Probe(self._played), assistant]
        self.worker = PipelineWorker(
            Pipeline(stages),
            params=PipelineParams(audio_in_sample_rate=RATE, audio_out_sample_rate=VOICE_RATE),
            idle_timeout_secs=None,
            enable_rtvi=False,
        )

    async def begin(self, system, tools):
        """A new conversation, and a warm-up request that puts its prompt into llama.cpp's cache."""
        self._context.set_messages([{"role": "system", "content": system}])
        functions = [tool["function"] for tool in tools]
        schemas = [
            FunctionSchema(
                f["name"], f["description"], f["parameters"]["properties"], f["parameters"]["required"]
            )
            for f in functions
        ]
        self._context.set_tools(*([ToolsSchema(schemas)] if tools else []))
        for function in functions:
            self._llm.register_function(function["name"], self._call)
        await self._llm._client.chat.completions.create(
            model="nemotron-bolt",
            messages=[*self._context.get_messages(), {"role": "user", "content": "Hi"}],
            max_tokens=1,
            extra_body={"tools": tools} if tools else None,
        )
        return {}

    async def turn(self, clip, last_voiced, whole):
        self.card = card = Card(np.load(clip), last_voiced)
        async for block in card.microphone(lambda: card.answered and (self._spoken or not whole)):
            audio = (np.clip(block, -1, 1) * 32767).astype(np.int16).tobytes()
            await self._microphone.push_audio_frame(frames.InputAudioRawFrame(audio, RATE, 1))
        result = card.result(whole)
        if not whole:
            await self.worker.queue_frame(frames.InterruptionFrame())
        return result

    async def _call(self, params):
        self.card.called(params.function_name, params.arguments)
        await params.result_callback(getattr(shop, params.function_name)(**params.arguments))

    def _heard(self, frame):
        if isinstance(frame, frames.TranscriptionFrame):
            self.card.transcripts.append(frame.text)
            self.card.mark("transcript")

    def _asked(self, frame):
        if isinstance(frame, frames.LLMContextFrame):
            self.card.turn_final()
            self._spoken = self._has_token = False

    def _wrote(self, frame):
        if isinstance(frame, frames.LLMTextFrame | frames.FunctionCallsStartedFrame) and not self._has_token:
            self._has_token = True
            self.card.mark("first_token")
        if isinstance(frame, frames.LLMTextFrame):
            self.card.reply += frame.text

    def _played(self, frame):
        if isinstance(frame, frames.LLMFullResponseEndFrame) and self.card.answered:
            self._spoken = True


async def main():
    logger.remove()
    logger.add(sys.stderr, level="ERROR")
    bot = Bot(**json.loads(sys.stdin.readline()))
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(bot.worker)
    running = asyncio.create_task(runner.run())
    await bot.started.wait()
    print("{}", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        order = json.loads(line)
        try:
            print(json.dumps(await getattr(bot, order.pop("do"))(**order)), flush=True)
        except TimeoutError:
            print("null", flush=True)
        except Exception:
            traceback.print_exc()
            os._exit(1)  # Its tasks would outlive a cancellation.
    await bot.worker.cancel()
    await running


if __name__ == "__main__":
    asyncio.run(main())
