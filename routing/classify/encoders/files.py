"""Finds the files of the encoder that `HUB_ENCODER` names, and downloads them the first time."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from routing.classify.encoders import build

MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
MULTILINGUAL = "multilingual"
MULTILINGUAL_REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Pinned, so that hosts which build on different days still share their stored vectors.
MULTILINGUAL_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
REACH_SECONDS = 20

logger = logging.getLogger(__name__)


class EncoderFiles(NamedTuple):
    model: Path
    tokenizer: Path


def find(name: str) -> EncoderFiles:
    """A folder with a model comes first, whatever it is called."""
    folder = Path(name).expanduser()
    for file in MODEL_FILES:
        if (folder / file).is_file():
            return EncoderFiles(folder / file, folder / build.TOKENIZER_FILE)
    if name.lower() == MULTILINGUAL:
        return _multilingual()
    if folder.is_dir():
        raise FileNotFoundError(f"the folder has none of {', '.join(MODEL_FILES)}")
    return _cached(name) or _download(name)


def multilingual_cache() -> Path:
    from huggingface_hub import cached_assets_path

    return cached_assets_path("agent-hub", MULTILINGUAL, MULTILINGUAL_REVISION)


def _multilingual() -> EncoderFiles:
    folder = build.once(multilingual_cache(), _download_multilingual_weights)
    return EncoderFiles(folder / build.MODEL_FILE, folder / build.TOKENIZER_FILE)


def _download_multilingual_weights(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    logger.info("Downloading the multilingual encoder (480 MB) and shrinking it. This happens once.")
    _require_reachable(MULTILINGUAL_REPOSITORY)
    for file in build.SOURCE_FILES:
        hf_hub_download(MULTILINGUAL_REPOSITORY, file, revision=MULTILINGUAL_REVISION, local_dir=folder)


def _cached(repository: str) -> EncoderFiles | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(repository, build.TOKENIZER_FILE)
    for file in MODEL_FILES:
        model = try_to_load_from_cache(repository, file)
        if isinstance(model, str) and isinstance(tokenizer, str):
            return EncoderFiles(Path(model), Path(tokenizer))
    return None


def _download(repository: str) -> EncoderFiles:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    logger.info("Downloading the encoder %s. This happens once.", repository)
    _require_reachable(repository)
    tokenizer = hf_hub_download(repository, build.TOKENIZER_FILE)
    for file in MODEL_FILES:
        with suppress(RemoteEntryNotFoundError):
            return EncoderFiles(Path(hf_hub_download(repository, file)), Path(tokenizer))
    raise FileNotFoundError(f"the repository has none of {', '.join(MODEL_FILES)}")


def _require_reachable(repository: str) -> None:
    """Offline, a download retries for half a minute, and would at every start. This fails at once."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    get_hf_file_metadata(hf_hub_url(repository, build.TOKENIZER_FILE), timeout=REACH_SECONDS)
