"""What a shell command's text says about the call: whose it is, what it writes, and what its exit code 1 means."""

import re
import shlex
from typing import Any

from observer.agents import edits
from observer.agents.values import string, strings
from observer.records.command_line import Step, steps
from observer.records.events import Edit
from observer.records.shell import GREPS, edits_in_place

# These answer "no" with exit code 1.
_QUESTIONS = GREPS.union(
    {"pgrep", "diff", "cmp", "test", "[", "[[", "which", "lsof"}
    | {"command -v", "git grep", "git diff", "git check-ignore", "xargs grep"}
)
_SHELL_ERROR = re.compile(r"^(?:[/\w]*/)?(?:\(eval\)|(?:ba|z|da)?sh|cd):", re.MULTILINE)
_CHANGE_FOLDER = re.compile(r"\bcd [^\n&;|]{1,400}&&")
_CREATION = re.compile(r"""^[^\n]*?\bcat\b[^\n]*?<<[ ]?['"]?(\w+)[^\n]*\n""")
# The subcommands that print memories. Others, such as `install`, are work like any other.
_RECALLING = frozenset(
    {"search", "timeline", "show", "sessions", "context", "why", "remember", "invalidate", "forget", "review"}
    | {"export", "consolidate", "digest"}
)


def command_line(command: Any) -> str:
    """The command as one would type it, without the `bash -lc` around it."""
    words = strings(command)
    if len(words) >= 3 and words[-2].lower() in ("-c", "-lc", "-command", "/c"):
        return words[-1]
    if len(words) == 2 and words[0] == "apply_patch":
        return "\n".join(words)
    return shlex.join(words) or string(command)


def asks_observer(command: str) -> bool:
    calls = (step.words[2:] if step.words[1:2] == ("-m",) else step.words for step in steps(command))
    return any(
        len(words) > 1 and words[0].rpartition("/")[2] == "observer" and words[1] in _RECALLING for words in calls
    )


def patched(command: str) -> list[Edit]:
    """The edits of `apply_patch <<EOF`."""
    if "*** Begin Patch" not in command:
        return []
    first = next(iter(steps(command)), None)
    if first is None or first.program not in ("apply_patch", "applypatch"):
        return []
    return edits.from_patch(command, first.path)


def created(command: str) -> list[Edit]:
    """The file that a command begins by writing with `cat > FILE <<EOF`."""
    opening = command.partition("\n")[0]
    if "<<" not in opening or ">>" in opening or not (start := _CREATION.match(f"{opening[:1000]}\n")):
        return []
    content, closed, _ = f"{command[len(opening) :]}\n".partition(f"\n{start[1]}\n")
    targets = [step.path(step.writes) for step in steps(opening) if step.program == "cat" and step.writes]
    return [edits.written(targets[0], content[1:])] if closed and targets and _is_file(targets[0]) else []


def files_written(command: str) -> list[str]:
    found = steps(command)
    redirected = [step.path(step.writes) for step in found if step.writes]
    return list(filter(_is_file, redirected + [step.path(name) for step in found for name in _edited_in_place(step)]))


def only_says_no(command: str, output: str) -> bool:
    """Whether exit code 1 just means "no match" or "they differ"."""
    acting = [step for step in steps(command) if step.program != "echo"]
    if not acting or _QUESTIONS.isdisjoint((acting[-1].program, " ".join(acting[-1].words[:2]))):
        return False
    # After `a && grep`, the exit code may as well be a's; only silence rules that out.
    if "&&" in _CHANGE_FOLDER.sub("", command.strip().rpartition("\n")[2]):
        return not output.strip()
    return not _SHELL_ERROR.search(output)


def _edited_in_place(step: Step) -> list[str]:
    if not edits_in_place(step):
        return []
    operands = [operand for operand in step.operands(("-e",)) if operand]  # BSD's `-i ''`
    return operands if "-e" in step.words else operands[1:]


def _is_file(path: str) -> bool:
    return not path.startswith("/dev/") and "$" not in path and "`" not in path
