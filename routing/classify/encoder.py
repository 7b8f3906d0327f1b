"""The sentence encoder: a small ONNX model that runs on one CPU thread."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agents.text import excerpt

Array = NDArray[np.float32]

MAX_TOKENS = 128
MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER_FILE = "tokenizer.json"

logger = logging.getLogger(__name__)


class EncoderError(Exception):
    pass


class Encoder:
    def __init__(self, name: str) -> None:
        """`name` is a folder, or a Hugging Face repository that is downloaded the first time."""
        # Imported here because they take a second, which most commands should not pay.
        import onnxruntime
        import tokenizers

        self.name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            model, tokenizer = _in_folder(Path(name).expanduser()) or _from_hub(name)
            self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
            self._tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer)).compile()
        except Exception as error:  # these libraries share no base class
            raise EncoderError(f"The encoder {name} could not be loaded: {excerpt(str(error), 200)}") from error
        # Stored vectors belong to these very weights, whatever they are called.
        with model.open("rb") as weights:
            self.id = hashlib.file_digest(weights, "sha256").hexdigest()
        self._truncation = tokenizers.Truncation(max_length=MAX_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, text: str) -> Array:
        """One text a call: a quantized model scales by the batch, so batching would change the vectors."""
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        vector: Array = tokens.mean(axis=0)
        return vector / np.linalg.norm(vector)


def load(name: str) -> tuple[Encoder | None, str]:
    """The encoder, or None and a warning for the operator. Routing works without one, on n-grams alone."""
    if name.lower() == "none":
        return None, ""
    try:
        return Encoder(name), ""
    except EncoderError as error:
        warning = f"Routing runs on n-grams only, which is less accurate. {error}"
        logger.warning(warning)
        return None, warning


def _in_folder(folder: Path) -> tuple[Path, Path] | None:
    if not folder.is_dir():
        return None
    for file in MODEL_FILES:
        if (folder / file).is_file():
            return folder / file, folder / TOKENIZER_FILE
    raise FileNotFoundError(f"the folder has none of {', '.join(MODEL_FILES)}")


def _from_hub(name: str) -> tuple[Path, Path]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def cached(file: str) -> Path | None:
        path = try_to_load_from_cache(name, file)
        return Path(path) if isinstance(path, str) else None

    if (tokenizer := cached(TOKENIZER_FILE)) and (model := next(filter(None, map(cached, MODEL_FILES)), None)):
        return model, tokenizer
    logger.info("Downloading the encoder %s. This happens once.", name)
    tokenizer = Path(hf_hub_download(name, TOKENIZER_FILE))
    for file in MODEL_FILES:
        with suppress(RemoteEntryNotFoundError):
            return Path(hf_hub_download(name, file)), tokenizer
    raise FileNotFoundError(f"the repository has none of {', '.join(MODEL_FILES)}")
