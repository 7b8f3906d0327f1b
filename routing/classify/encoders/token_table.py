"""The vector that an encoder starts each token with. Adding these up reads a text roughly, with no need to run it."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.int8]

ROWS_AT_ONCE = 4096
# Raise this when `_extract` changes.
VERSION = 1


def load(model: Path, encoder_id: str, vocabulary: int) -> Table | None:
    """A row for each token, all about as long. None for a model that has no such table.

    It is kept on disk and mapped, so that a start need not parse the model and only the rows in use take memory.
    """
    from huggingface_hub import constants

    cached = Path(constants.HF_ASSETS_CACHE, "agent-hub", "token-tables", f"{encoder_id}-{VERSION}.npy")
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(cached, mmap_mode="r"))
    table = _extract(model, vocabulary)
    if table is not None:
        with suppress(OSError):  # a cache that is read-only costs only time
            _save(table, cached)
    return table


def _extract(model: Path, vocabulary: int) -> Table | None:
    import onnx

    tensors = onnx.load(model, load_external_data=False).graph.initializer
    by_token = [each for each in tensors if len(each.dims) == 2 and each.dims[0] >= vocabulary and each.raw_data]
    if not by_token:
        return None
    stored = onnx.numpy_helper.to_array(max(by_token, key=lambda each: each.dims[1]))
    # Centring also takes away a quantized table's zero point, and scaling each row takes away its scale.
    centre = stored.mean(axis=0, dtype=np.float32)
    table = np.empty(stored.shape, np.int8)
    for start in range(0, len(stored), ROWS_AT_ONCE):
        rows = stored[start : start + ROWS_AT_ONCE] - centre
        rows /= np.maximum(np.sqrt(np.mean(rows**2, axis=1, keepdims=True)), 1e-9)
        table[start : start + ROWS_AT_ONCE] = np.clip(np.rint(rows * 24), -127, 127)
    return table


def _save(table: Table, path: Path) -> None:
    """Write the table whole or not at all, since other workers may be starting too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        np.save(partial, table)
        partial.replace(path)
