"""A vision-language model in transformers. What calls have in common is computed once.

A clip's repeats share one pass over its prompt. Its questions share one pass over its frames. Clips share
the pass over the text that leads their frames.
"""

import copy
import functools
import io
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
import transformers
from PIL import Image

from referee_lab.config import TransformersModel, local_folder
from referee_lab.models.backends.transformers.engine import Request
from referee_lab.models.backends.transformers.torch_kernels import fastest_kernels, reuse_freed_memory
from referee_lab.models.calls import (
    TOP_LOGPROBS,
    ModelUnavailableError,
    Reply,
    Sample,
    token_options,
    trim_tokens,
)
from referee_lab.models.readiness import missing_package

_SMOLVLMS = ("idefics3", "smolvlm")
_LEADS_KEPT = 32
Step = tuple[int, dict[int, float]]
"""A sampled token, and the log probabilities of it and of the likeliest ones in its place."""


class _SeededSampler(transformers.LogitsProcessor):
    """Samples each row from its own generator, so that a reply does not depend on the rest of its batch."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._rows = [(s.temperature, torch.Generator().manual_seed(s.seed)) for s in samples]
        self.steps: list[list[Step]] = []

    def draw(self, scores: Any) -> Any:
        """Sample the next token of each row, and return them as a column."""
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
        return torch.tensor([[choice] for choice, _ in step], device=scores.device)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        return torch.full_like(scores, -torch.inf).scatter(1, self.draw(scores), 0.0)


def _load(model: TransformersModel, revision: str | None, device: str) -> tuple[Any, Any]:
    """Return the model's processor and its network."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = local_folder(model.weights)
    weights, pinned = (str(folder), "main") if folder else (model.weights, revision or "main")
    try:
        # For still images SmolVLM2's processor is Idefics3's. Its own wants two more packages, for video.
        is_smolvlm2 = (
            transformers.AutoConfig.from_pretrained(weights, revision=pinned).model_type == "smolvlm"
        )
        loader = transformers.Idefics3Processor if is_smolvlm2 else transformers.AutoProcessor
        processor = loader.from_pretrained(weights, revision=pinned)
        network = transformers.AutoModelForImageTextToText.from_pretrained(
            weights, revision=pinned, dtype=getattr(torch, model.dtype)
        )
        return processor, network.to(device).eval()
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


class TorchModel:
    """Loaded weights, which answer a batch of requests."""

    def __init__(self, model: TransformersModel, revision: str | None, device: str) -> None:
        self._processor, self._network = _load(model, revision, device)
        self._kernels = fastest_kernels(device, self._network.dtype)
        self._is_smolvlm = self._network.config.model_type in _SMOLVLMS
        if device == "cpu":
            reuse_freed_memory()
            if self._is_smolvlm:  # Its patches then come out in the order in which every layer reads them.
                self._network.to(memory_format=torch.channels_last)
        self._max_tokens = model.max_tokens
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
            do_sample=False,
        )
        self._frames: list[Sequence[bytes]] = []
        self._image_features: list[Any] = []
        """What the vision tower made of `_frames`, once it has run."""
        if encode := getattr(self._network.base_model, "get_image_features", None):
            self._network.base_model.get_image_features = self._remembering(encode)
        self._read_lead = functools.lru_cache(_LEADS_KEPT)(self._read_text)

    def _remembering(self, encode: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(encode)  # `generate` chooses the arguments by its signature.
        def remembered(*args: Any, **kwargs: Any) -> Any:
            if not self._image_features:
                self._image_features.append(encode(*args, **kwargs))
            return copy.copy(self._image_features[0])

        return remembered

    @torch.inference_mode()
    def generate(self, requests: Sequence[Request]) -> list[list[Reply]]:
        """Return each request's replies. Frames are encoded only if they differ from the last batch's."""
        began, inputs = time.monotonic(), self._inputs(requests)
        if (frames := [request.frames for request in requests]) != self._frames:
            self._frames, self._image_features = frames, []
        places = [place for place, request in enumerate(requests) for _ in request.samples]
        sampler = _SeededSampler([sample for request in requests for sample in request.samples])
        # The older name for the cache is the one that every transformers 5 takes.
        warnings.filterwarnings("ignore", "`past_key_values` is deprecated", FutureWarning)
        with self._kernels():
            self._sample(inputs, torch.tensor(places, device=self._network.device), sampler)
        latency = round(time.monotonic() - began, 3)
        replies: list[list[Reply]] = [[] for _ in requests]
        for row, place in enumerate(places):
            reply = self._reply([step[row] for step in sampler.steps])
            read = int(inputs["attention_mask"][place].sum())
            replies[place].append(replace(reply, prompt_tokens=read, latency=latency))
        return replies

    def _inputs(self, requests: Sequence[Request]) -> Any:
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

    def _sample(self, inputs: Any, rows: Any, sampler: _SeededSampler) -> None:
        """Read each prompt once, and write a reply for each of `rows`, which are places in the batch."""
        # `generate` knows each model's positions and masks.
        read = self._network.generate(
            **inputs,
            **self._cached_lead(inputs["input_ids"]),
            max_new_tokens=1,
            output_logits=True,
            return_dict_in_generate=True,
        )
        first = sampler.draw(read.logits[0][rows])
        if self._max_tokens == 1 or set(first.flatten().tolist()) <= self._stop:
            return
        memory = read.past_key_values
        memory.batch_select_indices(rows)
        self._network.generate(
            input_ids=torch.cat([inputs["input_ids"][rows], first], dim=1),
            attention_mask=torch.cat([inputs["attention_mask"][rows], torch.ones_like(first)], dim=1),
            past_key_values=memory,
            logits_processor=[sampler],
            max_new_tokens=self._max_tokens - 1,
        )

    def _cached_lead(self, tokens: Any) -> dict[str, Any]:
        """Return the keys and values of the text before the first frame, if every row has the same."""
        # SmolVLM numbers an image's tokens as it does words. Qwen would misplace one after a cached text.
        if not self._is_smolvlm:
            return {}
        lead = tokens[0, : int((tokens[0] == self._network.config.image_token_id).int().argmax())]
        if not len(lead) or not (tokens[:, : len(lead)] == lead).all():
            return {}
        memory = copy.deepcopy(self._read_lead(tuple(lead.tolist())))
        memory.batch_repeat_interleave(len(tokens))
        return {"past_key_values": memory}

    def _read_text(self, tokens: tuple[int, ...]) -> Any:
        row = torch.tensor([tokens], device=self._network.device)
        return self._network.base_model(input_ids=row, use_cache=True).past_key_values

    def _reply(self, steps: list[Step]) -> Reply:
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
