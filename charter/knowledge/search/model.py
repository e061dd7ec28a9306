"""The `semantic` extra: a small sentence embedding model, run by ONNX Runtime."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from charter.errors import UnavailableError
from charter.extras import require_extra

with require_extra("semantic"):
    import huggingface_hub
    import numpy
    import onnxruntime  # type: ignore[import-untyped]
    from tokenizers import Tokenizer, Truncation

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_VARIABLE = "CHARTER_SEMANTIC_MODEL"
TOKENIZER_FILE, WEIGHTS_FILE = "tokenizer.json", "onnx/model.onnx"
MAX_TOKENS = 256
MAX_CHARACTERS = 16 * MAX_TOKENS


class Embedder:
    def __init__(self, name: str) -> None:
        self.name = name
        tokenizer = Tokenizer.from_file(_fetch_file(name, TOKENIZER_FILE))
        tokenizer.truncation, tokenizer.padding = Truncation(MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()
        weights_file = _fetch_file(name, WEIGHTS_FILE)
        self._session = onnxruntime.InferenceSession(weights_file, providers=["CPUExecutionProvider"])

    def embed_text(self, text: str) -> Sequence[float]:
        """Return the mean-pooled token embeddings of `text`."""
        tokens = self._tokenizer.encode(text[:MAX_CHARACTERS])
        features = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        inputs = {node.name: numpy.array([features[node.name]], numpy.int64) for node in self._session.get_inputs()}
        vector: list[float] = self._session.run(None, inputs)[0][0].mean(axis=0).tolist()
        return vector


def load_embedder() -> Embedder:
    return _load_model(os.environ.get(MODEL_VARIABLE) or DEFAULT_MODEL)


@cache
def _load_model(name: str) -> Embedder:
    try:
        return Embedder(name)
    # The three libraries' exceptions have no narrower common base class.
    except Exception as error:
        hint = f"Check the network, or set {MODEL_VARIABLE} to a directory with {TOKENIZER_FILE} and {WEIGHTS_FILE}."
        message = f"The model {name} cannot be loaded: {str(error).strip().partition('\n')[0]}"
        raise UnavailableError(message, hint, code="model") from error


def _fetch_file(model: str, name: str) -> str:
    """Return the local path of the file `name` of `model`, downloading it only if it is not cached."""
    if Path(model).is_dir():
        return str(Path(model) / name)
    cached = huggingface_hub.try_to_load_from_cache(model, name)
    return cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(model, name)
