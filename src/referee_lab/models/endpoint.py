"""Any server that speaks OpenAI's chat completions. Trust what came back, not what was asked for."""

import asyncio
import base64
import itertools
import json
import math
import os
import random
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp

from referee_lab.config import OpenAIModel
from referee_lab.files import Row
from referee_lab.models.calls import (
    MAX_REPLY_CHARS,
    TOP_LOGPROBS,
    ModelUnavailableError,
    Prompt,
    Reply,
    Sample,
    Token,
    trim_tokens,
)
from referee_lab.models.meter import Account

MAX_RESPONSE_BYTES = 64_000_000
MAX_RETRY_AFTER = 600
_GIVE_UP_AFTER = 20
_NAMES_N = re.compile(r"(?<![\w\\-])n(?![\w-])|candidate|choices|completions? choice")


class _FailedCallError(Exception):
    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait


def api_key(model: OpenAIModel) -> str | None:
    if not model.api_key_env:
        return None
    # The variable goes unnamed: a key pasted in its place would reach the logs.
    if not (key := os.environ.get(model.api_key_env, "").strip()):
        named = model.api_key_env if model.api_key_env.isupper() else "named in api_key_env"
        raise ModelUnavailableError(f"the variable {named} is not set. Export the key in it.")
    if not (key.isascii() and key.isprintable()):
        raise ModelUnavailableError(
            "the API key holds a line break or a non-ASCII character. Export it anew."
        )
    return key


def retry_after(header: str | None) -> float | None:
    """Seconds to wait. The header holds either a number or a date."""
    try:
        if header and re.fullmatch(r"[\d.]+", header):
            return float(header)
        return max(0.0, parsedate_to_datetime(header or "").timestamp() - time.time())
    except ValueError:
        return None


