"""A small HTTP server that answers as the hub does, and a checkpoint for it to serve."""

import hashlib
import json
import struct
from http.server import BaseHTTPRequestHandler

import numpy as np

from tests.chat_server import LoopbackServer


class LocalHub(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.refused = set()
        self.requests = []
        self.budget = None  # Bytes that will be sent before every connection breaks.
        self.break_after = None  # Bytes that each connection carries.
        self.ranges = True
        self.corrupt = False
        self.faults = []  # For each of the next requests: a status and its headers, or None to serve it.

    def downloads(self):
        """The Range header of each download."""
        return [headers["Range"] for method, _, headers in self.requests if method == "GET"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers))
        if hub.faults and (fault := hub.faults.pop(0)):
            return self.answer(fault[0], **fault[1])
        if self.path.startswith("/api/models/"):
            repo = self.path.removeprefix("/api/models/")
            siblings = [{"rfilename": name} for owner, name in hub.files if owner == repo]
            return self.answer(200, json.dumps({"siblings": siblings}).encode())
        owner, name, route, _, filename = self.path[1:].split("/", 4)
        if f"{owner}/{name}" in hub.refused:
            return self.answer(403)
        if (content := hub.files.get((f"{owner}/{name}", filename))) is None:
            return self.answer(404)
        if route == "resolve":
            described = {"X-Linked-Size": len(content), "X-Linked-Etag": hashlib.sha256(content).hexdigest()}
            return self.answer(302, Location=self.path.replace("/resolve/", "/storage/"), **described)
        first, _, last = (self.headers["Range"] or "")[6:].partition("-") if hub.ranges else ("", "", "")
        part = slice(int(first or 0), int(last) + 1 if last else None)
        return self.answer(206 if first else 200, (content[::-1] if hub.corrupt else content)[part])

    do_HEAD = do_GET

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            sent = body[: self.server.break_after][: self.server.budget]
            if self.server.budget is not None:
                self.server.budget -= len(sent)
            self.wfile.write(sent)

    def log_message(self, *arguments):
        pass


def checkpoint_files():
    """A one-layer checkpoint shaped like SmolLM2, by file name, and its weights."""
    random = np.random.default_rng(0)
    shapes = {"model.embed_tokens": (3, 256), "model.norm": (256,)} | {
        f"model.layers.0.self_attn.{part}_proj": (256, 256) for part in "qkvo"
    }
    weights, listing, data = {}, {}, b""
    for name, shape in shapes.items():
        bits = random.standard_normal(shape, np.float32).view(np.uint32) >> 16
        weights[name] = (bits << 16).view(np.float32)
        span = [len(data), len(data) + 2 * bits.size]
        listing[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": span}
        data += bits.astype("<u2").tobytes()
    config = {
        "model_type": "llama",
        "tie_word_embeddings": True,
        "num_hidden_layers": 1,
        "hidden_size": 256,
        "intermediate_size": 256,
        "num_attention_heads": 8,
        "num_key_value_heads": 8,
        "max_position_embeddings": 64,
        "vocab_size": 3,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    tokenizer = {
        "added_tokens": [{"content": "<end>", "id": 0}],
        "model": {"vocab": {"a": 1, "aa": 2}, "merges": ["a a"]},
    }
    header = json.dumps(listing).encode()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b'{"chat_template": "{{ messages }}"}',
        "model.safetensors": struct.pack("<Q", len(header)) + header + data,
    }, weights


def files_under(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
