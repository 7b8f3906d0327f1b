"""Writes a BERT's safetensors weights as an ONNX graph, with one byte for each weight.

    python bert_graph.py FOLDER model.onnx

It imports nothing of the hub's, because it runs as a process of its own. The same weights always give the same bytes.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

# Fixed, so that a newer `onnx` writes the same file, and one that an older onnxruntime can read.
IR_VERSION = 8
OPSET = 17
CONTRIB = "com.microsoft"
# The token table is most of the model, and is never held whole as floats.
ROWS_AT_ONCE = 16384
MAX_TOKEN_STEP = 127
# Seven bits: with eight, onnxruntime's sums of products overflow on x86 processors that lack VNNI.
MAX_LAYER_STEP = 63

Floats = NDArray[np.float32]


class BertGraph:
    """Takes the `input_ids` of one text, without padding, and gives a vector for each token."""

    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        self._weights_file = folder / "model.safetensors"
        self.model = ModelProto(ir_version=IR_VERSION)
        self.model.opset_import.extend([helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB, 1)])
        self._graph = self.model.graph
        self._graph.name = "bert"

        hidden = self._embeddings("input_ids")
        for number in range(self._config["num_hidden_layers"]):
            hidden = self._layer(hidden, f"encoder.layer.{number}")

        output_shape: list[int | str] = [1, "tokens", self._config["hidden_size"]]
        self._graph.input.append(helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"]))
        self._graph.output.append(helper.make_tensor_value_info(hidden, TensorProto.FLOAT, output_shape))

    def _embeddings(self, ids: str) -> str:
        table, scales = self._token_table()
        steps = self._node("Gather", self._constant(table), ids)
        token_scales = self._node("Gather", self._constant(scales), ids)
        tokens = self._node("Mul", self._node("Cast", steps, to=TensorProto.FLOAT), token_scales)

        # Every token is of the first type, so that type's vector can go into the table of positions.
        first_type = self._read("embeddings.token_type_embeddings.weight")[0]
        position_table = self._read("embeddings.position_embeddings.weight") + first_type
        start = self._constant(np.zeros(1, np.int64))
        length = self._node("Shape", ids, start=1)
        positions = self._node("Slice", self._constant(position_table), start, length)
        return self._add_and_normalize(tokens, positions, "embeddings.LayerNorm")

    def _layer(self, hidden: str, name: str) -> str:
        projections = [self._dense(hidden, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        heads = self._config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", *projections, domain=CONTRIB, num_heads=heads)
        attended = self._dense(attended, f"{name}.attention.output.dense")
        hidden = self._add_and_normalize(attended, hidden, f"{name}.attention.output.LayerNorm")

        widened = self._dense(hidden, f"{name}.intermediate.dense")
        activated = self._node("Gelu", widened, domain=CONTRIB)
        narrowed = self._dense(activated, f"{name}.output.dense")
        return self._add_and_normalize(narrowed, hidden, f"{name}.output.LayerNorm")

    def _dense(self, value: str, name: str) -> str:
        steps, scales = _quantize(self._read(f"{name}.weight"), MAX_LAYER_STEP)
        no_zero_point = ""
        bias = self._read(f"{name}.bias")
        inputs = [self._constant(steps.T), self._constant(scales.ravel()), no_zero_point, self._constant(bias)]
        return self._node("DynamicQuantizeMatMul", value, *inputs, domain=CONTRIB)

    def _add_and_normalize(self, first: str, second: str, name: str) -> str:
        total = self._node("Add", first, second)
        weight = self._constant(self._read(f"{name}.weight"))
        bias = self._constant(self._read(f"{name}.bias"))
        return self._node("LayerNormalization", total, weight, bias, epsilon=self._config["layer_norm_eps"])

    def _token_table(self) -> tuple[NDArray[np.int8], Floats]:
        size = self._config["vocab_size"]
        table = np.empty((size, self._config["hidden_size"]), np.int8)
        scales = np.empty((size, 1), np.float32)
        for start in range(0, size, ROWS_AT_ONCE):
            rows = slice(start, min(start + ROWS_AT_ONCE, size))
            vectors = self._read("embeddings.word_embeddings.weight", rows)
            table[rows], scales[rows] = _quantize(vectors, MAX_TOKEN_STEP)
        return table, scales

    def _read(self, name: str, rows: slice = slice(None)) -> Floats:
        # The file is mapped, so what has been read would stay in memory for as long as it was open.
        with safe_open(self._weights_file, framework="numpy") as weights:
            return np.asarray(weights.get_slice(name)[rows], np.float32)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output


def _quantize(matrix: Floats, max_step: int) -> tuple[NDArray[np.int8], Floats]:
    """Whole numbers, and for each row the scale that turns them back into its values."""
    scales = np.abs(matrix).max(axis=1, keepdims=True) / np.float32(max_step)
    scales[scales == 0] = 1
    return np.rint(matrix / scales).astype(np.int8), scales


def write(folder: Path, target: Path) -> None:
    """`folder` has `config.json` and `model.safetensors`."""
    target.write_bytes(BertGraph(folder).model.SerializeToString(deterministic=True))


if __name__ == "__main__":
    write(Path(sys.argv[1]), Path(sys.argv[2]))
