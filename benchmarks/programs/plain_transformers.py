"""Asks SmolVLM about a folder of JPEGs with plain batched transformers, and prints the CPU for a clip."""

import json
import sys
import time
from pathlib import Path

import torch
import transformers
from PIL import Image

BATCH = 4

if __name__ == "__main__":
    weights, dtype, folder, before, after = sys.argv[1:]
    processor = transformers.AutoProcessor.from_pretrained(weights)
    network = transformers.AutoModelForImageTextToText.from_pretrained(weights, dtype=getattr(torch, dtype))
    content = [{"type": "text", "text": before}, {"type": "image"}, {"type": "text", "text": after}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

    def ask(files: list[Path]) -> list[float]:
        """Sample two replies for each frame, and return its log probability of "Yes"."""
        inputs = processor(
            text=[text] * len(files),
            images=[[Image.open(file)] for file in files],
            return_tensors="pt",
            do_image_splitting=False,
            size={"longest_edge": 512},
        )
        done = network.generate(
            **inputs.to(network.dtype),
            max_new_tokens=8,
            do_sample=True,
            temperature=0.7,
            num_return_sequences=2,
            output_logits=True,
            return_dict_in_generate=True,
        )
        [yes] = processor.tokenizer.encode(" Yes", add_special_tokens=False)
        return list(done.logits[0].float().log_softmax(-1)[::2, yes].tolist())

    first, *files = sorted(Path(folder).iterdir())
    ask([first])
    began = time.process_time()
    logprobs = [value for start in range(0, len(files), BATCH) for value in ask(files[start : start + BATCH])]
    print(json.dumps({"cpu": (time.process_time() - began) / len(files), "logprobs": logprobs}))
