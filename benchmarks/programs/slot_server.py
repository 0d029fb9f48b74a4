"""A scripted chat server with a fixed number of slots and a fixed delay. It prints its address."""

import asyncio
import json
import math
import random
import sys
import time
from itertools import pairwise
from typing import Any

from aiohttp import web


def _choice(index: int, answers: tuple[str, str], rng: random.Random) -> dict[str, Any]:
    chance = rng.uniform(0.05, 0.95)
    options = [
        {"token": a, "logprob": math.log(p)} for a, p in zip(answers, (chance, 1 - chance), strict=True)
    ]
    said = options[rng.random() > chance]
    return {
        "index": index,
        "message": {"role": "assistant", "content": said["token"]},
        "finish_reason": "stop",
        "logprobs": {"content": [said | {"top_logprobs": options}]},
    }


def _shares(events: list[tuple[float, int, int]], slots: int) -> dict[str, float]:
    """An event is a time, and the change in the calls that are present and in those that hold a slot."""
    present, taken, used, full = 0, 0, 0.0, 0.0
    for (start, arrived, started), (stop, _, _) in pairwise(events):
        present, taken = present + arrived, taken + started
        used += (stop - start) * taken / slots
        full += (stop - start) * (present >= slots)
    span = events[-1][0] - events[0][0] if events else 1
    return {"calls": len(events) // 3, "used": used / span, "full": full / span}


async def serve(delay: float, slots: int) -> None:
    free, rng = asyncio.Semaphore(slots), random.Random(0)
    events: list[tuple[float, int, int]] = []

    async def complete(request: web.Request) -> web.Response:
        data = await request.read()
        body, answers = (
            json.loads(data),
            ("Easy", "Hard") if b"easy or hard" in data[-400:] else ("Yes", "No"),
        )
        events.append((time.monotonic(), 1, 0))
        async with free:
            events.append((time.monotonic(), 0, 1))
            await asyncio.sleep(delay)
            events.append((time.monotonic(), -1, -1))
        choices = [_choice(index, answers, rng) for index in range(body.get("n") or 1)]
        usage = {"prompt_tokens": 300, "completion_tokens": len(choices), "total_tokens": 300 + len(choices)}
        about = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"]}
        return web.json_response(about | {"choices": choices, "usage": usage})

    async def take(_: web.Request) -> web.Response:
        shares = _shares(events, slots)
        events.clear()
        return web.json_response(shares)

    app = web.Application(client_max_size=10**8)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/take", take)])
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1]), int(sys.argv[2])))
