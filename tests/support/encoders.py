"""Tiny image encoders of random weights, and pictures for them."""

import json

import numpy as np

from referee_lab.config import Probe

VIT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
KINDS = {
    "dinov2": VIT,
    "vit": VIT,
    "siglip_vision_model": VIT,
    "dinov3_vit": VIT,
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    "convnext": {"num_stages": 3, "hidden_sizes": [8, 8, 16], "depths": [1, 1, 1]},
    "swin": {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1]},
}


def tiny_encoder(folder, kind="dinov2", without=None, processor="BitImageProcessor", **settings):
    """`without` is a part of the names of weights that the checkpoint lacks."""
    import torch
    import transformers

    torch.manual_seed(0)
    network = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(kind, **KINDS[kind] | settings)
    )
    kept = {name: value for name, value in network.state_dict().items() if not without or without not in name}
    network.save_pretrained(folder, state_dict=kept)
    scaling = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.25]}
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_processor_type": processor} | scaling)
    )
    return Probe(encoder=str(folder))


def picture(number, lit, side=9):
    """Noise, with a lamp in the far corner, where a centre crop would lose it."""
    pixels = np.random.default_rng(number).integers(0, 90, (36, 64, 3), np.uint8)
    pixels[-side:, -side:] += np.uint8(160 * lit)
    return pixels
