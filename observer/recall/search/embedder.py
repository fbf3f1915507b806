"""Turns text into vectors with a local ONNX model, on one thread and with no telemetry. Importing it loads nothing."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, cast

from observer.recall.search.models import ModelFiles

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vector = NDArray[np.float32]

WINDOW_TOKENS = 128  # what small sentence models were trained on
WINDOW_OVERLAP = 16
MAX_WINDOWS = 6
_MULTILINGUAL_VOCABULARY = 60_000  # tokens; English models have about half as many
_LAST_LATIN = "\u024f"
_CHARACTERS_PER_WINDOW = 8 * WINDOW_TOKENS  # generous; it only spares the tokenizer what would be dropped anyway


class Embedder:
    """Its methods block, and may be called from several threads."""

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
        self._is_multilingual = self._tokenizer.get_vocab_size(with_added_tokens=False) >= _MULTILINGUAL_VOCABULARY
        self.width = len(self.query("."))

    def can_read(self, text: str) -> bool:
        """To an English model, all texts in another script look alike."""
        if self._is_multilingual or text.isascii():
            return True
        is_foreign = [letter > _LAST_LATIN for letter in text[:_CHARACTERS_PER_WINDOW] if letter.isalpha()]
        return 3 * sum(is_foreign) <= len(is_foreign)

    def query(self, *texts: str) -> "Vector":
        """One vector for the starts of these texts, which count alike."""
        import numpy as np

        return _unit(np.sum([_unit(self._windows(self._prefixes[0] + text, 1)[0]) for text in texts], axis=0))

    def document(self, text: str) -> bytes:
        """int8 vectors: one for the whole text, then, if it is long, one for each of its windows."""
        import numpy as np

        rows = self._windows(self._prefixes[1] + text, MAX_WINDOWS)
        if len(rows) > 1:
            rows = np.vstack([rows.sum(axis=0), rows])
        data: bytes = np.rint(rows * (127 / np.abs(rows).max(axis=1, keepdims=True))).astype(np.int8).tobytes()
        return data

    def unpack(self, data: bytes) -> "Vector":
        """The rows of a `document`, each of length one."""
        import numpy as np

        return _unit(np.frombuffer(data, np.int8).reshape(-1, self.width).astype(np.float32))

    def _windows(self, text: str, most: int) -> "Vector":
        """A row for each window, as long as the window has tokens. One at a time, which is faster than a batch."""
        import numpy as np

        first = self._tokenizer.encode(text[: most * _CHARACTERS_PER_WINDOW].encode(errors="replace").decode())
        rows = []
        for window in [first, *first.overflowing][:most]:
            ids = np.array([window.ids], np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
            rows.append(_unit(states[0] if self._first_token_pools else states.mean(axis=0)) * ids.size)
        return np.array(rows, np.float32)


def _unit(vectors: "Vector") -> "Vector":
    scaled: Any = vectors / (vectors * vectors).sum(axis=-1, keepdims=True) ** 0.5  # numpy's versions type it apart
    return cast("Vector", scaled)
