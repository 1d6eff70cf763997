"""Asks llama.cpp itself, in a process of its own: `python -m tests.models.llama_cpp MODEL < texts.json`."""

import json
import subprocess
import sys

from tests.data import ROOT


def ask_llama_cpp(model, texts, prompt="Hello"):
    """The ids of each text, and a greedy continuation of `prompt` with its log-probabilities."""
    done = subprocess.run(
        [sys.executable, "-m", __name__, model, prompt],
        input=json.dumps(texts).encode(),
        capture_output=True,
        cwd=ROOT,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    import httpx2
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.n_ctx = sys.argv[1], 256
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    server = xllamacpp.Server(params)
    with httpx2.Client(base_url=server.listening_address, timeout=120, trust_env=False) as client:
        requests = ({"content": text, "parse_special": False} for text in json.load(sys.stdin))
        ids = [client.post("/tokenize", json=request).json()["tokens"] for request in requests]
        request = {"prompt": sys.argv[2], "n_predict": 8, "temperature": 0, "n_probs": 1}
        print(json.dumps({"ids": ids, **client.post("/completion", json=request).json()}), flush=True)
