"""`dataclasses.replace` for the records that are copied several times for each line of a transcript.

It takes a tenth of the time, because it runs no `__init__`. So it is for records without slots or `__post_init__`.
"""

from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["replace"]

T = TypeVar("T")

if TYPE_CHECKING:  # under this name, mypy checks the changes against the record's fields
    from dataclasses import replace
else:

    def replace(record: T, /, **changes: Any) -> T:
        copy = object.__new__(type(record))
        object.__setattr__(copy, "__dict__", record.__dict__ | changes)
        return copy
