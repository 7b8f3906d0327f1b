"""A tiny BERT with random weights, and its forward pass in plain numpy."""

import json
import math

import numpy as np
from safetensors.numpy import save_file

CONFIG = {
    "vocab_size": 50,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "layer_norm_eps": 1e-12,
}
WORDS = ["[UNK]", "send", "my", "invoice", "book", "a", "flight"]


def write_source(folder):
    """Writes the files that a repository would have, and returns the weights."""
    weights = _random_weights()
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return weights


def _random_weights():
    random = np.random.default_rng(0)
    width = CONFIG["hidden_size"]
    weights = {}

    def add_dense(name, outputs, inputs):
        weights[f"{name}.weight"] = random.normal(0, inputs**-0.5, (outputs, inputs))
        weights[f"{name}.bias"] = random.normal(0, 0.3, outputs)

    def add_norm(name):
        weights[f"{name}.weight"] = random.normal(1, 0.2, width)
        weights[f"{name}.bias"] = random.normal(0, 0.2, width)

    for table, rows in {"word": CONFIG["vocab_size"], "position": 128, "token_type": 2}.items():
        weights[f"embeddings.{table}_embeddings.weight"] = random.normal(0, 1, (rows, width))
    weights["embeddings.word_embeddings.weight"][0] = 0
    add_norm("embeddings.LayerNorm")
    for number in range(CONFIG["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            add_dense(f"{layer}.attention.{part}", width, width)
        add_norm(f"{layer}.attention.output.LayerNorm")
        add_dense(f"{layer}.intermediate.dense", 4 * width, width)
        add_dense(f"{layer}.output.dense", width, 4 * width)
        add_norm(f"{layer}.output.LayerNorm")
    return {name: array.astype(np.float32) for name, array in weights.items()}


def forward(weights, ids, config=CONFIG):
    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def by_head(x):
        return x.reshape(len(ids), config["num_attention_heads"], -1).transpose(1, 0, 2)

    x = weights["embeddings.word_embeddings.weight"][ids]
    x = x + weights["embeddings.position_embeddings.weight"][: len(ids)]
    x = norm(x + weights["embeddings.token_type_embeddings.weight"][0], "embeddings.LayerNorm")
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        query, key, value = (by_head(dense(x, f"{layer}.attention.self.{part}")) for part in ("query", "key", "value"))
        scores = query @ key.transpose(0, 2, 1) / math.sqrt(query.shape[-1])
        attention = np.exp(scores - scores.max(-1, keepdims=True))
        attention /= attention.sum(-1, keepdims=True)
        attended = (attention @ value).transpose(1, 0, 2).reshape(x.shape)
        x = norm(x + dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output.LayerNorm")
        wide = dense(x, f"{layer}.intermediate.dense")
        activated = wide * (1 + np.vectorize(math.erf, otypes=[np.float32])(wide / math.sqrt(2))) / 2
        x = norm(x + dense(activated, f"{layer}.output.dense"), f"{layer}.output.LayerNorm")
    return x
