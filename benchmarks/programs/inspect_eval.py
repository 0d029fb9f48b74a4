"""The same clips as an inspect-ai task, with its display off and no images in its log."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText, get_model
from inspect_ai.scorer import match

if __name__ == "__main__":
    assets, samples = Path(sys.argv[1]), []
    before, after = (ContentText(text=t) for t in json.loads((assets / "eval.json").read_bytes())["prompt"])
    for clip in map(json.loads, (assets / "manifest.jsonl").read_bytes().splitlines()):
        images = [ContentImage(image=str(assets / frame)) for frame in clip["frames"]]
        samples.append(Sample([ChatMessageUser(content=[before, *images, after])], target=clip["answer"]))
    inspect_ai.eval(
        inspect_ai.Task(samples, scorer=match()),
        model=get_model("openai-api/local/ref", base_url=sys.argv[2], api_key="none"),
        max_connections=64,
        display="none",
        log_images=False,
        log_dir="inspect-logs",
    )
