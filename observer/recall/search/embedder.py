"""Turns text into vectors with a local ONNX model, on one thread and with no telemetry. `Embedding` runs it."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from observer.recall.search.models import ModelFiles, find_model
from observer.records.problems import ObserverError
from observer.store.serving import serve

Vector = NDArray[np.float32]

WINDOW_TOKENS = 128  # what small sentence models were trained on
WINDOW_OVERLAP = 16
MAX_WINDOWS = 6
_MULTILINGUAL_VOCABULARY = 60_000  # tokens; English models have about half as many
_CHARACTERS_PER_WINDOW = 8 * WINDOW_TOKENS  # generous; it only spares the tokenizer what would be dropped anyway


class Embedder:
    def __init__(self, name: str, files: ModelFiles) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length of text
        options.log_severity_level = 4
        with ThreadPoolExecutor(1) as beside:  # a command with no daemon waits for both
            loading = beside.submit(onnxruntime.InferenceSession, str(files.weights), options, ["CPUExecutionProvider"])
            from tokenizers import Tokenizer

            self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        self._session = loading.result()
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(WINDOW_TOKENS, stride=WINDOW_OVERLAP)
        self._inputs = {entry.name for entry in self._session.get_inputs()}
        self._first_token_pools = "bge-" in name.lower()
        self._prefixes = ("query: ", "passage: ") if "e5-" in name.lower() else ("", "")
        self.is_multilingual = self._tokenizer.get_vocab_size(with_added_tokens=False) >= _MULTILINGUAL_VOCABULARY
        self.width = len(self.query("."))

    def query(self, *texts: str) -> Vector:
        """One vector for the starts of these texts, which count alike."""
        return _unit(np.sum([_unit(self._windows(self._prefixes[0] + text, 1)[0]) for text in texts], axis=0))

    def document(self, text: str) -> bytes:
        """int8 vectors: one for the whole text, then, if it is long, one for each of its windows."""
        rows = self._windows(self._prefixes[1] + text, MAX_WINDOWS)
        if len(rows) > 1:
            rows = np.vstack([rows.sum(axis=0), rows])
        data: bytes = np.rint(rows * (127 / np.abs(rows).max(axis=1, keepdims=True))).astype(np.int8).tobytes()
        return data

    def _windows(self, text: str, most: int) -> Vector:
        """A row for each window, as long as the window has tokens. One at a time, which is faster than a batch."""
        first = self._tokenizer.encode(text[: most * _CHARACTERS_PER_WINDOW].encode(errors="replace").decode())
        rows = []
        for window in [first, *first.overflowing][:most]:
            ids = np.array([window.ids], np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
            rows.append(_unit(states[0] if self._first_token_pools else states.mean(axis=0)) * ids.size)
        return np.array(rows, np.float32)


def unpack(data: bytes, width: int) -> Vector:
    """The rows of a `document`, each of length one."""
    return _unit(np.frombuffer(data, np.int8).reshape(-1, width).astype(np.float32))


def _unit(vectors: Vector) -> Vector:
    scaled: Any = vectors / (vectors * vectors).sum(axis=-1, keepdims=True) ** 0.5  # numpy's versions type it apart
    return cast(Vector, scaled)


class _Requests:
    def load(self, name: str) -> tuple[int, bool]:
        if not (files := find_model(name)):
            raise ObserverError("its files are gone")
        self._embedder = Embedder(name, files)
        return self._embedder.width, self._embedder.is_multilingual

    def query(self, *texts: str) -> str:
        return self._embedder.query(*texts).tobytes().hex()

    def document(self, text: str) -> str:
        return self._embedder.document(text).hex()


if __name__ == "__main__":
    requests = _Requests()
    serve(requests.load, requests.query, requests.document)
