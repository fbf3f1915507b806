"""What a shell command does to files, as far as its text says.

Paths follow the command's own `cd`s, so they are absolute or relative to the folder where it started.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from observer.records.command_line import Step, steps

# Programs that print files, with their options that take a value.
_READERS: dict[str, tuple[str, ...]] = {
    "cat": (),
    "tac": (),
    "less": (),
    "more": (),
    "head": ("-n", "-c"),
    "tail": ("-n", "-c"),
    "nl": ("-b", "-w", "-s", "-v", "-n"),
    "bat": ("-r", "--line-range", "-l", "--language", "--style"),
    "batcat": ("-r", "--line-range", "-l", "--language", "--style"),
    "Get-Content": ("-TotalCount", "-Tail", "-Encoding"),
    "sed": (),
    "awk": ("-F", "-v"),
}
GREPS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})
_SEARCHERS = GREPS.union({"find", "fd", "ls", "tree", "wc", "stat", "file"})
_FILTERS = frozenset({"sort", "uniq", "cut", "tr", "column", "jq", "yq", "xargs", "diff", "journalctl", "dmesg"})
_FILLERS = frozenset({"echo", "printf", "pwd", "true", "for", "sleep", "source", ".", "export", "set"})
_GIT_VIEWS = frozenset({"diff", "log", "show", "blame", "grep", "status", "ls-files", "reflog"})
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,7}$|^\.$|/$|^\./|file$")


def files_read(command: str) -> tuple[str, ...]:
    """The files whose content the command prints."""
    return _distinct(step.path(name) for step in steps(command) for name in _printed(step))


def only_reads(command: str) -> bool:
    """Whether the output is nothing but the content of files."""
    acting = [step for step in steps(command) if step.program not in _FILLERS]
    return any(map(_reads, acting)) and all(_reads(step) or (step.piped and _is_reader(step)) for step in acting)


def only_looks(command: str) -> bool:
    """Whether it just shows what exists (files, matches, diffs, logs), so that errors in the output are quotations."""
    found = steps(command)
    return bool(found) and all(map(_looks, found))


def undoes(command: str) -> tuple[str, ...] | None:
    """The paths that it reverts for good: `()` for everything, None if it reverts nothing. See also `stashes`."""
    reverted = [paths for step in steps(command) if (paths := _reverted(step)) is not None]
    if not reverted:
        return None
    return _distinct(path for paths in reverted for path in paths) if all(reverted) else ()


def stashes(command: str) -> bool:
    """Whether it leaves changes set aside, which is only an undo if they never come back."""
    verbs = _stash_verbs(command)
    return bool(verbs) and verbs[-1] not in ("pop", "apply")


def unstashes(command: str) -> bool:
    """Whether it brings back changes that an earlier command set aside."""
    return _stash_verbs(command)[:1] in (["pop"], ["apply"])


def files_removed(command: str) -> tuple[str, ...]:
    removed: list[str] = []
    for step in steps(command):
        git = _git(step)
        if git and git.program == "rm" and "--cached" not in git.words:
            removed.extend(map(git.path, git.operands()))
        elif step.program in ("rm", "unlink", "trash"):
            removed.extend(map(step.path, step.operands()))
    return _distinct(removed)


def edits_in_place(step: Step) -> bool:
    return step.program == "sed" and any(word.startswith(("-i", "-Ei", "--in-place")) for word in step.words)


def _distinct(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path for path in paths if "$" not in path and "`" not in path))


def _is_reader(step: Step) -> bool:
    return step.program in _READERS and not step.writes and not edits_in_place(step)


def _printed(step: Step) -> list[str]:
    if not _is_reader(step):
        return []
    if step.program == "sed" and "-e" in step.words:
        return step.operands(("-e",))
    operands = step.operands(_READERS[step.program])
    return operands[1:] if step.program in ("sed", "awk") else operands


def _reads(step: Step) -> bool:
    if git := _git(step):
        return git.program == "show" and any(":" in operand for operand in git.operands())
    return bool(_printed(step))


def _looks(step: Step) -> bool:
    if git := _git(step):
        return git.program in _GIT_VIEWS
    if step.program in ("docker", "kubectl", "podman", "gh"):
        return not {"logs", "view", "diff"}.isdisjoint(step.words[1:3])
    return _is_reader(step) or step.program in _SEARCHERS or step.program in _FILTERS or step.program in _FILLERS


def _git(step: Step) -> Step | None:
    """A git call as a step of its own, with the subcommand as the program."""
    if step.program != "git":
        return None
    words, at, folder = step.words, 1, step.folder
    while at < len(words) - 1 and words[at].startswith("-"):
        if words[at] == "-C":
            folder = step.path(words[at + 1])
        at += 2 if words[at] in ("-C", "-c") else 1
    return replace(step, words=words[at:], folder=folder) if words[at:] else None


def _stash_verbs(command: str) -> list[str]:
    calls = (git for git in map(_git, steps(command)) if git and git.program == "stash")
    verbs = (next(iter(git.operands(("-m",))), "push") for git in calls)
    return [verb for verb in verbs if verb not in ("list", "show", "drop", "clear")]


def _reverted(step: Step) -> tuple[str, ...] | None:
    call = _git(step) or (step if step.program == "patch" else None)
    if call is None:
        return None
    options = set(call.words)
    match call.program:
        case "reset":
            return () if "--hard" in options else None
        case "revert":
            return None if options & {"--abort", "--quit", "--skip"} else ()
        case "apply" | "patch":
            return () if options & {"-R", "--reverse"} and not options & {"--check", "--dry-run", "--cached"} else None
        case "restore" if options & {"--worktree", "-W"} or not options & {"--staged", "-S"}:
            names = call.operands(("-s", "--source"))
        case "checkout" if not options & {"-b", "-B", "--orphan", "--track", "--detach", "--ours", "--theirs"}:
            names = _checked_out(call)
        case _:
            return None
    # "." is taken as everything even after a `cd`, which nearly always leads to the repository's root.
    return () if {".", "./", ":/", "*"} & set(names) else _distinct(map(call.path, names)) or None


def _checked_out(call: Step) -> list[str]:
    if "--" in call.words:
        return list(call.words[call.words.index("--") + 1 :])
    operands = call.operands()
    # Without "--", only its look tells a file from a branch.
    return operands if operands and _FILE_NAME.search(operands[0]) else operands[1:]
