import io
import os
from dataclasses import replace
from itertools import chain

import pytest
from huggingface_hub import snapshot_download
from PIL import Image

from referee_lab.config import TransformersModel
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import backend_for
from referee_lab.models.calls import Prompt
from referee_lab.questions.ask import QueryGroup, ask_batch
from referee_lab.questions.queries import Query
from referee_lab.storage.files import sha256
from tests.support.asking import ONCE, PROMPT, ask, client_for, jpeg
from tests.support.audits import Day

WEIGHTS = "HuggingFaceTB/SmolVLM-256M-Instruct"
SMOLVLM2 = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
QUESTIONS = {"a": PROMPT, "b": Prompt(PROMPT.before, "Is it red?"), "c": Prompt("Look closely.", "Is it?")}


def test_batched_repeats_match_plain_generation_and_keep_their_seeds(tmp_path):
    import torch
    import transformers

    model = TransformersModel(backend="transformers", weights=WEIGHTS, max_tokens=5, batch_size=2)
    together, _ = ask(model, tmp_path / "a", 2, [(0, 0), (2, 0), (2, 1), (2, 2)])
    [[alone]], _ = ask(model, tmp_path / "b", 1, [(2, 2)])
    assert alone.reply == together[0][3].reply
    assert len({reply.reply for reply in together[0]}) > 2

    processor = transformers.AutoProcessor.from_pretrained(WEIGHTS)
    network = transformers.AutoModelForImageTextToText.from_pretrained(WEIGHTS, dtype=torch.float32)
    content = [
        {"type": "text", "text": PROMPT.before},
        {"type": "image"},
        {"type": "text", "text": PROMPT.after},
    ]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    image = Image.open(io.BytesIO(jpeg(1)))
    inputs = processor(
        text=text, images=[image], return_tensors="pt", do_image_splitting=False, size={"longest_edge": 512}
    )
    plain = network.generate(
        **inputs, max_new_tokens=5, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    greedy = together[1][0]
    assert greedy.reply == processor.decode(
        plain.sequences[0, greedy.prompt_tokens :], skip_special_tokens=True
    )
    for (token, options), logits in zip(greedy.tokens, plain.logits, strict=False):
        assert options[token] == pytest.approx(float(logits.log_softmax(-1).max()), abs=1e-4)


def test_questions_share_one_encoding_of_each_frame_and_keep_their_probabilities(tmp_path, monkeypatch):
    import transformers

    # A tiny SmolVLM with random weights.
    config = transformers.AutoConfig.from_pretrained(WEIGHTS)
    config.vision_config.update({"num_hidden_layers": 1, "hidden_size": 48, "intermediate_size": 64})
    config.text_config.update({"num_hidden_layers": 2, "intermediate_size": 64})
    transformers.set_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path / "tiny")
    transformers.AutoProcessor.from_pretrained(WEIGHTS).save_pretrained(tmp_path / "tiny")
    tower, encoded = transformers.Idefics3VisionTransformer, []
    forward = tower.forward

    def counted(self, pixel_values, **more):
        encoded.append(len(pixel_values))
        return forward(self, pixel_values, **more)

    monkeypatch.setattr(tower, "forward", counted)
    model = TransformersModel(
        backend="transformers", weights=str(tmp_path / "tiny"), max_tokens=2, batch_size=2
    )
    clips = ClipFolder(tmp_path / "clips")
    clips.write((replace(clip, sha256=[sha256(jpeg(n))], sizes=[len(jpeg(n))]), [jpeg(n)]) for n, clip in
                enumerate(clip for clip, _ in Day(tmp_path, episodes=1, length=5).cuts["clip"]))  # fmt: skip

    backwards = ClipFolder(tmp_path / "backwards")
    backwards.write((clip, list(clips.frames(clip))) for clip in reversed(list(clips)))
    folders = {"a": clips, "b": backwards, "c": clips}

    def probabilities(cache, *jobs, later=()):
        backend = backend_for("m", model, cache)
        for questions in jobs:
            now, then = (
                [
                    QueryGroup([Query(name, backend, QUESTIONS[name], ("yes", "no"))], folders[name])
                    for name in names
                ]
                for names in (questions, later)
            )
            ask_batch(lambda: client_for(model, cache), now, 0, 1, cache / "part", then)
        return [ask(model, cache, 5, ONCE, prompt)[0] for prompt in QUESTIONS.values()]

    shared = probabilities(tmp_path / "a", "ab", later="c")
    assert sum(encoded) == len(clips) == 5
    apart = probabilities(tmp_path / "b", "a", "b", "c")
    assert sum(encoded) == 5 + 15
    for [one], [other] in zip(chain(*shared), chain(*apart), strict=True):
        assert [options for _, options in one.tokens] == [pytest.approx(o, abs=1e-4) for _, o in other.tokens]


def test_smolvlm2_needs_no_package_for_video(tmp_path):
    import transformers

    config = transformers.AutoConfig.from_pretrained(SMOLVLM2)
    config.vision_config.update({"num_hidden_layers": 1, "hidden_size": 48, "intermediate_size": 64})
    config.text_config.update({"num_hidden_layers": 1, "intermediate_size": 64})
    folder = tmp_path / "tiny"
    snapshot_download(SMOLVLM2, allow_patterns=["*.json", "*.txt"], local_dir=folder)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    [[reply]], _ = ask(
        TransformersModel(backend="transformers", weights=str(folder), max_tokens=1), tmp_path, 1, ONCE
    )
    assert (reply.error, reply.completion_tokens) == (None, 1)


@pytest.mark.parametrize(("capability", "dtype"), [("7.5", "float32"), ("9.0", "bfloat16")])
def test_dtype_auto_is_keyed_as_the_type_that_the_hardware_gets(tmp_path, monkeypatch, capability, dtype):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {capability}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    stated = {"backend": "transformers", "weights": WEIGHTS, "revision": "0" * 40, "device": "cuda"}
    auto, named = (backend_for("m", TransformersModel(**stated, dtype=d), tmp_path) for d in ("auto", dtype))
    assert auto.identity() == named.identity()
    assert auto.settings()["dtype"] == "auto"
