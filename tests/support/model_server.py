"""A scripted OpenAI-compatible server on loopback. It is also the stand-in for `vllm serve`."""

import base64
import hashlib
import io
import json
import math
import random
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image


@dataclass
class Call:
    body: dict
    headers: dict
    text: str
    frames: list
    path: str = ""

    @property
    def model(self):
        return self.body["model"]

    @property
    def clip(self):
        return hashlib.sha256(b"".join(self.frames)).hexdigest()

    @property
    def is_candidate(self):
        return "easy or hard" in self.text

    @property
    def grey(self):
        return np.asarray(Image.open(io.BytesIO(self.frames[0])).convert("L"))


@dataclass
class Refusal:
    status: int
    text: str = "refused"
    headers: tuple = ()


def by_darkness(call, seed):
    """A fallible referee that looks for black, and a candidate that guesses."""
    if call.is_candidate:
        names, chance = ("Easy", "Hard"), 0.1 + 0.8 * random.Random(call.clip + call.model).random()
    else:
        names, chance = ("Yes", "No"), 1 / (1 + math.exp(-8 * (float((call.grey < 40).mean()) - 0.2)))
    draw = random.Random(seed).random() if call.body.get("temperature") else 0.5
    return names[draw >= chance] + ".", {names[0]: math.log(chance), names[1]: math.log(1 - chance)}


class LoopbackServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, handler, port=0):
        super().__init__(("127.0.0.1", port), handler)
        self.address = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, request, client_address):
        pass  # Tests kill their clients on purpose.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def send(self, status, body=b"", headers=()):
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), [("Content-Type", "application/json"), *headers]
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class ModelServer(LoopbackServer):
    def __init__(self, script=by_darkness, port=0):
        super().__init__(_ChatHandler, port)
        self.url, self.script = f"{self.address}/v1", script
        self.honours_n, self.delay = True, 0
        self.listings = {}
        """What a GET of each path gives."""
        self.calls, self.samples = [], []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()

    def take(self):
        """The (call, seed) of every sample given since the last time."""
        with self.lock:
            samples, self.samples, self.calls = self.samples, [], []
        return samples

    def stall_after(self, samples):
        """Calls hang once that many samples are given, until the returned event is set."""
        release, script = threading.Event(), self.script

        def stall(call, seed):
            if len(self.samples) >= samples:
                release.wait()
            return script(call, seed)

        self.script = stall
        return release

    def complete(self, call):
        choices, samples = [], []
        for index in range((call.body.get("n") or 1) if self.honours_n else 1):
            seed = (call.body.get("seed") or 0) + index
            reply = self.script(call, seed)
            if isinstance(reply, Refusal | bytes):
                return reply
            text, top = (reply, None) if isinstance(reply, str) else reply
            choice = {
                "index": index,
                "message": {"role": "assistant", "content": text},
                "finish_reason": "stop",
            }
            if top and call.body.get("logprobs"):
                word = text.rstrip(".")
                options = [{"token": token, "logprob": value} for token, value in top.items()]
                content = [
                    {"token": word, "logprob": top[word], "top_logprobs": options},
                    {"token": ".", "logprob": 0},
                ]
                choice["logprobs"] = {"content": content}
            choices.append(choice)
            samples.append((call, seed))
        with self.lock:
            self.samples += samples
        usage = {
            "prompt_tokens": 100,
            "completion_tokens": 2 * len(choices),
            "total_tokens": 100 + 2 * len(choices),
        }
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": call.model,
            "choices": choices,
            "usage": usage,
        }


class _ChatHandler(Handler):
    def do_GET(self):
        self.send(200, self.server.listings.get(self.path, {"data": []}))

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        parts = body["messages"][-1]["content"]
        frames = [
            base64.b64decode(p["image_url"]["url"].split(",")[1]) for p in parts if p["type"] == "image_url"
        ]
        text = " ".join(p["text"] for p in parts if p["type"] == "text")
        call = Call(body, dict(self.headers), text, frames, self.path)
        with server.lock:
            server.calls.append(call)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        try:
            time.sleep(server.delay)
            response = server.complete(call)
        finally:
            with server.lock:
                server.in_flight -= 1
        if isinstance(response, Refusal):
            self.send(response.status, response.text.encode(), response.headers)
        else:
            self.send(200, response)
