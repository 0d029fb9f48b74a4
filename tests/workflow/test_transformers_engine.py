import io
import os

import pytest
from PIL import Image

from referee_lab.config import TransformersModel
from referee_lab.models.backends import backend_for
from tests.support.asking import PROMPT, ask, jpeg

WEIGHTS = "HuggingFaceTB/SmolVLM-256M-Instruct"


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
    first, options = greedy.tokens[0]
    assert options[first] == pytest.approx(float(plain.logits[0].log_softmax(-1).max()), abs=1e-3)


@pytest.mark.parametrize(("capability", "dtype"), [("7.5", "float32"), ("9.0", "bfloat16")])
def test_dtype_auto_is_keyed_as_the_type_that_the_hardware_gets(tmp_path, monkeypatch, capability, dtype):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {capability}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    stated = {"backend": "transformers", "weights": WEIGHTS, "revision": "0" * 40, "device": "cuda"}
    auto, named = (backend_for("m", TransformersModel(**stated, dtype=d), tmp_path) for d in ("auto", dtype))
    assert auto.identity() == named.identity()
    assert auto.settings()["dtype"] == "auto"