def _requests(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """Consecutive repeats at one temperature can share a request."""
    for _, run in itertools.groupby(enumerate(samples), lambda p: (p[1].temperature, p[1].seed - p[0])):
        group = [sample for _, sample in run]
        yield from [group] if group[0].temperature else ([sample] for sample in group)


def _content(prompt: Prompt, frames: Sequence[bytes]) -> bytes:
    # Base64 needs no escaping, and passing it through the JSON encoder is most of a call's CPU.
    image = b'{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,%s"}}'
    before, after = (json.dumps({"type": "text", "text": text}).encode() for text in prompt)
    return b",".join([before, *(image % base64.b64encode(frame) for frame in frames), after])


class Endpoint:
    def __init__(
        self, model: OpenAIModel, session: aiohttp.ClientSession, key: str | None, account: Account
    ) -> None:
        self._account = account
        self._model, self._session, self._key = model, session, key
        self._send_n = model.send_n
        self._options: Row = {"max_tokens": model.max_tokens}
        if model.logprobs:
            self._options |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        self._send_seed = True
        self._quiet_until = 0.0
        self._unanswered = 0

    async def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        content = _content(prompt, frames)
        for waiting in _requests(samples):
            together = True
            while waiting:
                asked = waiting if together and self._send_n else waiting[:1]
                replies = await self._call(content, asked)
                for sample, reply in zip(asked, replies, strict=False):
                    yield sample, reply
                # A server that ignores n answers once. The other repeats then go with their own seeds.
                waiting, together = waiting[len(replies) :], False

    async def _call(self, content: bytes, samples: Sequence[Sample]) -> list[Reply]:
        """The replies to the first few samples. None at all means: ask again without n."""
        attempt = 0
        while True:
            while (pause := self._quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            body = self._body(samples)
            self._account.charge(len(samples))
            try:
                replies = await self._post(body, content, len(samples))
                self._account.refund(len(samples) - len(replies))
                self._unanswered = 0
                return replies
            except _FailedCallError as failure:
                self._account.refund(len(samples))
                message = self._redact(str(failure))[:300]
                if failure.status in (400, 422):
                    self._drop_refused(body, str(failure).lower())
                    if "n" in body and not self._send_n:
                        return []
                    if self._body(samples) != body:
                        continue
                if failure.status in (401, 403, 404):
                    fix = "`url` and `name`" if failure.status == 404 else "the key in `api_key_env`"
                    raise ModelUnavailableError(f"its server answered {message}. Check {fix}.") from None
                passing = failure.status is None or failure.status in (408, 409, 429) or failure.status >= 500
                if not passing or attempt >= self._model.retries or (failure.wait or 0) > MAX_RETRY_AFTER:
                    self._count_unanswered(failure, message)
                    return [Reply(error=message) for _ in samples]
                if failure.wait is None:
                    await asyncio.sleep(min(30, 0.5 * 2**attempt) * random.uniform(0.75, 1.25))
                else:  # The limit is the key's, so every caller waits.
                    self._quiet_until = max(self._quiet_until, time.monotonic() + failure.wait)
                attempt += 1

    def _count_unanswered(self, failure: _FailedCallError, message: str) -> None:
        self._unanswered = self._unanswered + 1 if failure.status is None else 0
        if self._unanswered >= _GIVE_UP_AFTER:
            raise ModelUnavailableError(f"its server stopped answering ({message}). Check on it.")

    def _body(self, samples: Sequence[Sample]) -> Row:
        body: Row = {"model": self._model.name, "temperature": samples[0].temperature, **self._options}
        if self._send_seed:
            body["seed"] = samples[0].seed
        if len(samples) > 1:
            body["n"] = len(samples)
        return body | self._model.extra_body

    def _drop_refused(self, body: Row, complaint: str) -> None:
        """Stop sending an option that the server names in its refusal and that a study can do without."""
        if "logprobs" in body and "logprob" in complaint:
            self._options = {name: value for name, value in self._options.items() if "logprobs" not in name}
        elif "max_tokens" in self._options and "max_completion_tokens" in complaint:
            self._options["max_completion_tokens"] = self._options.pop("max_tokens")
        elif "seed" in body and "seed" in complaint:
            self._send_seed = False
        elif "n" in body and _NAMES_N.search(complaint):
            self._send_n = False

    async def _post(self, body: Row, content: bytes, wanted: int) -> list[Reply]:
        data = b'%s,"messages":[{"role":"user","content":[%s]}]}' % (json.dumps(body).encode()[:-1], content)
        began, received = time.monotonic(), bytearray()
        try:
            # No redirects: they would carry the frames to an address that the config does not name.
            url = f"{self._model.url}/chat/completions"
            async with self._session.post(url, data=data, allow_redirects=False) as response:
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > MAX_RESPONSE_BYTES:
                        raise _FailedCallError(f"the response is over {MAX_RESPONSE_BYTES:,} bytes", 200)
        except TimeoutError:
            raise _FailedCallError(f"no reply within {self._model.timeout:g} s") from None
        except aiohttp.ClientError as error:
            raise _FailedCallError(f"the connection failed ({type(error).__name__})") from None
        if response.status != 200:
            text = " ".join(received[:20_000].decode(errors="replace").split())
            wait = retry_after(response.headers.get("Retry-After"))
            raise _FailedCallError(f"HTTP {response.status}: {text}", response.status, wait)
        try:
            return self._replies(json.loads(received), round(time.monotonic() - began, 3))[:wanted]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            text = received[:20_000].decode(errors="replace")
            raise _FailedCallError(f"the response is not a chat completion: {text}", 502) from None

    def _replies(self, response: Row, latency: float) -> list[Reply]:
        choices = sorted(response["choices"], key=lambda choice: choice.get("index") or 0)
        if not choices:
            raise ValueError("no choices")
        usage = response.get("usage") or {}
        served_by = " ".join(
            str(response[key]) for key in ("model", "system_fingerprint") if response.get(key)
        )
        replies = []
        for choice in choices:
            text = choice["message"].get("content") or choice["message"].get("refusal") or ""
            if not isinstance(text, str):
                text = "".join(part.get("text", "") for part in text)
            if len(text) > MAX_REPLY_CHARS:
                replies.append(Reply(error=f"the reply is over the limit of {MAX_REPLY_CHARS:,} characters"))
                continue
            clean, tokens = self._redact(text), _tokens(choice)
            # Usage covers all the choices of a request.
            written = len(tokens) if tokens else round((usage.get("completion_tokens") or 0) / len(choices))
            replies.append(
                Reply(
                    reply=clean,
                    prompt_tokens=int(usage.get("prompt_tokens") or 0) or None,
                    completion_tokens=written or None,
                    latency=latency,
                    finish_reason=str(choice.get("finish_reason") or "")[:40] or None,
                    served_by=self._redact(served_by)[:200] or None,
                    tokens=tokens if clean == text else None,
                )
            )
        return replies

    def _redact(self, text: str) -> str:
        # Local servers take placeholders such as "x" or "none", which are no secret and occur in words.
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= 8 else text


def _tokens(choice: Row) -> list[Token] | None:
    tokens: list[Token] = []
    for entry in (choice.get("logprobs") or {}).get("content") or []:
        options: list[Any] = [entry, *(entry.get("top_logprobs") or [])]
        usable = [
            o for o in options if isinstance(o.get("logprob"), int | float) and math.isfinite(o["logprob"])
        ]
        tokens.append((str(entry["token"]), {str(o["token"]): round(o["logprob"], 6) for o in usable}))
    return trim_tokens(tokens) or None


@asynccontextmanager
async def open_endpoint(model: OpenAIModel, account: Account) -> AsyncIterator[Endpoint]:
    key = api_key(model)
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    async with aiohttp.ClientSession(
        headers=headers,
        timeout=aiohttp.ClientTimeout(total=model.timeout),
        connector=aiohttp.TCPConnector(limit=0),
        proxy=proxy_for(model.url),
    ) as session:
        yield Endpoint(model, session, key, account)


def proxy_for(url: str) -> str | None:
    """Looked up once: aiohttp's own `trust_env` does it again, in a thread, for every call."""
    from urllib.parse import urlsplit
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    local = parts.hostname in ("127.0.0.1", "localhost", "::1")
    return None if local or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
