"""Installing, starting and driving Pipecat."""

import asyncio
import contextlib
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np

from boltvoice import Model
from boltvoice.agent.conventions import EXPLANATION
from boltvoice.chat.messages import Message, Prompt
from boltvoice.chat.wire import tool_to_wire
from boltvoice.models.memory.machine import physical_cores
from boltvoice.server.app import create_app
from boltvoice.server.http.guard import Access
from boltvoice.server.http.listener import listen
from boltvoice.server.service import Service
from boltvoice.settings import cache_dir
from boltvoice.speech.loading import voice_files
from boltvoice.speech.whisper.store import model_folder
from latency.agents import SHOP
from latency.forcing import forcing

VERSION = "1.15.0"


def pipecat_python():
    """The Python of an environment that has Pipecat, and the same Piper and runtimes as ours."""
    folder = cache_dir() / f"pipecat-{VERSION}"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True, clear=True)
        same = [f"{name}=={importlib.metadata.version(name)}" for name in ("piper-tts", "ctranslate2")]
        pipecat = f"pipecat-ai[whisper,piper,silero,openai]=={VERSION}"
        subprocess.run([python, "-m", "pip", "install", "--quiet", pipecat, *same], check=True)
        (folder / "installed").touch()
    return python


class Theirs:
    name = "pipecat"

    def __init__(self, engine, worker, folder, native):
        self.engine = engine
        self._worker = worker
        self._clip = folder / "clip.npy"
        self._native = native

    async def begin(self, agent):
        await self.engine.forget()
        self.engine.outputs = ()
        await self.order(
            do="begin",
            system=self._system_text(agent),
            tools=[tool_to_wire(tool.spec) for tool in agent.tools],
            results={"check_stock": SHOP.tools[0]("iPhone 17 screen")} if agent.tools else {},
        )

    async def turn(self, clip, outputs=(), *, whole=True):
        np.save(self._clip, clip.samples)
        self.engine.outputs = outputs
        grammar = forcing(self.engine.tokenizer, outputs[0]) if outputs and self._native else None
        return await self.order(
            do="turn", clip=str(self._clip), last_voiced=clip.last_voiced, grammar=grammar, whole=whole
        )

    async def order(self, **order):
        self._worker.stdin.write(json.dumps(order).encode() + b"\n")
        if not (line := await self._worker.stdout.readline()):
            raise RuntimeError("Pipecat stopped. Its error is above.")
        return json.loads(line)

    def _system_text(self, agent):
        """The system prompt that our side's model reads, with the dialect's sentence about speaking."""
        system = Message("system", f"{agent.instructions}\n\n{EXPLANATION}")
        rendered = self.engine.dialect.render(Prompt((system, Message("user", "Hi")), conversational=True))
        text = next(part for part in rendered.segments if isinstance(part, str) and system.content in part)
        return text[text.index(system.content) :]


@contextlib.asynccontextmanager
async def start_pipecat(engine, python, *, native):
    """With `native`, Pipecat talks to llama.cpp's own chat route.

    That route needs a chat template with tools, which neither `small` nor the twin has. For those parts it
    talks to our chat route, with no disk cache and no shortcuts, so that both sides read the same tokens.
    """
    async with contextlib.AsyncExitStack() as stack:
        http = engine.server.http
        url, key = str(http.base_url).rstrip("/"), http.headers["Authorization"].split()[1]
        if not native:
            engine.engine.shortcuts = False
            service = Service([SHOP], keep_prompts=False)
            service.start(Model(engine))
            url = await stack.enter_async_context(listen(create_app(service, Access()), "127.0.0.1", 0))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        voice, config = voice_files("en", None)
        shutil.copy(voice, folder / "voice.onnx")
        shutil.copy(config, folder / "voice.onnx.json")
        worker = await asyncio.create_subprocess_exec(
            *(python, "-W", "ignore", "-m", "latency.pipecat_worker"),
            cwd=Path(__file__).parent.parent,
            env=os.environ | {"OMP_NUM_THREADS": str(physical_cores())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        try:
            side = Theirs(engine, worker, folder, native)
            whisper = str(model_folder("base", "ctranslate2"))
            await side.order(whisper=whisper, voice=str(folder / "voice.onnx"), base_url=f"{url}/v1", key=key)
            yield side
        finally:
            with contextlib.suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()
