"""A memory of why for coding agents. `observer.Memory` is the Python API."""

TYPE_CHECKING = False  # importing `typing` would cost the MCP relay and the CLI start-up time
if TYPE_CHECKING:
    from observer.memory.facade import Memory

__all__ = ["Memory"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    if name == "Memory":
        from observer.memory.facade import Memory

        return Memory
    raise AttributeError(f"module 'observer' has no attribute {name!r}")
