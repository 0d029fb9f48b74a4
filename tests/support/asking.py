"""The model client, asked about numbered frames."""

import hashlib
import io
import json

from PIL import Image

from referee_lab.config import OpenAIModel
from referee_lab.models.backends import backend_for
from referee_lab.models.calls import Prompt
from referee_lab.models.client import Ask, Client
from referee_lab.questions.reading import read_reply
from tests.support.videos import numbered

PROMPT = Prompt("These are keyframes.", "Is it dark? Answer yes or no.")
TWO_REPEATS = [(0.7, 0), (0.7, 1)]
ONCE = [(0, 0)]


def jpeg(number):
    Image.fromarray(numbered(number)).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def asks(clips, draws=TWO_REPEATS, prompt=PROMPT):
    return [
        Ask(prompt, [hashlib.sha256(f).hexdigest()], lambda f=f: [f], draws) for f in map(jpeg, range(clips))
    ]


def endpoint(server, **settings):
    return OpenAIModel(**{"backend": "openai", "url": server.url, "retries": 0} | settings)


def texts(replies):
    return [[reply.reply for reply in clip] for clip in replies]


def completion(*choices):
    return json.dumps({"choices": choices}).encode()


def client_for(model, cache, meter=None):
    return Client(backend_for("m", model, cache), 1, cache / "server.log", meter)


def ask(model, cache, clips=1, draws=TWO_REPEATS, prompt=PROMPT, meter=None):
    replies = []
    with client_for(model, cache, meter) as client:
        client.ask_all(asks(clips, draws, prompt), replies.append)
    return replies, client


def check_real_model(model, cache):
    """Four clips are answered, with probabilities and with repeats that differ, and are then cached."""
    # SmolVLM is so sure of itself that true samples would agree at a lower temperature.
    draws = [(2.0, repeat) for repeat in range(4)]
    clips, client = ask(model, cache, 4, [(0, 0), *draws])
    assert [reply.error for clip in clips for reply in clip] == [None] * 20
    assert client.calls == 20
    assert any(read_reply(clip[0], ["yes", "no"]).probabilities for clip in clips)
    assert any(len(set(clip[1:])) > 1 for clip in texts(clips))
    assert ask(model, cache, 4, draws)[1].calls == 0
