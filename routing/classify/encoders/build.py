"""Builds an encoder from safetensors weights once, however many workers ask for it, and keeps it on disk."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

MODEL_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
SOURCE_FILES = ("config.json", TOKENIZER_FILE, "model.safetensors")
# Raise this when `bert_graph` changes what it writes, so that the model is built again.
VERSION = 1


def once(cache: Path, download: Callable[[Path], None]) -> Path:
    """The folder in `cache` with the model and its tokenizer. `download` must put `SOURCE_FILES` in the one given."""
    built = cache / f"v{VERSION}"
    # The model is put there last, and whole, so this needs no lock and works on a cache that is read-only.
    if (built / MODEL_FILE).is_file():
        return built
    with FileLock(cache / "build.lock"):
        if not (built / MODEL_FILE).is_file():
            _build(cache / "work", built, download)
    return built


def _build(work: Path, built: Path, download: Callable[[Path], None]) -> None:
    """After a failure `work` stays, so that the next try need not download again."""
    work.mkdir(exist_ok=True)
    download(work)
    _write_graph(work, work / MODEL_FILE)
    built.mkdir(exist_ok=True)
    _move_whole(work / TOKENIZER_FILE, built / TOKENIZER_FILE)
    _move_whole(work / MODEL_FILE, built / MODEL_FILE)
    shutil.rmtree(work, ignore_errors=True)


def _write_graph(source: Path, target: Path) -> None:
    """Run `bert_graph` in a process of its own, so that the hub keeps neither its memory nor its libraries."""
    script = Path(__file__).with_name("bert_graph.py")
    command = [sys.executable, "-P", str(script), str(source), str(target)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode < 0:
        raise RuntimeError(f"its build was stopped by signal {-done.returncode}, perhaps for lack of memory")
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise RuntimeError(f"its build failed: {last_line}")


def _move_whole(source: Path, target: Path) -> None:
    """Without the sync, a power cut could leave the name on an empty file."""
    with source.open("r+b") as file:
        os.fsync(file.fileno())
    source.replace(target)
