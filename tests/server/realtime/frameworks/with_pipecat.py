"""A Pipecat pipeline on the server at argv[1]. It prints what happened, as JSON."""

import asyncio
import json
import sys

from microphone import RATE, Microphone
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.llm_service import FunctionCallParams
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.workers.runner import WorkerRunner

report = {"calls": [], "said": "", "errors": []}


async def get_weather(params: FunctionCallParams, city: str):
    """The weather in a city.

    Args:
        city: Its name.
    """
    report["calls"].append(city)
    await params.result_callback("rain")


class Speaker(FrameProcessor):
    def __init__(self, microphone):
        super().__init__()
        self.microphone = microphone
        self.greeted = asyncio.Event()
        self.finished = asyncio.Event()

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.TTSAudioRawFrame) and self.greeted.is_set():
            self.microphone.heard(frame.num_frames / RATE)
        elif isinstance(frame, frames.TTSTextFrame):
            report["said"] += frame.text
        elif isinstance(frame, frames.LLMFullResponseEndFrame):
            self.greeted.set()
            if "Goodbye" in report["said"]:
                self.finished.set()
        await self.push_frame(frame, direction)


async def main(url, folder):
    microphone = Microphone(folder)
    speaker = Speaker(microphone)
    settings = OpenAIRealtimeLLMService.Settings(system_instruction="You forecast the weather.")
    service = OpenAIRealtimeLLMService(api_key="secret", base_url=f"{url}/v1/realtime", settings=settings)
    user, assistant = LLMContextAggregatorPair(
        LLMContext([{"role": "user", "content": "Hi."}], [get_weather])
    )
    worker = PipelineWorker(
        Pipeline([user, service, speaker, assistant]),
        params=PipelineParams(audio_in_sample_rate=RATE, audio_out_sample_rate=RATE),
        enable_rtvi=False,
    )

    @worker.event_handler("on_pipeline_error")
    async def note(worker, frame):
        report["errors"].append(frame.error)
        speaker.greeted.set()
        speaker.finished.set()

    async def talk():
        await worker.queue_frame(frames.LLMRunFrame())
        await speaker.greeted.wait()
        while not speaker.finished.is_set():
            await worker.queue_frame(frames.InputAudioRawFrame(await microphone.read(), RATE, 1))
        await worker.cancel()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await asyncio.gather(runner.run(), talk())
    print(json.dumps(report | {"seconds_heard": microphone.seconds_heard}))


asyncio.run(main(*sys.argv[1:]))
