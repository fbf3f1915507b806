"""Finds an embedding model's files in the standard Hugging Face cache or a folder, and fetches them when asked to.

Finding needs neither the network nor the hub's library. The daemon fetches in a child, which runs this module.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from observer.records.problems import ObserverError
from observer.store.serving import serve

NO_MODEL = "none"

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")  # the best first


@dataclass(frozen=True, slots=True)
class ModelFiles:
    tokenizer: Path
    weights: Path


def find_model(name: str) -> ModelFiles | None:
    try:
        folder = Path(name).expanduser() if is_folder(name) else _snapshot(name)
        weights = next((folder / file for file in _WEIGHTS if (folder / file).is_file()), None)
        return ModelFiles(folder / _TOKENIZER, weights) if weights and (folder / _TOKENIZER).is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def fetch_model(name: str) -> None:
    """Downloads what is missing, with progress on a terminal. It blocks."""
    if name == NO_MODEL or find_model(name):
        return
    if not is_folder(name):
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # or it prints every retry
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:
            hf_hub_download(name, _TOKENIZER)
            for file in _WEIGHTS:
                try:
                    hf_hub_download(name, file)
                    return
                except RemoteEntryNotFoundError:
                    continue
        except Exception as error:  # the hub, its HTTP client and its storage backend each have their own
            raise ObserverError(
                f"Cannot fetch the embedding model {name} ({type(error).__name__}). "
                "Check the network and `embedding_model` under [search]."
            ) from error
    raise ObserverError(
        f"{name} has no {_TOKENIZER} with ONNX weights. Set `embedding_model` under [search] to a model that has."
    )


def is_folder(name: str) -> bool:
    return name.startswith(("/", "~"))


def _snapshot(name: str) -> Path:
    environ = os.environ
    hf_home = environ.get("HF_HOME") or f"{environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = environ.get("HF_HUB_CACHE") or environ.get("HUGGINGFACE_HUB_CACHE") or f"{hf_home}/hub"
    model = Path(cache).expanduser() / f"models--{name.replace('/', '--')}"
    return model / "snapshots" / (model / "refs" / "main").read_text(encoding="utf-8").strip()


if __name__ == "__main__":
    serve(fetch_model)
