"""The eval's clips as chat messages, and the score of a reply."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .answers import parse_answer

_HERE = Path(__file__).parent
# A wheel carries the assets inside the package. In an editable install they stay beside it.
ASSETS = (_HERE if (_HERE / "assets").is_dir() else _HERE.parent) / "assets"
EVAL = json.loads((ASSETS / "dev" / "eval.json").read_bytes())
SPLITS = [split for split in ("dev", "train") if (ASSETS / split / "manifest.jsonl").is_file()]


def clips(split: str = "dev") -> Iterator[dict[str, Any]]:
    """Yield a split's manifest rows, with frames that are named from the assets folder."""
    if split not in SPLITS:
        raise ValueError(f'This eval has no split "{split}". Use {" or ".join(SPLITS)}.')
    with (ASSETS / split / "manifest.jsonl").open("rb") as manifest:
        for clip in map(json.loads, manifest):
            yield clip | {"frames": [f"{split}/{frame}" for frame in clip["frames"]]}


def content(frames: list[str], instruction: str | None) -> list[dict[str, Any]]:
    """Read a clip's frames, and return its message. The episode's instruction fills in {task}."""
    texts = (text.replace("{task}", instruction) if instruction else text for text in EVAL["prompt"])
    before, after = ({"type": "text", "text": text} for text in texts)
    encoded = (base64.b64encode((ASSETS / frame).read_bytes()).decode() for frame in frames)
    images = [{"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{e}"}} for e in encoded]
    return [before, *images, after]


def exact_match(reply: str, answer: str, cut_off: bool) -> float:
    """Score 1 for a reply that names exactly this answer, and otherwise 0."""
    return float(parse_answer(reply, EVAL["answers"], cut_off) == answer)
