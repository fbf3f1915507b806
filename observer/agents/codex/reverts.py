"""A thread that is reverted goes on in a new rollout, which says how much of an earlier one still holds."""

import re
import sys
from pathlib import Path

from observer.agents.values import integer, mapping, parse, seconds, string
from observer.records.codec import Json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_CONTINUATION = re.compile(r"rollout-.*[0-9a-f]{12}_[0-9a-f-]{36}\.jsonl")
_ID = re.compile(r"[0-9a-f-]{36}")


def reverted_since(path: Path) -> float | None:
    """The time of the first record that this rollout drops: 0 if it keeps none, and None if it is no revert."""
    if not _CONTINUATION.match(path.name) or not (opening := mapping(_record_at(path, 0).get("payload"))):
        return None
    if not (base := mapping(opening.get("history_base"))):
        return 0.0
    name, offset = string(base.get("thread_id")), integer(base.get("end_byte_offset"))
    if not _ID.fullmatch(name) or offset is None:
        return None
    root = next((folder for folder in path.absolute().parents[:4] if folder.name == "sessions"), path.parent)
    times = (seconds(_record_at(file, offset).get("timestamp")) for file in root.rglob(f"rollout-*{name}.jsonl*"))
    return next(filter(None, times), None)


def _record_at(path: Path, offset: int) -> Json:
    try:
        with zstd.open(path) if path.suffix == ".zst" else path.open("rb") as file:
            file.seek(offset)
            return mapping(next(iter(parse(file.readline())[0]), None))
    except (OSError, EOFError, zstd.ZstdError):
        return {}
