"""Uses an installed boltvoice as a new user would, and then again with the hub switched off.

Run it with the Python of an environment that has the wheel and nothing else. Set BOLTVOICE_HOME to an empty
folder to include the downloads.
"""

import contextlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import wave
from pathlib import Path

import httpx2

BOLTVOICE = shutil.which("boltvoice", path=sysconfig.get_path("scripts"))
MODEL = ("--model", "tiny", "--max-tokens", "24")
# `--help` stays quick by importing none of these.
HEAVY = {"asyncio", "fastapi", "httpx2", "jinja2", "numpy", "onnxruntime", "pydantic", "xllamacpp", "yaml"}


def run(*arguments, **environment):
    done = subprocess.run(
        [BOLTVOICE, *arguments], env=os.environ | environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done


def it_stands_alone():
    assert Path(importlib.util.find_spec("boltvoice").origin).is_relative_to(sys.prefix)
    assert importlib.util.find_spec("torch") is None


def help_imports_nothing_heavy():
    profile = run("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    imported = set(re.findall(r"\| +(\w+)", profile))
    assert "typer" in imported and not imported & HEAVY, imported & HEAVY


def demo_speaks_on_our_kernels():
    shown = run("demo", *MODEL).stdout
    assert "CPU kernels" in shown and "first sound" in shown, shown
    with wave.open("boltvoice-reply.wav") as reply:
        assert reply.getnframes() > 0


def server_gives_its_page_and_answers():
    command = [BOLTVOICE, "serve", "--port", "0", *MODEL]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            ready = next(line for line in server.stderr if line.startswith("ready"))
            with httpx2.Client(base_url=ready.split()[1], timeout=120, trust_env=False) as http:
                files = re.findall(r'(?:src|href)="([^"#]+)"', http.get("/").text)
                assert files and all(http.get(file).is_success for file in files), files
                asked = {"model": "shop", "messages": [{"role": "user", "content": "Hello"}]}
                assert http.post("/v1/chat/completions", json=asked).json()["choices"]
        finally:
            server.terminate()


def bundled_scenario_is_played():
    [result] = json.loads(run("eval", "scenarios", "--limit", "1", "--json", *MODEL).stdout)["results"]
    assert result["n"] > 0  # One for each turn.


def check(*steps):
    for step in steps:
        print(" ", step.__name__.replace("_", " "), flush=True)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            step()


if __name__ == "__main__":
    uses = (demo_speaks_on_our_kernels, server_gives_its_page_and_answers, bundled_scenario_is_played)
    print("With the hub:")
    check(it_stands_alone, help_imports_nothing_heavy, *uses)
    print("Without it:")
    os.environ["HF_HUB_OFFLINE"] = "1"
    check(*uses)
