"""A transformers model in this process. Clips are batched, and repeats share one pass over the images."""

import asyncio
import io
import time
import warnings
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
import transformers
from PIL import Image

from referee_lab.config import TransformersModel, local_folder
from referee_lab.models.calls import (
    TOP_LOGPROBS,
    ModelUnavailableError,
    Prompt,
    Reply,
    Sample,
    token_options,
    trim_tokens,
)
from referee_lab.models.cost import Account
from referee_lab.models.readiness import missing_package


@dataclass
class _Request:
    prompt: Prompt
    frames: Sequence[bytes]
    samples: Sequence[Sample]


class _SeededSampler(transformers.LogitsProcessor):
    """Samples each row from its own generator, so that a reply does not depend on the rest of its batch."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._rows = [(s.temperature, torch.Generator().manual_seed(s.seed)) for s in samples]
        self.steps: list[list[tuple[int, dict[int, float]]]] = []

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        step = []
        for logits, (temperature, generator) in zip(scores.float().cpu(), self._rows, strict=True):
            if temperature:
                choice = int(torch.multinomial((logits / temperature).softmax(-1), 1, generator=generator))
            else:
                choice = int(logits.argmax())
            logprobs = logits.log_softmax(-1)
            kept = [choice, *logprobs.topk(TOP_LOGPROBS).indices.tolist()]
            step.append((choice, {token: round(float(logprobs[token]), 6) for token in kept}))
        self.steps.append(step)
        chosen = torch.tensor([[choice] for choice, _ in step], device=scores.device)
        return torch.full_like(scores, -torch.inf).scatter(1, chosen, 0.0)


def _load_processor(weights: str, revision: str) -> Any:
    # For still images SmolVLM2's processor is Idefics3's. Its own wants two more packages, for video.
    is_smolvlm2 = transformers.AutoConfig.from_pretrained(weights, revision=revision).model_type == "smolvlm"
    kind = transformers.Idefics3Processor if is_smolvlm2 else transformers.AutoProcessor
    return kind.from_pretrained(weights, revision=revision)


class LocalModel:
    def __init__(self, model: TransformersModel, revision: str | None, device: str, account: Account) -> None:
        self._account = account
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        folder = local_folder(model.weights)
        weights, pinned = (str(folder), "main") if folder else (model.weights, revision or "main")
        try:
            self._processor = _load_processor(weights, pinned)
            network: Any = transformers.AutoModelForImageTextToText.from_pretrained(
                weights, revision=pinned, dtype=getattr(torch, model.dtype)
            )
            self._network = network.to(device).eval()
        except (OSError, ValueError, ImportError, RuntimeError) as error:
            if package := missing_package(error):
                raise ModelUnavailableError(
                    f"it needs the package {package}, which is not installed. Run `pip install {package}`."
                ) from None
            cause = " ".join(str(error).split())[:300]
            raise ModelUnavailableError(
                f"transformers could not load it ({cause}). Check `weights`.",
                public=f"transformers could not load it ({type(error).__name__}).",
            ) from None
        self._processor.tokenizer.padding_side = "left"
        self._image_options: dict[str, Any] = dict(model.image)
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            # SmolVLM would otherwise enlarge each frame and cut it into as many as 17 tiles.
            self._image_options = {"do_image_splitting": False, "size": {"longest_edge": 512}} | model.image
        # The model's own repetition penalty, top_k and the like would bend the samples.
        stop = self._network.generation_config.eos_token_id
        self._stop = {*(stop if isinstance(stop, list) else [stop]), self._processor.tokenizer.eos_token_id}
        self._stop.discard(None)
        self._network.generation_config = transformers.GenerationConfig(
            eos_token_id=sorted(self._stop),
            pad_token_id=self._processor.tokenizer.pad_token_id,
            max_new_tokens=model.max_tokens,
            do_sample=False,
        )
        self._waiting: list[tuple[_Request, asyncio.Future[list[Reply]]]] = []

    async def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        self._account.charge(len(samples))
        answered: asyncio.Future[list[Reply]] = asyncio.get_running_loop().create_future()
        self._waiting.append((_Request(prompt, frames, samples), answered))
        await asyncio.sleep(0.005)  # Lets the other callers join this batch.
        if not answered.done():
            batch, self._waiting = self._waiting, []
            for (_, future), replies in zip(
                batch, self._answer([request for request, _ in batch]), strict=True
            ):
                future.set_result(replies)
        for pair in zip(samples, answered.result(), strict=True):
            yield pair

    def _answer(self, requests: list[_Request]) -> list[list[Reply]]:
        try:
            return list(self._generate(requests))
        except (RuntimeError, ValueError) as error:
            if len(requests) > 1:  # One clip's fault, or a batch too large for memory.
                return [self._answer([request])[0] for request in requests]
            self._account.refund(len(requests[0].samples))
            failed = Reply(
                error=str(error)[:300], public_error=f"transformers failed ({type(error).__name__})"
            )
            return [[failed for _ in requests[0].samples]]

    def _encode(self, requests: list[_Request]) -> Any:
        texts = []
        for request in requests:
            before, after = ({"type": "text", "text": text} for text in request.prompt)
            content = [before, *[{"type": "image"}] * len(request.frames), after]
            chat = [{"role": "user", "content": content}]
            texts.append(self._processor.apply_chat_template(chat, add_generation_prompt=True))
        images = [[Image.open(io.BytesIO(frame)) for frame in request.frames] for request in requests]
        inputs = self._processor(
            text=texts, images=images, padding=True, return_tensors="pt", **self._image_options
        )
        return inputs.to(self._network.device, self._network.dtype)

    @torch.inference_mode()
    def _generate(self, requests: list[_Request]) -> list[list[Reply]]:
        began, inputs = time.monotonic(), self._encode(requests)
        # All but the prompt's last token, once per clip. `generate` knows each model's positions and masks.
        length = inputs["input_ids"].shape
        prefix = {name: x[:, :-1] if x.shape == length else x for name, x in inputs.items()}
        memory = self._network.generate(
            **prefix, max_new_tokens=1, return_dict_in_generate=True
        ).past_key_values
        rows = torch.tensor([place for place, request in enumerate(requests) for _ in request.samples])
        memory.batch_select_indices(rows.to(self._network.device))
        sampler = _SeededSampler([sample for request in requests for sample in request.samples])
        # The older name for the cache is the one that every transformers 5 takes.
        warnings.filterwarnings("ignore", "`past_key_values` is deprecated", FutureWarning)
        self._network.generate(
            input_ids=inputs["input_ids"][rows],
            attention_mask=inputs["attention_mask"][rows],
            past_key_values=memory,
            logits_processor=[sampler],
        )
        latency = round(time.monotonic() - began, 3)
        replies: list[list[Reply]] = [[] for _ in requests]
        for row, place in enumerate(rows.tolist()):
            reply = self._reply([step[row] for step in sampler.steps])
            read = int(inputs["attention_mask"][place].sum())
            replies[place].append(replace(reply, prompt_tokens=read, latency=latency))
        return replies

    def _reply(self, steps: list[tuple[int, dict[int, float]]]) -> Reply:
        end = next((place for place, (token, _) in enumerate(steps) if token in self._stop), len(steps))
        decode = self._processor.tokenizer.decode
        tokens = [
            (decode([token]), token_options((decode([t]), p) for t, p in top.items()))
            for token, top in steps[:end]
        ]
        return Reply(
            reply=decode([token for token, _ in steps[:end]], skip_special_tokens=True),
            completion_tokens=end,
            finish_reason="stop" if end < len(steps) else "length",
            tokens=trim_tokens(tokens) or None,
        )
