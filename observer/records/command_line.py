"""Splits a shell command line into the programs it runs. Nothing is expanded or run, and no text is an error."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from observer.records.caching import recent

MAX_LENGTH = 20_000  # after here-documents are taken out; the rest of a longer command is not looked at
MAX_NESTING = 3  # bash -c "sh -c '...'"

_HEREDOC = re.compile(r"""(?<!<)<<-?[ ]?['"\\]?([A-Za-z_]\w*)""")
_TOKEN = re.compile(
    r"""\#[^\n]*+
    |(?P<redirect>(?:\d|&)?>>?(?:&[\d-])?|<{1,3}-?)
    |(?P<operator>&&|\|\||\|&|[|;&\n()])
    |(?P<word>(?>(?:[^\s'"\\|;&<>()$]++|\$(?:\([^()]*+\))?|'[^']*+'?|"(?>(?:[^"\\]++|\\.)*)"?|\\.)+))""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = re.compile(r"""'([^']*+)'?|"((?>(?:[^"\\]++|\\.)*))"?|\\([^\w.])""", re.DOTALL)
_ESCAPED = re.compile(r'\\(["\\$`])')
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SHELLS = {"sh", "bash", "zsh", "dash"}
_KEYWORDS = {"{", "}", "!", "if", "then", "else", "elif", "fi", "while", "until", "do", "done"}
_WRAPPERS = {"env", "time", "sudo", "nice", "nohup", "exec", "timeout", "stdbuf", "xvfb-run", "npx", "bunx", "uvx"}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "conda", "bundle", "pnpm", "yarn"}
_WRAPPER_OPTIONS = {"-u", "-n", "-k", "-s", "-p", "--with", "--python", "--extra", "--group", "--project", "--name"}


@dataclass(frozen=True, slots=True)
class Step:
    """One program with its arguments, without the variables and wrappers (`timeout`, `uv run`) in front of it."""

    words: tuple[str, ...]
    folder: str = ""  # where earlier `cd`s have led, relative to the start unless absolute
    piped: bool = False  # it reads the output of the step before
    writes: str = ""  # the file that its output goes to

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]

    def operands(self, valued: Collection[str] = ()) -> list[str]:
        """The arguments that are not options. `valued` names the options that take the next word."""
        found: list[str] = []
        words = iter(self.words[1:])
        for word in words:
            if word == "--":
                found.extend(words)
            elif word in valued:
                next(words, None)
            elif not word.startswith("-"):
                found.append(word)
        return found

    def path(self, operand: str) -> str:
        return _join(self.folder, operand)


@recent(64)  # each command is asked about several times in a row
def steps(command: str) -> tuple[Step, ...]:
    return tuple(_steps(command, "", MAX_NESTING))


def _steps(command: str, folder: str, nesting: int) -> Iterator[Step]:
    words: list[str] = []
    outer: list[str] = []
    piped, redirect, writes = False, "", ""
    source = _without_heredocs(command)[:MAX_LENGTH].replace("\\\n", " ")
    for token in _TOKEN.finditer(source + "\n"):
        text = token[0]
        if token.lastgroup == "word":
            if not redirect:
                words.append(_unquote(text))
            elif redirect in (">", ">>", "1>", "&>"):
                writes = _unquote(text)
            elif redirect == "<" and words:
                words.append(_unquote(text))
            redirect = ""
        elif token.lastgroup == "redirect":
            redirect = "" if ">&" in text else text
        elif token.lastgroup == "operator":
            if bare := _unwrap(words):
                step = Step(bare, folder, piped, writes)
                if step.program in ("cd", "pushd"):
                    folder = _join(folder, next(iter(step.operands()), "~"))
                elif nesting and (script := _script(step)):
                    yield from _steps(script, folder, nesting - 1)
                else:
                    yield step
            if text == "(":
                outer.append(folder)
            elif text == ")" and outer:
                folder = outer.pop()
            piped = text in ("|", "|&") or (piped and not words)
            words, redirect, writes = [], "", ""


def _without_heredocs(command: str) -> str:
    kept, closer = [], ""
    for line in command.split("\n"):
        if not closer:
            kept.append(line)
            closer = opener[1] if (opener := _HEREDOC.search(line)) else ""
        elif line.strip().rstrip("'\")") == closer:
            kept.append(line.strip().removeprefix(closer))
            closer = ""
    return "\n".join(kept)


def _unquote(word: str) -> str:
    return _QUOTING.sub(lambda part: part[1] or part[3] or _ESCAPED.sub(r"\1", part[2] or ""), word)


def _unwrap(words: list[str]) -> tuple[str, ...]:
    at, wrapped = 0, False
    while at < len(words):
        word = words[at]
        if word in _WRAPPERS:
            wrapped = True
        elif word in _RUNNERS and words[at + 1 : at + 2] == ["exec" if word in ("bundle", "pnpm", "yarn") else "run"]:
            at, wrapped = at + 1, True
        elif wrapped and (word.startswith("-") or word[:1].isdigit()):
            at += word in _WRAPPER_OPTIONS
        elif word not in _KEYWORDS and not _ASSIGNMENT.match(word):
            break
        at += 1
    return tuple(words[at:]) or (("env",) if words[-1:] == ["env"] else ())


def _script(step: Step) -> str:
    if step.program in _SHELLS and len(step.words) > 2 and step.words[1] in ("-c", "-lc", "-ic", "-ec", "-lic"):
        return step.words[2]
    return ""


def _join(folder: str, path: str) -> str:
    if path.startswith(("~", "$")) or path[1:2] == ":":
        return path
    joined = posixpath.normpath(posixpath.join(folder, path))
    return joined if len(joined) < 4096 else path
