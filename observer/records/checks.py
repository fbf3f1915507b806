"""Tells when two commands are runs of the same test, build, lint or script."""

import hashlib
import re

from observer.records.command_line import Step, steps

MAX_KEY = 200

_TOOLS = re.compile(
    r"pytest|unittest|tox|nox|mypy|pyright|ruff|flake8|pylint|py_compile|compileall|sphinx-build|pre-commit|django"
    r"|jest|vitest|mocha|ava|playwright|cypress|tsc|vue-tsc|eslint|biome|oxlint|webpack|vite|next|turbo|nx"
    r"|golangci-lint|staticcheck|gotestsum|rustc|mvnw?|gradlew?|javac|sbt|make|just|ninja|cmake|ctest|bazel"
    r"|gcc|g\+\+|clang|rspec|rake|rubocop|phpunit|phpstan|xcodebuild|shellcheck|bats"
)
_MULTI_TOOLS = {"go", "cargo", "npm", "pnpm", "yarn", "bun", "deno", "dotnet", "swift", "mix", "zig", "flutter", "mise"}
_VERBS = re.compile(r"(?:test|build|check|lint|vet|clippy|nextest|run|compile|type-?check|analyze|e2e)(?:[:-].*)?|t")
_INTERPRETERS = re.compile(r"(python|node|tsx|ts-node|ruby|php|perl|java|bash|sh|zsh|bun)[\d.]*")
_SCRIPT = re.compile(r"\.(?:py|sh|[cm]?js|ts|rb)$|^\./|(?:^|/)(?:scripts?|bin|\.ci)/(?:test|check|lint|build|run)")
# Options that change how a check reports, not what it checks.
_PRESENTATION = re.compile(
    r"-[vqxs]+|-r[aAfEsxXN]+|-v\d|-count=1|-[nj]\d+|--|--(?:verbose|quiet|silent|no-header|no-summary|no-colou?r|exitfirst"
    r"|failfast|no-?capture|disable-warnings|showlocals|runInBand|no-?input|no-coverage|no-cov|stacktrace|pretty)"
    r"|--(?:tb|colou?r|verbosity|reporter|durations|maxfail|parallel|capture|output-format|message-format)=.*"
)
_PRESENTATION_WITH_VALUE = {"--tb", "--verbosity", "--reporter", "--durations", "--maxfail", "--parallel", "-W"}
_COUNTED = {"-v", "-n", "-j"}


def check_key(command: str) -> str:
    """Equal for reruns whatever the folder, pipes and verbosity; "" if the command checks nothing."""
    key = " && ".join(dict.fromkeys(filter(None, map(_key, steps(command)))))
    if len(key) > MAX_KEY:
        return f"{key[: MAX_KEY - 9]} {hashlib.sha256(key.encode(errors='replace')).hexdigest()[:8]}"
    return key


def _key(step: Step) -> str:
    program, arguments = step.program, list(step.words[1:])
    if arguments[:1] in (["--version"], ["--help"], ["version"]):
        return ""
    if program in _MULTI_TOOLS and any(map(_VERBS.fullmatch, arguments[:3])):
        if program not in ("go", "cargo") and arguments[0] == "run":
            del arguments[0]
    elif _INTERPRETERS.fullmatch(program):
        program, arguments = _interpreted(program, arguments)
    elif not _TOOLS.fullmatch(program) and not _SCRIPT.search(step.words[0]):
        return ""
    return " ".join([program, *_selection(arguments)]) if program else ""


def _interpreted(interpreter: str, arguments: list[str]) -> tuple[str, list[str]]:
    """The module or script that is run. Code given inline is a probe, not a check that can be run again."""
    for at, word in enumerate(arguments):
        if word in ("-c", "-e", "-p", "-", "--eval"):
            break
        if word == "-m" and arguments[at + 1 :]:
            module = arguments[at + 1]
            return ("" if module in ("pip", "venv", "json.tool", "http.server") else module), arguments[at + 2 :]
        if word == "--test":
            return interpreter, arguments[at:]
        if not word.startswith("-") and arguments[at - 1 : at] not in (["-W"], ["-X"]):
            return word.rpartition("/")[2], arguments[at + 1 :]
    return "", []


def _selection(arguments: list[str]) -> list[str]:
    kept = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        is_value = before in _PRESENTATION_WITH_VALUE or (before in _COUNTED and (word.isdigit() or word == "auto"))
        if not (is_value or word in _PRESENTATION_WITH_VALUE or word in _COUNTED or _PRESENTATION.fullmatch(word)):
            kept.append(word.removeprefix("./").rstrip("/") or word)
    return kept
