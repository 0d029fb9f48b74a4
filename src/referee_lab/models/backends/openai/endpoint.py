"""Any server that speaks OpenAI's chat completions. Trust what came back, not what was asked for."""

import asyncio
import itertools
import json
import logging
import os
import random
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from referee_lab.config import OpenAIModel
from referee_lab.config.secrets import SHORTEST_KEY
from referee_lab.models.backends.openai.errors import Failure, FailureKind, reported_failure, retry_after
from referee_lab.models.backends.openai.pacing import Pacer, backoff
from referee_lab.models.backends.openai.request import RequestFields, encode_request, message_content
from referee_lab.models.backends.openai.response import excerpt, read_completion
from referee_lab.models.calls import ModelUnavailableError, Prompt, Reply, Sample, TurnedAwayError
from referee_lab.models.cost import Account

log = logging.getLogger(__name__)
MAX_RESPONSE_BYTES = 64_000_000
_GIVE_UP_AFTER = 20
_SILENT_SECONDS = 10
_CHECK_SERVER = "Check on the server."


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


def _requests(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """Consecutive repeats at one temperature can share a request."""
    for _, run in itertools.groupby(enumerate(samples), lambda p: (p[1].temperature, p[1].seed - p[0])):
        group = [sample for _, sample in run]
        yield from [group] if group[0].temperature else ([sample] for sample in group)


class Endpoint:
    def __init__(
        self, model: OpenAIModel, session: aiohttp.ClientSession, key: str | None, account: Account
    ) -> None:
        self._model, self._session, self._account = model, session, account
        self._key = key if key and len(key) >= SHORTEST_KEY else None
        address = urlsplit(model.url)
        self._url = address._replace(path=f"{address.path}/chat/completions").geturl()
        self._fields, self._pacer = RequestFields(model), Pacer(account.model, model.max_wait)
        self._failed_in_a_row = 0
        self._stopped: ModelUnavailableError | None = None

    async def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        content = message_content(prompt, frames, self._model.between_frames)
        try:
            for group in _requests(samples):
                async for answered in self._answer(content, group):
                    yield answered
        except ModelUnavailableError as error:
            self._stopped = error  # The callers that are waiting to try again stop too.
            raise

    async def _answer(self, content: bytes, samples: list[Sample]) -> AsyncIterator[tuple[Sample, Reply]]:
        attempts = dict.fromkeys(samples, 0)
        together, doubts_n = True, False
        while attempts:
            asked = list(attempts)[: None if together and self._fields.send_n else 1]
            fields = self._fields.of(asked)
            outcomes = await self._call(encode_request(fields, content), len(asked))
            if isinstance(outcomes, Failure):
                if self._fields.adapt(fields, outcomes):
                    continue
                if len(asked) > 1 and outcomes.kind is FailureKind.REJECTED and outcomes.status in (400, 422):
                    together, doubts_n = False, True  # It may be n that it refuses, in words of its own.
                    continue
                outcomes = [outcomes] * len(asked)
            else:
                # A server that ignores n answers once. The other repeats then go with their own seeds.
                together = False
                self._fields.send_n &= not doubts_n
            failures = {}
            for sample, outcome in zip(asked, outcomes, strict=False):
                if isinstance(outcome, Failure):
                    failures[sample] = outcome
                    continue
                self._pacer.answered()
                self._failed_in_a_row = 0
                del attempts[sample]
                yield sample, outcome
            for sample in await self._given_up(failures, attempts):
                del attempts[sample]
                yield sample, Reply(error=str(failures[sample]))

    async def _given_up(self, failures: dict[Sample, Failure], attempts: dict[Sample, int]) -> list[Sample]:
        """The samples that have had their last try. For the others, it waits until the next is due."""
        lost, pause = [], 0.0
        for sample, failure in failures.items():
            if failure.kind is FailureKind.FATAL:
                raise TurnedAwayError(f"its server answered {failure}")
            if failure.kind is FailureKind.LIMITED:
                self._pacer.limited(failure)
            elif not failure.may_pass or attempts[sample] >= self._model.retries:
                lost.append(sample)
            else:
                due = backoff(attempts[sample]) * random.uniform(0.75, 1.25)
                pause = due if failure.wait is None else failure.wait
                attempts[sample] += 1
        if lost:
            self._failed_in_a_row = self._failed_in_a_row + 1 if failures[lost[0]].advice else 0
            if self._failed_in_a_row >= _GIVE_UP_AFTER:
                raise ModelUnavailableError(f"{_GIVE_UP_AFTER} calls in a row failed: {failures[lost[0]]}")
        if pause > _SILENT_SECONDS:
            log.warning("%s: a call failed. Waiting %.0f s to try again.", self._account.model, pause)
        if pause:
            await asyncio.sleep(pause)
        return lost

    async def _call(self, request: bytes, wanted: int) -> list[Reply | Failure] | Failure:
        """Each choice that comes back stays on the meter, usable or not, since the server bills it."""
        async with self._pacer.turn():
            if self._stopped:
                raise self._stopped
            self._account.charge(wanted)
            outcomes = await self._post(request)
        if isinstance(outcomes, Failure):
            self._account.refund(wanted)
            return outcomes
        self._account.refund(max(0, wanted - len(outcomes)))
        return outcomes

    async def _post(self, request: bytes) -> list[Reply | Failure] | Failure:
        began, received = time.monotonic(), bytearray()
        try:
            # No redirects: they would carry the frames to an address that the config does not name.
            async with self._session.post(self._url, data=request, allow_redirects=False) as response:
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > MAX_RESPONSE_BYTES:
                        return Failure(
                            FailureKind.REJECTED, f"the response is over {MAX_RESPONSE_BYTES:,} bytes"
                        )
        except TimeoutError:
            return Failure(FailureKind.TRANSIENT, f"no reply within {self._model.timeout:g} s", _CHECK_SERVER)
        except aiohttp.ClientError as error:
            return Failure(
                FailureKind.TRANSIENT, f"the connection failed ({type(error).__name__})", _CHECK_SERVER
            )
        body = self._redact(bytes(received))
        if response.status != 200:
            wait = retry_after(response.headers.get("Retry-After"))
            return reported_failure(f"HTTP {response.status}: {excerpt(body)}", response.status, wait)
        outcomes = read_completion(body, round(time.monotonic() - began, 3))
        if body == received or isinstance(outcomes, Failure):
            return outcomes
        # The tokens would spell the key out.
        return [replace(one, tokens=None) if isinstance(one, Reply) else one for one in outcomes]

    def _redact(self, body: bytes) -> bytes:
        if self._key:
            escaped = json.dumps(self._key)[1:-1]
            for spelling in (self._key, escaped, escaped.replace("/", "\\/")):
                body = body.replace(spelling.encode(), b"[key]")
        return body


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
    parts = urlsplit(url)
    local = parts.hostname in ("127.0.0.1", "localhost", "::1")
    return None if local or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
