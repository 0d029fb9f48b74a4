"""The model client, asked about numbered frames."""

import hashlib
import io

from PIL import Image

from referee_lab.models.backends import backend_for
from referee_lab.models.calls import Prompt
from referee_lab.models.client import Ask, Client
from tests.support.videos import numbered

PROMPT = Prompt("These are keyframes.", "Is it dark? Answer yes or no.")
TWO_REPEATS = [(0.7, 0), (0.7, 1)]


def jpeg(number):
    Image.fromarray(numbered(number)).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def asks(clips, draws=TWO_REPEATS, prompt=PROMPT):
    return [
        Ask(prompt, [hashlib.sha256(f).hexdigest()], lambda f=f: [f], draws) for f in map(jpeg, range(clips))
    ]


def client_for(model, cache, meter=None):
    return Client(backend_for("m", model, cache), 1, cache / "server.log", meter)


def ask(model, cache, clips=1, draws=TWO_REPEATS, prompt=PROMPT, meter=None):
    replies = []
    with client_for(model, cache, meter) as client:
        client.ask_all(asks(clips, draws, prompt), replies.append)
    return replies, client
