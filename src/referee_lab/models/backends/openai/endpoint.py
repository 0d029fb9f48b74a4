"""Any server that speaks OpenAI's chat completions. Trust what came back, not what was asked for."""

import asyncio
import itertools
import json
import logging
import random
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import aiohttp

from referee_lab.config import OpenAIModel
from referee_lab.config.secrets import SHORTEST_KEY
from referee_lab.models.backends.openai.access import api_key, authorization, proxy_for, url_of
from referee_lab.models.backends.openai.errors import Complaint, Failure, FailureKind, retry_after
from referee_lab.models.backends.openai.ollama import FrameCheck, is_from_ollama
from referee_lab.models.backends.openai.pacing import Pacer, backoff
from referee_lab.models.backends.openai.request import RequestFields, encode_request, message_content
from referee_lab.models.backends.openai.response import excerpt, read_completion
from referee_lab.models.calls import ModelUnavailableError, Prompt, Reply, Sample, TurnedAwayError
from referee_lab.models.cost import Account

log = logging.getLogger(__name__)
MAX_RESPONSE_BYTES = 64_000_000
_SILENT_SECONDS = 10
_CHECK_SERVER = "Check on the server."


class _Message(NamedTuple):
    content: bytes
    text: str
    """All that we wrote in its request, which an error may quote."""


def _requests(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """Group the samples that can share a request: consecutive repeats at one temperature above 0."""
    for _, run in itertools.groupby(enumerate(samples), lambda at: (at[1].temperature, at[1].seed - at[0])):
        group = [sample for _, sample in run]
        if group[0].temperature:
            yield group
        else:
            yield from ([sample] for sample in group)


class Endpoint:
    """Sends chat completions to one server, with retries and pacing."""

    def __init__(self, model: OpenAIModel, session: aiohttp.ClientSession, account: Account) -> None:
        self._model, self._session, self._account = model, session, account
        self._key = key if (key := api_key(model)) and len(key) >= SHORTEST_KEY else None
        self._url = url_of(model, "/chat/completions")
        self._fields, self._pacer = RequestFields(model), Pacer(account.model, model.max_wait)
        self._frame_check = FrameCheck(model)
        self._not_about_n = deque[str](maxlen=8)
        """The latest words with which a request for a single sample was rejected."""
        self._stopped: ModelUnavailableError | None = None

    async def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        message = self._message(prompt, frames)
        try:
            for group in _requests(samples):
                async for sample, reply in self._answer(message, group):
                    if is_from_ollama(reply):
                        with_one_fewer = partial(self._prompt_tokens, prompt, frames[1:], sample)
                        reply = await self._frame_check.refuse_if_frames_dropped(
                            reply, len(frames), with_one_fewer
                        )
                    yield sample, reply
        except ModelUnavailableError as error:
            self._stopped = error  # The callers that are waiting to try again stop too.
            raise

    def _message(self, prompt: Prompt, frames: Sequence[bytes]) -> _Message:
        model = self._model
        text = f"{prompt.before} {prompt.after} {model.name} {model.between_frames} {model.extra_body}"
        return _Message(message_content(prompt, frames, model.between_frames), text)

    async def _prompt_tokens(self, prompt: Prompt, frames: Sequence[bytes], sample: Sample) -> int | None:
        [(_, reply)] = [answered async for answered in self._answer(self._message(prompt, frames), [sample])]
        return reply.prompt_tokens

    async def _answer(self, message: _Message, samples: list[Sample]) -> AsyncIterator[tuple[Sample, Reply]]:
        """Ask until each sample has a reply or has had its last try."""
        attempts = dict.fromkeys(samples, 0)
        together, doubts_n = True, False
        while attempts:
            asked = list(attempts)[: None if together and self._fields.send_n else 1]
            fields = self._fields.of(asked)
            outcomes = await self._call(encode_request(fields, message.content), message.text, len(asked))
            if isinstance(outcomes, Failure):
                if self._fields.adapt(fields, outcomes):
                    continue
                if outcomes.kind is FailureKind.REJECTED and outcomes.status in (400, 422):
                    if len(asked) == 1:
                        self._not_about_n.append(outcomes.said)
                    elif outcomes.said not in self._not_about_n:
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
                del attempts[sample]
                yield sample, outcome
            for sample in await self._given_up(failures, attempts):
                del attempts[sample]
                yield sample, failures[sample].as_reply()

    async def _given_up(self, failures: dict[Sample, Failure], attempts: dict[Sample, int]) -> list[Sample]:
        """Return the samples that have had their last try, after waiting until the others' next is due."""
        lost, pause = [], 0.0
        for sample, failure in failures.items():
            if failure.kind is FailureKind.FATAL:
                raise TurnedAwayError(
                    f"its server answered {failure}", f"its server answered {failure.public}"
                )
            if failure.kind is FailureKind.LIMITED:
                self._pacer.limited(failure)
            elif not failure.may_pass or attempts[sample] >= self._model.retries:
                lost.append(sample)
            else:
                due = backoff(attempts[sample]) * random.uniform(0.75, 1.25)
                pause = due if failure.wait is None else failure.wait
                attempts[sample] += 1
        if pause > _SILENT_SECONDS:
            log.warning("%s: a call failed. Waiting %.0f s to try again.", self._account.model, pause)
        if pause:
            await asyncio.sleep(pause)
        return lost

    async def _call(self, request: bytes, text: str, wanted: int) -> list[Reply | Failure] | Failure:
        """Make one paced request. Each choice that comes back stays on the meter, as the server bills it."""
        async with self._pacer.turn():
            if self._stopped:
                raise self._stopped
            self._account.charge(wanted)
            outcomes = await self._post(request, text)
        if isinstance(outcomes, Failure):
            self._account.refund(wanted)
            return outcomes
        self._account.refund(max(0, wanted - len(outcomes)))
        return outcomes

    async def _post(self, request: bytes, text: str) -> list[Reply | Failure] | Failure:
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
            return Failure(
                FailureKind.TRANSIENT, f"no reply within {self._model.timeout:g} s", advice=_CHECK_SERVER
            )
        except aiohttp.ClientError as error:
            return Failure(
                FailureKind.TRANSIENT, f"the connection failed ({type(error).__name__})", advice=_CHECK_SERVER
            )
        body = self._redact(bytes(received))
        if response.status != 200:
            wait = retry_after(response.headers.get("Retry-After"))
            return Complaint(excerpt(body), response.status, text, wait).failure()
        outcomes = read_completion(body, round(time.monotonic() - began, 3), text)
        if body == received or isinstance(outcomes, Failure):
            return outcomes
        # The tokens would spell the key out.
        return [replace(choice, tokens=None) if isinstance(choice, Reply) else choice for choice in outcomes]

    def _redact(self, body: bytes) -> bytes:
        if self._key:
            escaped = json.dumps(self._key)[1:-1]
            for spelling in (self._key, escaped, escaped.replace("/", "\\/")):
                body = body.replace(spelling.encode(), b"[key]")
        return body


@asynccontextmanager
async def open_endpoint(model: OpenAIModel, account: Account) -> AsyncIterator[Endpoint]:
    """Open a pool of connections to the model's server, for as long as the block lasts."""
    async with aiohttp.ClientSession(
        headers={"Content-Type": "application/json"} | authorization(model),
        timeout=aiohttp.ClientTimeout(total=model.timeout),
        connector=aiohttp.TCPConnector(limit=0),
        proxy=proxy_for(url_of(model, "")),
    ) as session:
        yield Endpoint(model, session, account)
