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
from boltvoice.agent.conventions import system_message
from boltvoice.chat.dialect import spell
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

    def __init__(self, engine, worker, folder, own_route):
        self.engine = engine
        self._worker = worker
        self._clip = folder / "clip.npy"
        self._own_route = own_route

    async def begin(self, agent):
        self.engine.outputs = ()
        tools = [tool_to_wire(tool.spec) for tool in agent.tools]
        await self.order(do="begin", system=self._system_text(agent), tools=tools)

    async def turn(self, clip, outputs=(), *, whole=True):
        np.save(self._clip, clip.samples)
        self.engine.outputs = outputs
        return await self.order(do="turn", clip=str(self._clip), last_voiced=clip.last_voiced, whole=whole)

    async def order(self, **order):
        self._worker.stdin.write(json.dumps(order).encode() + b"\n")
        if not (line := await self._worker.stdout.readline()):
            raise RuntimeError("Pipecat stopped. Its error is above.")
        return json.loads(line)

    def _system_text(self, agent):
        """All that our side's model reads before the user's turn, as far as the route does not add it."""
        system = system_message(agent.instructions)
        tools = tuple(tool.spec for tool in agent.tools) if self._own_route else ()
        prompt = Prompt((system, Message("user")), tools, conversational=True)
        text = spell(self.engine.dialect.render(prompt, unfinished=True).segments)
        end = text.rindex(spell(self.engine.dialect.stop_tokens[:1]) if self._own_route else "<turn|>")
        return text[text.index(system.content) : end]


@contextlib.asynccontextmanager
async def start_pipecat(engine, python, *, own_route):
    """With `own_route`, Pipecat talks to llama.cpp's chat route.

    That route refuses a grammar beside tools, so it cannot force the twin's calls. There Pipecat talks to our
    chat route, in front of the same native llama.cpp, with no disk cache, drafts or shortcuts.
    """
    async with contextlib.AsyncExitStack() as stack:
        http = engine.server.http
        url, key = str(http.base_url).rstrip("/"), http.headers["Authorization"].split()[1]
        if not own_route:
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
            side = Theirs(engine, worker, folder, own_route)
            whisper = str(model_folder("base", "ctranslate2"))
            await side.order(whisper=whisper, voice=str(folder / "voice.onnx"), base_url=f"{url}/v1", key=key)
            yield side
        finally:
            with contextlib.suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()
