import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from routing.classify.encoder import Encoder, load
from routing.classify.encoders import bert_graph, build, files
from tests.support import bert
from tests.support.process import ROOT


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Where the multilingual encoder is kept, in an assets cache that is empty."""
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.chdir(tmp_path)
    return files.multilingual_cache()


def write_broken_source(folder):
    bert.write_source(folder)
    (folder / "model.safetensors").write_bytes(b"cut short")


@pytest.mark.parametrize("length", [1, 9, 128])
def test_the_graph_computes_what_the_weights_do(tmp_path, monkeypatch, length):
    monkeypatch.setattr(bert_graph, "ROWS_AT_ONCE", 16)
    weights = bert.write_source(tmp_path)
    bert_graph.write(tmp_path, tmp_path / "model.onnx")
    ids = np.arange(length) * 7 % bert.CONFIG["vocab_size"]
    session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))
    vectors = session.run(None, {"input_ids": ids[None]})[0][0]
    expected = bert.forward(weights, ids)
    errors = np.linalg.norm(vectors - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() < 0.05


def test_two_builds_have_the_same_id(tmp_path_factory):
    first = build.once(tmp_path_factory.mktemp("first"), bert.write_source)
    second = build.once(tmp_path_factory.mktemp("second"), bert.write_source)
    assert Encoder(str(first)).id == Encoder(str(second)).id


def test_workers_that_start_together_build_once(tmp_path):
    downloads = []

    def download(folder):
        downloads.append(folder)
        bert.write_source(folder)

    with ThreadPoolExecutor(3) as workers:
        folders = set(workers.map(build.once, [tmp_path] * 3, [download] * 3))
    assert (len(downloads), len(folders)) == (1, 1)


def test_the_downloaded_weights_are_not_kept(tmp_path):
    build.once(tmp_path, bert.write_source)
    assert list(tmp_path.rglob("*.safetensors")) == []


def test_a_failed_build_names_its_cause_and_the_next_one_works(tmp_path):
    with pytest.raises(RuntimeError, match=r"its build failed: .*header"):
        build.once(tmp_path, write_broken_source)
    assert Encoder(str(build.once(tmp_path, bert.write_source))).encode("send my invoice").any()


@pytest.mark.parametrize("name", ["multilingual", "Multilingual"])
def test_once_built_it_loads_offline(cache, name):
    built = build.once(cache, bert.write_source)
    assert Encoder(name).id == Encoder(str(built)).id


def test_offline_and_never_built_it_gives_the_usual_warning(cache):
    encoder, warning = load("multilingual")
    assert encoder is None
    assert "The encoder multilingual could not be loaded" in warning


def test_a_folder_named_multilingual_is_used_as_it_is(cache, tmp_path):
    build.once(tmp_path, bert.write_source).rename(tmp_path / "multilingual")
    assert Encoder("multilingual").encode("book a flight").any()
    assert list(cache.iterdir()) == []


def test_a_folder_of_that_name_with_no_model_is_passed_over(cache, tmp_path):
    (tmp_path / "multilingual").mkdir()
    built = build.once(cache, bert.write_source)
    assert files.find("multilingual").model.parent == built


def test_any_other_folder_with_no_model_says_what_it_lacks(tmp_path):
    assert "the folder has none of onnx/model_quantized.onnx" in load(str(tmp_path))[1]


def test_the_process_that_asks_for_a_build_imports_none_of_its_libraries(tmp_path):
    (tmp_path / "work").mkdir()
    bert.write_source(tmp_path / "work")
    script = """
import pathlib, sys
from routing.classify.encoder import Encoder
from routing.classify.encoders import build
Encoder(str(build.once(pathlib.Path(sys.argv[1]), lambda folder: None)))
print({"onnx", "safetensors"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stderr
