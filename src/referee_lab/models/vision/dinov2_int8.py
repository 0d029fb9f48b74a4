"""DINOv2 in onnxruntime, with its matrix products in 8-bit integers (dynamic quantization).

The graph is written straight from the checkpoint. Exporting it would take torch, whose import alone costs
as much as a hundred frames.
"""

import math
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from PIL import Image
from safetensors.numpy import load_file

from referee_lab.models.vision.patch_grid import Features, layers_read

_FUSED = "com.microsoft"  # The domain of onnxruntime's own operators.
_OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
_IR_VERSION = 8
_LARGEST_WEIGHT = 63  # Seven bits: with eight, AVX2's sums of two products can overflow.
_CUBIC = -0.75  # Keys's parameter, as torch's bicubic interpolation has it.
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Dinov2Int8:
    """A DINOv2 checkpoint, quantized and loaded into onnxruntime."""

    def __init__(self, checkpoint: Path, config: Mapping[str, Any], processor: Mapping[str, Any]) -> None:
        weights = {
            name.removeprefix("dinov2."): array.astype(np.float32, copy=False)
            for name, array in load_file(checkpoint).items()
        }
        self.patch = int(config["patch_size"])
        self._mean = np.float32(processor.get("image_mean", _IMAGENET_MEAN))
        self._std = np.float32(processor.get("image_std", _IMAGENET_STD))
        self._positions = weights["embeddings.position_embeddings"][0]
        self._positions_for = lru_cache(self._interpolated_positions)
        options = onnxruntime.SessionOptions()
        # Snakemake gives each job its share of the cores in this variable. With 0, all are used.
        threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdigit() else 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = _Graph(weights, config).serialized()
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def hidden_states(self, image: Image.Image) -> list[Features]:
        pixels = (np.asarray(image, np.float32) / 255 - self._mean) / self._std
        rows, columns = image.height // self.patch, image.width // self.patch
        blocks = pixels.reshape(rows, self.patch, columns, self.patch, 3).transpose(0, 2, 4, 1, 3)
        patches = blocks.reshape(1, rows * columns, -1)
        states = self._session.run(
            None, {"patches": patches, "positions": self._positions_for(rows, columns)}
        )
        return [state[0] for state in states]

    def _interpolated_positions(self, rows: int, columns: int) -> Features:
        """Resample the square of trained position embeddings to this grid. The class token's comes first."""
        side = math.isqrt(len(self._positions) - 1)
        square = self._positions[1:].reshape(side, side, -1)
        grid = _bicubic(side, columns) @ np.tensordot(_bicubic(side, rows), square, 1)
        return np.vstack([self._positions[:1], grid.reshape(rows * columns, -1)], dtype=np.float32)[None]


def _bicubic(old: int, new: int) -> NDArray[np.float64]:
    """Return the matrix that resamples `old` points to `new` by cubic convolution, with edges repeated."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    gap = np.abs(taps - centres)
    near = ((_CUBIC + 2) * gap - (_CUBIC + 3)) * gap**2 + 1
    far = _CUBIC * (((gap - 5) * gap + 8) * gap - 4)
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), np.where(gap <= 1, near, far))
    return matrix


class _Graph:
    """Each method adds its operators, and returns the name of their output."""

    def __init__(self, weights: Mapping[str, Features], config: Mapping[str, Any]) -> None:
        self._weights, self._config = weights, config
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialized(self) -> bytes:
        states = [self._embedding()]
        for layer in range(self._config["num_hidden_layers"]):
            states.append(self._block(states[-1], f"encoder.layer.{layer}"))
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None]) for name in names]
            for names in (["patches", "positions"], [states[n] for n in layers_read(len(states) - 1)])
        )
        graph = helper.make_graph(self._nodes, "dinov2", inputs, outputs, self._constants)
        model = helper.make_model(graph, opset_imports=_OPSETS, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _embedding(self) -> str:
        kernel, bias = self._parameters("embeddings.patch_embeddings.projection")
        projected = self._node("MatMul", "patches", kernel.reshape(len(kernel), -1).T)
        patches = self._node("Add", projected, bias)
        tokens = self._node("Concat", self._weights["embeddings.cls_token"], patches, axis=1)
        return self._node("Add", tokens, "positions")

    def _block(self, tokens: str, layer: str) -> str:
        normed = self._norm(tokens, f"{layer}.norm1")
        query, key, value = (
            self._linear(normed, f"{layer}.attention.attention.{part}") for part in ("query", "key", "value")
        )
        heads = self._config["num_attention_heads"]
        mixed = self._node("MultiHeadAttention", query, key, value, domain=_FUSED, num_heads=heads)
        attended = self._linear(mixed, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")
        tokens = self._node("Add", tokens, attended)
        wide = self._linear(self._norm(tokens, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        active = self._node("Gelu", wide, domain=_FUSED)
        return self._node("Add", tokens, self._linear(active, f"{layer}.mlp.fc2", f"{layer}.layer_scale2"))

    def _norm(self, tokens: str, name: str) -> str:
        epsilon = self._config["layer_norm_eps"]
        return self._node("LayerNormalization", tokens, *self._parameters(name), epsilon=epsilon)

    def _linear(self, tokens: str, name: str, layer_scale: str | None = None) -> str:
        """Add an int8 matrix product, with a scale for each output channel that takes in the layer scale."""
        matrix, bias = self._parameters(name)
        steps = np.maximum(np.abs(matrix).max(axis=1), np.finfo(np.float32).eps) / _LARGEST_WEIGHT
        quantized = np.rint(matrix / steps[:, None]).astype(np.int8).T
        gain = self._weights[f"{layer_scale}.lambda1"] if layer_scale else np.float32(1)
        no_zero_point = ""
        terms = tokens, quantized, steps * gain, no_zero_point, bias * gain
        return self._node("DynamicQuantizeMatMul", *terms, domain=_FUSED)

    def _parameters(self, name: str) -> tuple[Features, Features]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name
