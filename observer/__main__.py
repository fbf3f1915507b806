"""The `observer` command. The MCP relay and the daemon stay for hours, so they start without the CLI's libraries."""

import gc
import os
import sys

from observer.records.problems import ObserverError, UsageError

_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # imports make many objects and almost no garbage


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")  # whatever the locale says
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin: every product here is small
    try:
        _run(sys.argv[1:])
    except ObserverError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(
            f"{error.filename or 'A file'}: {error.strerror or error}. Check its permissions and the free space.",
            1,
        )
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # or Python searches all that was imported for cycles, several times, as it exits


def _run(arguments: list[str]) -> None:
    if any(argument.encode(errors="replace").decode() != argument for argument in arguments):
        raise UsageError("An argument is not valid UTF-8. Check the terminal's encoding, or rename the file.")
    if arguments == ["mcp"]:
        from observer import relay
        from observer.store.home import Home

        relay.main(str(Home.locate().path))
    elif arguments == ["daemon"]:
        from observer.daemon.main import run
        from observer.store.home import Home

        run(Home.locate())
    else:
        from observer.cli.app import app

        app(arguments, prog_name="observer")


def _fail(message: str, code: int) -> None:
    print("observer:", *message.split("\n"), file=sys.stderr)
    sys.exit(code)


if __name__ == "__main__":
    main()
