"""An embedding model in ONNX, from a folder or the Hugging Face hub, run in this process."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, Truncation

from clawvm.engine.meaning.embedder import EmbeddingError
from clawvm.search.by_meaning import Vector

_log = logging.getLogger("clawvm")

_GRAPHS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
# A passage is shorter than this in most languages, and BERT's kin take no more than 512.
_MOST_TOKENS = 512
_REST = 60


class LocalModel:
    """Loads at its first use. After a failure it waits a minute before it tries again."""

    def __init__(self, source: str) -> None:
        self._source, self._lock = source, threading.Lock()
        self._loaded: _Loaded | None = None
        self._problem, self._rest_until = "", 0.0
        if hasattr(os, "register_at_fork"):  # A thread that is loading it does not survive a fork.
            os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", threading.Lock()))

    def ready_in(self) -> float:
        return max(0, self._rest_until - time.monotonic())

    def load(self) -> str:
        return self._model().name

    def embed(self, texts: Sequence[str]) -> list[Vector | None]:
        # One at a time, since on a CPU the padding of a batch costs more than batching saves.
        return list(map(self._model().embed, texts))

    def _model(self) -> _Loaded:
        if self._loaded:
            return self._loaded
        with self._lock:
            if not self._loaded and not self.ready_in():
                try:
                    self._loaded = _Loaded(_folder(self._source))
                except Exception as error:  # Three libraries, whose errors have no common base.
                    cause = str(error).partition("\n")[0]
                    self._problem = f"the model {self._source!r} could not be loaded ({cause})"
                    self._rest_until = time.monotonic() + _REST
                    _log.warning("No embeddings for now: %s", self._problem)
            if not self._loaded:
                raise EmbeddingError(self._problem)
            return self._loaded


class _Loaded:
    def __init__(self, folder: Path) -> None:
        graph = _graph_in(folder)
        if not graph or not (folder / _TOKENIZER).is_file():
            raise FileNotFoundError(f"it needs {_TOKENIZER}, and {' or '.join(_GRAPHS)}")
        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More would compete with the turns of this process.
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        pooling = folder / _POOLING
        pools: dict[str, Any] = json.loads(pooling.read_bytes()) if pooling.is_file() else {}
        self._by_first_token = bool(pools.get("pooling_mode_cls_token"))
        # By content, so that it is the same from the hub as from any folder, until it is replaced.
        with graph.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.name = f"onnx/{digest[:16]}{'/cls' if self._by_first_token else ''}"
        self.embed("Hello.")  # A graph that takes other inputs fails now.

    def embed(self, text: str) -> Vector:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        (output,) = self._session.run([self._output], {name: known[name] for name in self._inputs})
        states = output[0]
        if states.ndim > 1:
            states = states[0] if self._by_first_token else states.mean(axis=0)
        return np.asarray(states, np.float32)


def _folder(source: str) -> Path:
    """Find a model's files. The hub is asked only for one that has not been downloaded."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        return folder
    if folder.is_absolute() or source.startswith("."):
        raise FileNotFoundError("there is no such folder")
    wanted = [*_GRAPHS, *(f"{graph}_data" for graph in _GRAPHS), _TOKENIZER, _POOLING]
    try:
        folder = Path(snapshot_download(source, allow_patterns=wanted, local_files_only=True))
        if _graph_in(folder) and (folder / _TOKENIZER).is_file():
            return folder
    except FileNotFoundError:
        pass
    return Path(snapshot_download(source, allow_patterns=wanted))


def _graph_in(folder: Path) -> Path | None:
    return next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)
