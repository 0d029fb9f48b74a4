"""The floor: the same requests with no cache, no retries and no scoring."""

import asyncio
import base64
import json
import sys
from pathlib import Path

import aiohttp


async def ask_all(assets: Path, url: str) -> None:
    before, after = (
        {"type": "text", "text": t} for t in json.loads((assets / "eval.json").read_bytes())["prompt"]
    )
    clips = map(json.loads, (assets / "manifest.jsonl").read_bytes().splitlines())

    async def worker(session: aiohttp.ClientSession) -> None:
        for clip in clips:
            encoded = (base64.b64encode((assets / frame).read_bytes()).decode() for frame in clip["frames"])
            images = [
                {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{e}"}} for e in encoded
            ]
            body = {"model": "ref", "messages": [{"role": "user", "content": [before, *images, after]}]}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                await response.json()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(worker(session) for _ in range(64)))


if __name__ == "__main__":
    asyncio.run(ask_all(Path(sys.argv[1]), sys.argv[2]))
